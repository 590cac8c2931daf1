"""`facesift report`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from facesift.cli.result_options import MODEL_HELP, By, Dest, SettingsChoice
from facesift.cli.terminal import say
from facesift.core.errors import FacesiftError
from facesift.core.settings import check_timeout
from facesift.results.filters import Measure

_MOST_PICTURED = 5000


def report(
    dest: Dest,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.html", help="The page to write.")
    ],
    videos: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[VIDEO]...", help="Only these, each by its path or the end of that."
        ),
    ] = None,
    top: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, max=_MOST_PICTURED, help="Show faces for the top N of each ranking."
        ),
    ] = 50,
    random: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, max=_MOST_PICTURED, help="Add a random sample, for `calibrate`."
        ),
    ] = 0,
    seed: Annotated[int, typer.Option(metavar="N", help="Another seed, another sample.")] = 0,
    by: By = Measure.PEAK,
    model: Annotated[
        str | None,
        typer.Option(
            "--model", metavar="MODEL", help=f"{MODEL_HELP} A folder gives the heat maps too."
        ),
    ] = None,
    settings: SettingsChoice = None,
    triton: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Get the heat maps from Triton.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The deadline for re-reading one video.")
    ] = 120,
    requester_pays: Annotated[
        bool, typer.Option("--requester-pays", help="As in `facesift screen`.")
    ] = False,
) -> None:
    """Write one self-contained page for reviewing and labelling the videos."""
    from rich.console import Console
    from rich.progress import Progress

    from facesift.web.report.report import Options, write_report

    check_timeout(timeout)
    if videos and (random or len(videos) > _MOST_PICTURED):
        raise FacesiftError(
            f"A page of named videos holds up to {_MOST_PICTURED:,}, and no random sample; name "
            "fewer, or leave out --random."
        )
    options = Options(
        videos=videos or [],
        top=top,
        random=random,
        seed=seed,
        by=by,
        model=model,
        settings=settings,
        triton=triton,
        timeout_s=timeout,
        requester_pays=requester_pays,
    )
    with Progress(
        console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as progress:
        bar = progress.add_task("Reading faces", total=None)
        written = write_report(
            dest, output, options, lambda done, of: progress.update(bar, completed=done, total=of)
        )
    say(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB): model {written.title}")
    for note in written.notes:
        say(note)
    if written.pictured:
        say(f"It shows faces from {written.pictured:,} videos, so share it as you would those.")
