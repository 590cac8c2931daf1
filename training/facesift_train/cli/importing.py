"""`facesift-train import`"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import typer

from facesift.cli.terminal import new_app, say
from facesift.core.errors import FacesiftError
from facesift.inference.bundle import Bundle, Card, screening_crop
from facesift_train.cli.bundles import Name, Output, name_of, show

app = new_app()
NumberT = TypeVar("NumberT", int, float)
Resize = Literal["bilinear", "bicubic"]
Weights = Annotated[Path | None, typer.Option(metavar="FILE", exists=True, dir_okay=False)]
FakeClass = Annotated[
    int, typer.Option(help="From 0. With one output: 1 if high means fake, and 0 if real.")
]
TrainedOn = Annotated[list[str], typer.Option(help="Its training data, for the card; repeatable.")]
Terms = Annotated[str, typer.Option(help="Its licence and that of its data, for the card.")]
SameCrop = Annotated[bool, typer.Option("--same-crop", help="It was trained on facesift's crop.")]
Size = Annotated[int | None, typer.Option(show_default="the model's", help="Its input's side.")]
PixelMax = Annotated[float, typer.Option(help="White, before --mean and --std apply: 1 or 255.")]
Bgr = Annotated[bool, typer.Option("--bgr", help="It takes blue first, as do --mean and --std.")]
View = Annotated[
    str, typer.Option(metavar="LEFT,TOP,SIDE", help="The square of the crop that it is shown.")
]
_WHOLE_CROP = "0,0,384"


@app.callback()
def _import() -> None:
    """Make a bundle of somebody else's weights."""


@app.command()
def gend(
    output: Output = Path("gend"),
    weights: Weights = None,
    sha256: Annotated[
        str | None, typer.Option(show_default="the published file's", help="Of --weights.")
    ] = None,
    name: Name = None,
) -> None:
    """GenD on CLIP ViT-L/14: a download of 1.2 GB, unless --weights is its model.safetensors."""
    from facesift_train.export.importers import gend as source
    from facesift_train.export.importers.hub import download

    if sha256 and not weights:
        raise FacesiftError("--sha256 is for a file of your own; add --weights FILE.")
    expected = (sha256 or source.SHA256).strip().lower()
    if not weights:
        say(f"Downloading {source.REPOSITORY}. Its terms: {source.card_for(expected).terms}")
    file = weights or download(source.REPOSITORY, source.FILE, source.REVISION)
    show(source.import_gend(file, expected, output, name_of(name, output)), "torch")


@app.command()
def twind(output: Output = Path("twind"), weights: Weights = None, name: Name = None) -> None:
    """TwinD, for non-commercial use: a download, unless --weights is its TwinD.safetensors."""
    from facesift_train.export.importers import twind as source
    from facesift_train.export.importers.hub import download

    if not weights:
        say(f"Downloading {source.REPOSITORY}. Its terms: {source.TERMS}")
    file = weights or download(source.REPOSITORY, source.FILE)
    show(source.import_twind(file, output, name_of(name, output)), "torch")


