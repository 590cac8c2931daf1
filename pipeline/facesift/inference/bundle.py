"""A model bundle: a folder with a card, `model.json`, and an ONNX graph for each of its inputs."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from facesift.core.errors import FacesiftError
from facesift.core.settings import CROP
from facesift.inference.inputs import FACES, INPUTS, Input
from facesift.storage.store import LocalStore

FORMAT_VERSION = 2  # a reader of 1 would pass over every graph but the first
CARD_FILE = "model.json"
SCORE, HEATMAP, EMBEDDING = "score", "heatmap", "embedding"
DEFAULT_MODEL = "sifter"

_SHIPPED = Path(__file__).parents[1] / "models"

Weights = dict[Input, bytes]


@dataclass(frozen=True, kw_only=True)
class Card:
    name: str
    sha256: str  # of its graphs, end to end
    inputs: dict[str, Any] = field(default_factory=lambda: {FACES.name: FACES.declared()})
    crop: dict[str, Any]
    trained_on: list[str]  # empty for a model that was never trained
    terms: str
    description: str = ""
    limits: str = ""
    accuracy: dict[str, Any] | None = None  # its "summary" is one sentence for people
    training: dict[str, Any] | None = None
    real_scores: dict[str, Any] | None = None  # on real faces that it was not trained on
    real_video_scores: dict[str, Any] | None = None  # the same, where motion had a say
    int8_on_cpu: bool = False  # its accuracy has been measured so
    format_version: int = FORMAT_VERSION

    @property
    def takes(self) -> list[Input]:
        return [each for each in INPUTS if each.name in self.inputs]

    @property
    def files(self) -> list[str]:
        """Of its bundle. The card is written last, since it makes the others count."""
        return [*(each.file for each in self.takes), CARD_FILE]

    def describing(self, weights: Weights) -> "Card":
        inputs = {each.name: each.declared() for each in INPUTS if each in weights}
        return replace(self, sha256=_hash(weights), inputs=inputs, format_version=FORMAT_VERSION)

    @property
    def accuracy_summary(self) -> str:
        return str((self.accuracy or {}).get("summary", "not measured"))

    def real_quantiles(self, *, with_motion: bool) -> list[tuple[float, float]]:
        """Shares of known real faces, each with the score that so many do not exceed."""
        known = self.real_video_scores if with_motion else self.real_scores
        quantiles = known["quantiles"] if known else {}
        return sorted((float(share), float(score)) for share, score in quantiles.items())

    def threshold(self, *, with_motion: bool) -> float | None:
        """The peak that 5% of known real videos or stills exceed. A lone face's is its score."""
        known = (self.real_video_scores if with_motion else self.real_scores) or {}
        own = known.get("peak_95", dict(self.real_quantiles(with_motion=with_motion)).get(0.95))
        return None if own is None else float(own)

    def among_reals(self, score: float | None, *, with_motion: bool) -> str:
        """Such as "higher than 95% of known real faces", or empty if it is not high among them."""
        quantiles = self.real_quantiles(with_motion=with_motion)
        share = max((share for share, at in quantiles if (score or 0) > at), default=0)
        return f"higher than {100 * share:g}% of known real faces" if share else ""

    def as_json(self) -> str:
        return json.dumps(asdict(self), indent=2, ensure_ascii=False) + "\n"

    def write(self, folder: Path) -> None:
        (folder / CARD_FILE).write_text(self.as_json(), encoding="utf-8")


@dataclass(frozen=True)
class Bundle:
    path: Path
    card: Card

    def read_weights(self) -> Weights:
        """Checked again, because a long job can outlast the next export into this folder."""
        with suppress(OSError):
            weights = {each: (self.path / each.file).read_bytes() for each in self.card.takes}
            if _hash(weights) == self.card.sha256:
                return weights
        raise FacesiftError(f"{self.path} was replaced or removed while in use; rerun.")


