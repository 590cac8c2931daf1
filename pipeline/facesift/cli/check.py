"""`facesift check`"""

import json
import os
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from facesift.cli.job_options import with_job_options
from facesift.cli.terminal import Format, say
from facesift.core.errors import FacesiftError
from facesift.core.records import are_too_poor
from facesift.inference.bundle import DEFAULT_MODEL
from facesift.provenance.wording import describe
from facesift.results.filters import Measure

if TYPE_CHECKING:
    from facesift.jobs.detector import Check, Detector

_UNCHECKED, _FLAGGED = 3, 4
_PEOPLE_SHOWN = 8
_OPTIONS = "frames every sampling min_face workers timeout patience triton device allow_other_crop"


@with_job_options(only=_OPTIONS.split())
def check(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Paths, s3:// URIs, or - for stdin.")
    ],
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TABLE,
    above: Annotated[
        float | None,
        typer.Option(metavar="SCORE", help=f"Flag a higher score, and exit with {_FLAGGED}."),
    ] = None,
    model: Annotated[str, typer.Option(metavar="NAME_OR_FOLDER")] = DEFAULT_MODEL,
    **options: Any,
) -> None:
    """Answer for a few files, and store nothing. It exits with 3 if one could not be judged."""
    from facesift.jobs.detector import Detector, refuse_url

    for name in files:
        refuse_url(name)
    if files.count("-") > 1:
        raise FacesiftError("Standard input can be read only once; give - once.")
    if folder := next(filter(os.path.isdir, files), None):
        raise FacesiftError(f"{folder} is a folder; name its files, or use `facesift screen`.")
    if above is not None and not 0 <= above <= 1:
        raise FacesiftError(f"--above must be a score from 0 to 1, not {above:g}.")
    detector, rows = Detector(model, **options), []
    threads = ThreadPoolExecutor(detector.workers)
    try:
        begun = {name: threads.submit(detector.check, name) for name in files if not _is_pipe(name)}
        for name in files:
            answer = begun[name].result() if name in begun else _check_pipe(detector, name)
            row = answer.as_row()
            flagged = None if above is None else _is_above(row, above)
            rows.append(row | {"flagged": flagged})
            if form is Format.TABLE:
                reals = detector.card.real_quantiles(with_motion=answer.motion_score is not None)
                _show(name, answer, flagged=bool(flagged), has_reals=bool(reals))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        detector.close()
    if form is Format.JSON:
        print(json.dumps(rows, indent=2))
    else:
        say("A score ranks files for review and proves nothing, whether it is high or low.")
        say(f"Accuracy of {detector.card.name}: {detector.card.accuracy_summary}")
    if any(row["flagged"] for row in rows):
        raise typer.Exit(_FLAGGED)
    if any(_is_above(row, 1) is None for row in rows):
        raise typer.Exit(_UNCHECKED)


def _is_above(row: dict[str, Any], threshold: float) -> bool | None:
    from facesift.results import calibrations, schema

    rows = schema.as_table([row], *calibrations.FLAG_COLUMNS)
    return cast("bool | None", calibrations.above(rows, Measure.SCORE, threshold)[0].as_py())


def _is_pipe(name: str) -> bool:
    with suppress(OSError):
        return name == "-" or stat.S_ISFIFO(os.stat(name).st_mode)
    return False


def _check_pipe(detector: "Detector", name: str) -> "Check":
    """On the main thread, where Ctrl-C can end a read that waits."""
    with nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as pipe:
        return detector.check(pipe)


def _show(name: str, answer: "Check", *, flagged: bool, has_reals: bool) -> None:
    say(name)
    if answer.score is None:
        say(f"  Not checked: {answer.detail} ({answer.status})")
    else:
        standing = "within the range of most known real faces" * has_reals
        if are_too_poor(answer.faces_unclear, answer.faces_found):
            standing = "which clears nothing: the faces are too small or poor"
        standing = answer.standing or standing
        remarks = filter(None, [f"{answer.score:.2f}", standing, "FLAGGED" * flagged])
        say(f"  Score:       {', '.join(remarks)}")
        if answer.motion_score is not None:
            kinds = f"appearance {answer.appearance_score:.2f}, motion {answer.motion_score:.2f}"
            say(f"  From:        {kinds}")
        _show_people(answer)
        say(f"  Not checked: {'; '.join(_gaps(answer))}")
    if marker := describe(answer.provenance):
        say(f"  Provenance:  {marker}")
    say()


def _show_people(answer: "Check") -> None:
    from facesift.analysis.people import describe_people

    people = describe_people(answer)
    for place, person in enumerate(people[:_PEOPLE_SHOWN]):
        say(f"  {'' if place else 'Who:':12} {person}")
    if len(people) > _PEOPLE_SHOWN:
        say(f"  {'':12} and {len(people) - _PEOPLE_SHOWN:,} more")
    if answer.duration_s and answer.peak_score is not None:
        say(
            f"  When:        most suspicious from {answer.peak_start_s:.1f} to "
            f"{answer.peak_end_s:.1f} s, in track {answer.peak_track} "
            f"({answer.peak_score:.2f})"
        )


def _gaps(answer: "Check") -> list[str]:
    gaps = [answer.detail] if answer.detail else []
    if answer.duration_s:
        gaps += ["sound", f"the frames between the {answer.frames_sampled:,} that were sampled"]
        gaps[-1] += f" (gaps of up to {answer.longest_gap_s:.1f} s)"
    return [*gaps, "anything but faces"]
