"""`facesift check`"""

import json
import os
import stat
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from facesift.cli.job_options import with_job_options
from facesift.cli.terminal import CAVEAT, Format, printable, say
from facesift.core.errors import FacesiftError
from facesift.core.records import Reason, Verdict
from facesift.inference.bundle import DEFAULT_MODEL
from facesift.provenance.wording import describe

if TYPE_CHECKING:
    from facesift.jobs.detector import Check

_CANNOT_TELL, _SUSPICIOUS = 3, 4
_PEOPLE_SHOWN, _PROGRESS_EVERY_S = 8, 5
_OPTIONS = "frames every sampling min_face workers timeout patience triton device allow_other_crop"


@with_job_options(only=_OPTIONS.split())
def check(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Paths, s3:// URIs, or - for stdin.")
    ],
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.TABLE,
    report: Annotated[
        Path | None,
        typer.Option(metavar="OUT.html", help="Also write a document to print or hand on."),
    ] = None,
    exit_code: Annotated[
        bool, typer.Option("--exit-code", help=f"Exit with {_SUSPICIOUS} if a file is suspicious.")
    ] = False,
    above: Annotated[
        float | None,
        typer.Option(metavar="PEAK", help="Judge by this threshold. It implies --exit-code."),
    ] = None,
    calibration: Annotated[
        str | None, typer.Option(metavar="DEST", help="Judge by that output's threshold.")
    ] = None,
    model: Annotated[
        str, typer.Option(metavar="NAME_OR_FOLDER", help="A built-in name, or a bundle.")
    ] = DEFAULT_MODEL,
    **options: Any,
) -> None:
    """Give a verdict on a few files, and store nothing. It exits with 3 if it cannot tell."""
    from facesift.jobs.detector import Detector

    _check_names(files, report)
    detector, answers = Detector(model, above=above, calibration=calibration, **options), []
    threads = ThreadPoolExecutor(detector.workers)
    with ExitStack() as stack:
        stack.callback(detector.close)
        stack.callback(threads.shutdown, wait=False, cancel_futures=True)
        # On the main thread, where Ctrl-C can end a read that waits.
        copies = {name: stack.enter_context(_copy_of(name)) for name in files if _is_pipe(name)}
        begun = [threads.submit(detector.check, copies.get(name, name)) for name in files]
        for name, future in zip(files, begun, strict=True):
            while not wait([future], _PROGRESS_EVERY_S).done:
                for uri, share in detector.progress().items():
                    print(printable(f"{uri}: {share:.0%} checked"), file=sys.stderr)
            answers.append(
                replace(future.result(), uri=None) if name in copies else future.result()
            )
            if form is Format.TABLE:
                _show(name, answers[-1])
            if report:
                from facesift.web.report.document import write_document

                write_document(report, future.result(), name, detector, options["timeout"])
    if form is Format.JSON:
        print(json.dumps([answer.as_row() for answer in answers], indent=2))
    else:
        say(CAVEAT)
        say(f"Accuracy of {detector.card.name}: {detector.card.accuracy_summary}")
    _exit_for(answers, tells_suspicious=exit_code or above is not None)


def _check_names(files: list[str], report: Path | None) -> None:
    from facesift.jobs.detector import refuse_url
    from facesift.storage.files import check_page_name

    for name in files:
        refuse_url(name)
    if files.count("-") > 1:
        raise FacesiftError("Standard input can be read only once; give - once.")
    if folder := next(filter(os.path.isdir, files), None):
        raise FacesiftError(f"{folder} is a folder; name its files, or use `facesift screen`.")
    if report and len(files) > 1:
        raise FacesiftError("--report is about one file; give one, or use `facesift report`.")
    if report:
        check_page_name(report, "--report")


def _exit_for(answers: list["Check"], *, tells_suspicious: bool) -> None:
    if tells_suspicious and any(each.verdict is Verdict.SUSPICIOUS for each in answers):
        raise typer.Exit(_SUSPICIOUS)
    unjudged = [each for each in answers if each.verdict is Verdict.CANNOT_TELL]
    # Whoever uses a model that has no threshold reads its scores.
    if any(tells_suspicious or each.reason is not Reason.NO_THRESHOLD for each in unjudged):
        raise typer.Exit(_CANNOT_TELL)


def _is_pipe(name: str) -> bool:
    with suppress(OSError):
        return name == "-" or stat.S_ISFIFO(os.stat(name).st_mode)
    return False


@contextmanager
def _copy_of(name: str) -> Iterator[Path]:
    from facesift.storage.files import scratch_copy

    with (
        nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as pipe,
        scratch_copy(pipe) as path,
    ):
        yield path


def _show(name: str, answer: "Check") -> None:
    from facesift.analysis.people import describe_people, not_checked

    say(name)
    say(f"  {answer.verdict.replace('_', ' ').upper()}. {answer.explanation}")
    if answer.score is not None:
        scores = f"peak {answer.peak_score:.2f}, mean {answer.score:.2f}"
        if answer.motion_score is not None:
            scores += (
                f" (appearance {answer.appearance_score:.2f}, motion {answer.motion_score:.2f})"
            )
        say(f"  Scores:      {scores}")
        people = describe_people(answer)
        for place, person in enumerate(people[:_PEOPLE_SHOWN]):
            say(f"  {'' if place else 'Who:':12} {person}")
        if len(people) > _PEOPLE_SHOWN:
            say(f"  {'':12} and {len(people) - _PEOPLE_SHOWN:,} more")
        say(f"  Not checked: {'; '.join(not_checked(answer.as_row()))}")
    if marker := describe(answer.provenance):
        say(f"  Provenance:  {marker}")
    say()