def write_bundle(folder: Path, card: Card, weights: Weights) -> Bundle:
    """Fills in the card's hash and inputs."""
    store, card = LocalStore(str(folder)), card.describing(weights)
    for each, graph in weights.items():
        store.write(each.file, graph)
    store.write(CARD_FILE, card.as_json().encode())
    return Bundle(folder.resolve(), card)


def _hash(weights: Weights) -> str:
    return hashlib.sha256(b"".join(weights.get(each, b"") for each in INPUTS)).hexdigest()


def card_parameter(version: int) -> str:
    """Where Triton's config, which a model's versions all share, holds the card of one."""
    return f"facesift.card.{version}"


def screening_crop() -> dict[str, Any]:
    """The pipeline's crop recipe, as a card holds it."""
    recipe: dict[str, Any] = json.loads(json.dumps(asdict(CROP)))
    return recipe


def hash_file(*paths: Path) -> str:
    """Of several, as if they were joined."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def shipped_bundles() -> list[Bundle]:
    return [load_bundle(folder) for folder in _shipped_folders().values()]


def load_bundle(name_or_folder: str | os.PathLike[str]) -> Bundle:
    folder = _locate(name_or_folder)
    try:
        card = parse_card((folder / CARD_FILE).read_bytes(), str(folder / CARD_FILE))
        actual = hash_file(*(folder / each.file for each in card.takes))
    except OSError as error:
        raise FacesiftError(
            f"Cannot read {error.filename or folder}: {error.strerror}. Copy the whole bundle."
        ) from error
    if actual != card.sha256:
        raise FacesiftError(
            f"The ONNX in {folder} does not match the hash in {CARD_FILE}; "
            "copy or export the bundle again."
        )
    return Bundle(folder, card)


def check_fit_to_screen(card: Card, *, allow_other_crop: bool) -> None:
    if not card.trained_on:
        raise FacesiftError(
            f"The model {card.name!r} was never trained, so its scores would be noise; "
            "train it, or choose another with --model."
        )
    if card.crop != screening_crop() and not allow_other_crop:
        raise FacesiftError(
            f"The model {card.name!r} was trained on another kind of face crop, which can bring "
            "its accuracy down to chance; pass --allow-other-crop to use it anyway."
        )


def _shipped_folders() -> dict[str, Path]:
    return {card.parent.name: card.parent for card in sorted(_SHIPPED.glob(f"*/{CARD_FILE}"))}


def _locate(name_or_folder: str | os.PathLike[str]) -> Path:
    shipped = _shipped_folders()
    if isinstance(name_or_folder, str) and name_or_folder.lower() in shipped:
        return shipped[name_or_folder.lower()]
    folder = Path(name_or_folder)
    if not os.path.isfile(folder / CARD_FILE):
        raise FacesiftError(
            f"No model {os.fspath(name_or_folder)!r}: give a built-in name "
            f"({', '.join(shipped)}) or a folder that holds {FACES.file} and {CARD_FILE}."
        )
    return folder.resolve()


def parse_card(text: bytes | str, path: str) -> Card:
    try:
        fields = json.loads(text)
        if fields["format_version"] > FORMAT_VERSION:
            raise FacesiftError(f"{path} was written by a newer facesift; upgrade to read it.")
        card = Card(**{key: fields[key] for key in Card.__dataclass_fields__ if key in fields})
        for with_motion in (False, True):
            card.threshold(with_motion=with_motion)
        if card.inputs != {each.name: each.declared() for each in (FACES, *card.takes)}:
            raise FacesiftError(
                f"{path} declares inputs that this facesift does not make; upgrade facesift, or "
                "export the bundle again."
            )
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise FacesiftError(
            f"{path} is not a valid model card ({type(error).__name__}: {error}); "
            "export the bundle again."
        ) from error
    if not isinstance(card.name, str) or not isinstance(card.accuracy, dict | None):
        raise FacesiftError(f"In {path}, name must be text and accuracy an object; correct them.")
    return card
