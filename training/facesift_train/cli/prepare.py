"""`facesift-train prepare`"""

import inspect
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from facesift.cli.terminal import say, saying_if_stopped
from facesift.core.errors import FacesiftError
from facesift.core.records import Status
from facesift.core.settings import DEFAULT_FRAMES, Settings, check_timeout
from facesift_train.data.datasets import celebdf, dfdc, fairface, ffiw, ffpp, folders, wdf
from facesift_train.data.datasets.splits import without_leaks
from facesift_train.data.samples import FAKE, REAL, Dataset, Kind, Split

if TYPE_CHECKING:
    from facesift_train.data.crops.store import CropStore

_FAILURES_SHOWN = 10


Layout = Literal["ffpp", "dfd", "celebdf", "ffiw", "wdf", "dfdc", "fairface", "folders"]
_READERS: dict[Layout, Callable[..., Dataset]] = {
    "ffpp": ffpp.read_ffpp,
    "dfd": ffpp.read_dfd,
    "celebdf": celebdf.read_celebdf,
    "ffiw": ffiw.read_ffiw,
    "wdf": wdf.read_wdf,
    "dfdc": dfdc.read_dfdc,
    "fairface": fairface.read_fairface,
    "folders": folders.read_folders,
}


@saying_if_stopped("Finished videos are saved; the same command goes on.")
def prepare(
    layout: Annotated[
        Layout, typer.Argument(metavar="DATASET", case_sensitive=False, help=", ".join(_READERS))
    ],
    folder: Annotated[Path, typer.Argument(metavar="DIR", exists=True, file_okay=False)],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="CROPS")],
    frames: Annotated[
        int | None,
        typer.Option(show_default=str(DEFAULT_FRAMES), help="Frames spread over each video."),
    ] = None,
    every_nth: Annotated[int | None, typer.Option(min=1, help="Every Nth frame instead.")] = None,
    all_frames: Annotated[bool, typer.Option("--all", help="Every frame instead.")] = False,
    split: Annotated[
        list[Split] | None, typer.Option(case_sensitive=False, help="Only these splits.")
    ] = None,
    splits: Annotated[
        Path | None, typer.Option(help="ffpp, celebdf: the official split files.")
    ] = None,
    compression: Annotated[
        str | None, typer.Option(show_default="c23", help="ffpp, dfd: raw, c23 or c40.")
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(show_default="the standard four", help="ffpp: forgery methods."),
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(help="folders: a CSV file of path and label.")
    ] = None,
    holdout: Annotated[
        float | None,
        typer.Option(
            min=0, max=0.5, show_default="0.1", help="folders: the share for val, and for test."
        ),
    ] = None,
    no_faces: Annotated[bool, typer.Option("--no-faces", help="Keep stills whole.")] = False,
    bursts: Annotated[
        bool, typer.Option("--bursts", help="Runs of consecutive frames, for a motion model.")
    ] = False,
    min_face: Annotated[int | None, typer.Option(help="As in `facesift screen`.")] = None,
    credit: Annotated[list[str] | None, typer.Option(help="How model cards name the data.")] = None,
    terms: Annotated[str | None, typer.Option(help="The data's terms, for model cards.")] = None,
    workers: Annotated[int | None, typer.Option(show_default="what CPUs and memory allow")] = None,
    timeout: Annotated[float, typer.Option(help="Seconds allowed for one video.")] = 3600,
) -> None:
    """Crop a dataset's faces, as screening would. A rerun does only what is left."""
    from facesift.executors.machine import choose_workers
    from facesift_train.data.crops.layout import Selection
    from facesift_train.data.crops.store import CropStore
    from facesift_train.data.prepare import listed_keys, prepare_crops

    if (frames is not None) + (every_nth is not None) + all_frames > 1:
        raise FacesiftError("Give only one of --frames, --every-nth and --all.")
    settings = Settings(frames=DEFAULT_FRAMES if frames is None else frames, min_face=min_face)
    check_timeout(timeout)
    every = 1 if all_frames else every_nth
    selection = Selection(
        frames=None if every else settings.frames,
        every=every,
        min_face=min_face,
        find_faces=not no_faces,
        bursts=bursts,
    )
    workers = choose_workers(workers)
    options: dict[str, Any] = {"splits": splits, "compression": compression, "methods": method}
    options |= {"labels": labels, "holdout": holdout}
    before = listed_keys(output)
    dataset = _only(_read(layout, folder.resolve(), options), split or list(Split), before)
    dataset = replace(dataset, credits=credit or dataset.credits, terms=terms or dataset.terms)
    read_now = prepare_crops(dataset, selection, output, workers, timeout)
    say(f"{dataset.name}: {len(dataset.samples):,} files, {read_now:,} of them read now")
    if dropped := before - {sample.key for sample in dataset.samples}:
        say(f"No longer in the dataset: {len(dropped):,} files that an earlier run prepared here")
    _show(CropStore(output))


def _read(layout: Layout, folder: Path, options: dict[str, Any]) -> Dataset:
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() - inspect.signature(_READERS[layout]).parameters.keys():
        option = "method" if name == "methods" else name
        raise FacesiftError(f"--{option} does not apply to {layout}; leave it out.")
    try:
        return without_leaks(_READERS[layout](folder, **given))
    except OSError as error:
        raise FacesiftError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _only(dataset: Dataset, splits: list[Split], before: set[str]) -> Dataset:
    """A split that was prepared into the same folder before stays."""
    kept = [sample for sample in dataset.samples if sample.split in splits or sample.key in before]
    if not kept:
        raise FacesiftError(f"Found no video of the {', '.join(splits)} split; check the download.")
    others = {"are in other splits": len(dataset.samples) - len(kept)}
    return replace(dataset, samples=kept, left_out=dataset.left_out | others)


def _show(store: "CropStore") -> None:
    videos, about = store.videos, store.about
    say(f"{'split':5}  {'real':>9}  {'fake':>9}  {'crops':>11}")
    for split in Split:
        labels = Counter(videos["label"][videos["split"] == split].tolist())
        say(f"{split:5}  {labels[REAL]:9,}  {labels[FAKE]:9,}  {len(store.in_split(split)):11,}")
    say(f"Source videos: {len(set(videos['group'])):,}, each in one split")
    statuses = Counter(videos["status"].tolist())
    say(", ".join(f"{count:,} {status}" for status, count in statuses.most_common()))
    troubled = [place for place, cause in enumerate(videos["cause"]) if cause]
    for place in troubled[:_FAILURES_SHOWN]:
        say(f"  {videos['video'][place]}: {videos['cause'][place]}")
    if len(troubled) > _FAILURES_SHOWN:
        say(f"  and {len(troubled) - _FAILURES_SHOWN:,} more, in {store.folder / 'index'}")
    for reason, count in about.left_out.items():
        if count:
            say(f"Left out: {count:,} that {reason}")
    missing = (about.expected or 0) - statuses.total() - sum(about.left_out.values())
    # Archives that were left out hold an unknown number of sequences.
    if missing > 0 and not (Kind.ARCHIVE in videos["kind"] and any(about.left_out.values())):
        say(f"Missing: {missing:,} of the {about.expected:,} videos of the whole dataset")
    if statuses[Status.UNAVAILABLE]:
        raise FacesiftError("Some files could not be reached; restore access to them and rerun.")
    if not len(store.crops["video"]):
        raise FacesiftError("No crop was made. For stills that show no face, add --no-faces.")
