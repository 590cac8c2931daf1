"""`facesift forget`"""

import shlex
from typing import Annotated, Any

import typer

from facesift.cli.result_options import Dest
from facesift.cli.terminal import say, saying_if_stopped, user_name
from facesift.core.errors import FacesiftError
from facesift.core.records import Video


def forget(
    dest: Dest,
    uris: Annotated[
        list[str] | None,
        typer.Argument(metavar="URI...", help="Videos, folders and s3:// prefixes."),
    ] = None,
    missing: Annotated[
        bool, typer.Option("--missing", help="Erase those whose file has been deleted.")
    ] = False,
    older_than: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Erase those screened longer ago, such as 90d."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the videos and labels, and erase nothing.")
    ] = False,
    requester_pays: Annotated[
        bool, typer.Option("--requester-pays", help="Pay for the requests that --missing makes.")
    ] = False,
) -> None:
    """Erase all that the results hold of some videos. The videos themselves are not touched."""
    if bool(uris) + missing + (older_than is not None) != 1:
        raise typer.BadParameter("give one of URIs, --missing and --older-than.", param_hint="URI")
    from facesift.core.durations import duration
    from facesift.core.retry import Retry
    from facesift.results import audit, schema
    from facesift.results.erasure import Choose, Erasure, Missing, Named
    from facesift.results.queries import open_results
    from facesift.results.retention import OlderThan
    from facesift.storage.inputs import INTERACTIVE_RETRY_S
    from facesift.storage.s3 import S3

    named = Named(uris or [])
    gone = Missing(S3(Retry(INTERACTIVE_RETRY_S), requester_pays=requester_pays))
    store = open_results(dest)
    choose: Choose = gone if missing else named
    if older_than is not None:
        choose = OlderThan(store, duration(older_than, "--older-than"))
    erasure = Erasure(store, choose, named.uris)
    labels, damaged = erasure.labels(), erasure.damaged_files()
    copies = erasure.copies() if labels or uris else {}
    with saying_if_stopped("Not all is erased yet; run the same command again."):
        erased = None if dry_run else erasure.carry_out()
    if erased and erasure.uris:
        audit.record(store, "erasure", user_name(), videos=len(erasure.uris))
    say(f"Videos {'erased' if erased else 'that would be erased'}: {len(erasure.uris):,}")
    for uri in sorted(erasure.uris):
        say(f"  {uri}")
    if erased:
        for what, counts in (("Rows", +erased.rows), ("Files", +erased.files)):
            if counts:
                say(f"{what}: {', '.join(f'{count:,} in {of}' for of, count in counts.items())}")
        if erased.drafts:
            say(f"Unfinished files, which might have named them: {erased.drafts:,}")
    elif damaged:
        say(f"Files in {schema.DAMAGED_FOLDER}/ that would be deleted: {len(damaged):,}")
    with_heirs = [(entry, erasure.heir_of(entry, copies)) for entry in labels]
    _show_labels(with_heirs, "erased" if erased else "that would be erased")
    if uris and (staying := sorted({video.uri for each in copies.values() for video in each})):
        say(f"Copies with the same bytes, which stay: {len(staying):,}. To erase them too:")
        for uri in staying:
            say(f"  {shlex.join(['facesift', 'forget', dest, uri])}")
    if gone.doubts:
        say("Left, since they may only be out of reach. If they are gone, name them to forget:")
        for place, count in sorted(gone.doubts.items()):
            say(f"  {count:,} in {place}")
    if erased and (erasure.uris or erasure.resumes) and store.keeps_versions(schema.ERASURE_MARK):
        say(
            "This bucket keeps deleted files as noncurrent versions, which still hold what was "
            f"erased. Expire those under {store.location()} with a lifecycle rule."
        )
    if named.unmatched:
        unknown = f"No row is of {', '.join(named.unmatched)}"
        if not (erased and erasure.resumes):
            raise FacesiftError(f"{unknown}; `facesift results` shows how videos are named.")
        say(f"{unknown} any more. An erasure that had been cut short is now finished.")


def _show_labels(labels: list[tuple[dict[str, Any], Video | None]], erased: str) -> None:
    """Each comes with the copy that keeps it, if one does."""
    lost, kept = [], []
    for entry, heir in labels:
        if entry["label"] or entry["note"]:
            line = f"  {entry['uri']}: {entry['label'] or 'a note'}, by {entry['reviewer']}"
            if heir:
                kept.append(f"{line}; stays with {heir.uri}")
            else:
                lost.append(line)
    for fate, lines in ((erased, lost), ("that stay with a copy", kept)):
        if lines:
            say(f"Labels and notes {fate}: {len(lines):,}")
        for line in sorted(lines):
            say(line)
