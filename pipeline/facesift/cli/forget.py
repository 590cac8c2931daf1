"""`facesift forget`"""

from typing import Annotated

import typer

from facesift.cli.result_options import Dest
from facesift.cli.terminal import say, saying_if_stopped


def forget(
    dest: Dest,
    uris: Annotated[
        list[str] | None,
        typer.Argument(metavar="URI...", help="Videos, folders and s3:// prefixes."),
    ] = None,
    missing: Annotated[
        bool, typer.Option("--missing", help="The videos whose source has been deleted.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the videos, and erase nothing.")
    ] = False,
    requester_pays: Annotated[
        bool, typer.Option("--requester-pays", help="Pay for the looks that --missing takes.")
    ] = False,
) -> None:
    """Erase all that the results hold of some videos. The videos themselves are not touched."""
    if bool(uris) == missing:
        raise typer.BadParameter("give URIs or --missing, and not both.", param_hint="URI")
    from facesift.core.retry import Retry
    from facesift.results import schema
    from facesift.results.erasure import Erasure, Missing, Named
    from facesift.results.reader import open_results
    from facesift.storage.inputs import INTERACTIVE_RETRY_S
    from facesift.storage.s3 import S3

    named = Named(uris or [])
    gone = Missing(S3(Retry(INTERACTIVE_RETRY_S), requester_pays=requester_pays))
    store = open_results(dest)
    erasure = Erasure(store, gone if missing else named, named.uris)
    with saying_if_stopped("Not all is erased yet; run the same command again."):
        erased = None if dry_run else erasure.carry_out()
    say(f"Videos {'erased' if erased else 'that would be erased'}: {len(erasure.uris):,}")
    for uri in sorted(erasure.uris):
        say(f"  {uri}")
    if erased:
        for what, counts in (("Rows", +erased.rows), ("Files", +erased.files)):
            if counts:
                say(f"{what}: {', '.join(f'{count:,} in {of}' for of, count in counts.items())}")
        if erased.drafts:
            say(f"Unfinished files, which might have named them: {erased.drafts:,}")
    for name in named.unmatched:
        say(f"No row is of {name}; `facesift results` shows how videos are named.")
    if gone.doubts:
        say("Left, since they may only be out of reach. If they are gone, name them to forget:")
        for place, count in sorted(gone.doubts.items()):
            say(f"  {count:,} in {place}")
    if erased and store.keeps_versions(schema.ERASURE_MARK):
        say(
            "This bucket keeps deleted files as noncurrent versions, which still hold what was "
            f"erased. Expire those under {store.location()} with a lifecycle rule."
        )