@app.command()
def timm(
    model: Annotated[
        str, typer.Argument(help="An architecture, hf-hub:OWNER/NAME or local-dir:FOLDER.")
    ],
    output: Output,
    fake_class: FakeClass,
    trained_on: TrainedOn,
    terms: Terms,
    weights: Weights = None,
    same_crop: SameCrop = False,
    size: Size = None,
    mean: Annotated[str | None, typer.Option(metavar="R,G,B", show_default="timm's")] = None,
    std: Annotated[str | None, typer.Option(metavar="R,G,B", show_default="timm's")] = None,
    pixel_max: PixelMax = 1,
    bgr: Bgr = False,
    resize: Annotated[
        Resize | None, typer.Option(case_sensitive=False, show_default="timm's")
    ] = None,
    view: View = _WHOLE_CROP,
    name: Name = None,
) -> None:
    """A timm classifier that was trained on forgeries."""
    from facesift_train.export.importers.conventions import Preprocessing, Reading
    from facesift_train.export.importers.timm_model import import_timm, load_classifier

    card = _card(name_of(name, output), f"timm's {model}", trained_on, terms, same_crop)
    if (bgr or pixel_max != 1) and not (mean and std):
        raise FacesiftError("timm's mean and std are for RGB from 0 to 1; give --mean and --std.")
    net = load_classifier(model, weights, size)
    usual: dict[str, Any] = net.pretrained_cfg
    preprocessing = Preprocessing(
        size=usual["input_size"][-1] if size is None else size,
        mean=_numbers(mean, float, "--mean") if mean else tuple(usual["mean"]),
        std=_numbers(std, float, "--std") if std else tuple(usual["std"]),
        pixel_max=pixel_max,
        bgr=bgr,
        resize="bicubic" if (resize or usual["interpolation"]) == "bicubic" else "bilinear",
        view=_numbers(view, int, "--view"),
    )
    _show(import_timm(net, preprocessing, Reading(fake_class=fake_class), card, output), "torch")


@app.command()
def onnx(
    file: Annotated[Path, typer.Argument(metavar="FILE", exists=True, dir_okay=False)],
    output: Output,
    mean: Annotated[str, typer.Option(metavar="R,G,B")],
    std: Annotated[str, typer.Option(metavar="R,G,B")],
    gives: Annotated[Literal["logits", "probabilities"], typer.Option(case_sensitive=False)],
    fake_class: FakeClass,
    trained_on: TrainedOn,
    terms: Terms,
    same_crop: SameCrop = False,
    size: Size = None,
    pixel_max: PixelMax = 1,
    bgr: Bgr = False,
    resize: Annotated[Resize, typer.Option(case_sensitive=False)] = "bilinear",
    view: View = _WHOLE_CROP,
    tensor: Annotated[str | None, typer.Option(help="Which output, if it has several.")] = None,
    name: Name = None,
) -> None:
    """A classifier in ONNX, with its preprocessing stated."""
    from facesift_train.export.importers import onnx_file
    from facesift_train.export.importers.conventions import Preprocessing, Reading

    card = _card(name_of(name, output), "an ONNX file", trained_on, terms, same_crop)
    model = onnx_file.read_classifier(file, tensor)
    side, channels_last = onnx_file.picture_layout(model, size)
    preprocessing = Preprocessing(
        size=side,
        mean=_numbers(mean, float, "--mean"),
        std=_numbers(std, float, "--std"),
        pixel_max=pixel_max,
        bgr=bgr,
        resize=resize,
        view=_numbers(view, int, "--view"),
        channels_last=channels_last,
    )
    reading = Reading(fake_class=fake_class, probabilities=gives == "probabilities")
    _show(onnx_file.import_classifier(model, preprocessing, reading, card, output), file.name)


def _card(name: str, source: str, trained_on: list[str], terms: str, same_crop: bool) -> Card:
    if not all(text.strip() for text in (*trained_on, terms)):
        raise FacesiftError("--trained-on and --terms go into the card; neither may be empty.")
    return Card(
        name=name,
        sha256="",
        description=f"Imported from {source}",
        crop=screening_crop() if same_crop else {"kind": "imported"},
        trained_on=trained_on,
        terms=terms,
        limits="Wrong preprocessing gives no error; measure it with `facesift-train evaluate`.",
    )


def _numbers(text: str, kind: Callable[[str], NumberT], option: str) -> tuple[NumberT, ...]:
    """Also as they are pasted from code: [0.485, 0.456, 0.406]."""
    try:
        return tuple(map(kind, re.findall(r"[^\s,;()\[\]]+", text)))
    except ValueError:
        raise FacesiftError(f"{option} takes numbers between commas, not {text!r}.") from None


def _show(bundle: Bundle, original: str) -> None:
    stated = (bundle.card.training or {})["preprocessing"]
    say("Preprocessing: " + ", ".join(f"{name} {value}" for name, value in stated.items()))
    show(bundle, original)
