"""A model bundle: a folder with `model.onnx` and its card, `model.json`."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from facesift.core.errors import FacesiftError
from facesift.core.settings import CROP

FORMAT_VERSION = 1
WEIGHTS_FILE, CARD_FILE = "model.onnx", "model.json"
INPUT, SCORE, HEATMAP, EMBEDDING = "faces", "score", "heatmap", "embedding"
DEFAULT_MODEL = "sifter"

_SHIPPED = Path(__file__).parents[1] / "models"


@dataclass(frozen=True, kw_only=True)
class Card:
    name: str
    sha256: str
    crop: dict[str, Any]
    trained_on: list[str]  # empty for a model that was never trained
    terms: str
    description: str = ""
    limits: str = ""
    accuracy: dict[str, Any] | None = None  # its "summary" is one sentence for people
    training: dict[str, Any] | None = None
    real_scores: dict[str, Any] | None = None  # on real faces that it was not trained on
    format_version: int = FORMAT_VERSION

    @property
    def accuracy_summary(self) -> str:
        return str((self.accuracy or {}).get("summary", "not measured"))

    @property
    def real_quantiles(self) -> list[tuple[float, float]]:
        """Shares of known real faces, each with the score that so many do not exceed."""
        quantiles = self.real_scores["quantiles"] if self.real_scores else {}
        return sorted((float(share), float(score)) for share, score in quantiles.items())

    def standing(self, score: float | None) -> str:
        """Empty if the score is not high among the known real faces, or there are none."""
        passed = [share for share, at in self.real_quantiles if score is not None and score > at]
        return f"higher than {100 * passed[-1]:g}% of known real faces" if passed else ""

    def as_json(self) -> str:
        return json.dumps(asdict(self), indent=2, ensure_ascii=False) + "\n"

    def write(self, folder: Path) -> None:
        (folder / CARD_FILE).write_text(self.as_json(), encoding="utf-8")


@dataclass(frozen=True)
class Bundle:
    path: Path
    card: Card

    @property
    def weights(self) -> Path:
        return self.path / WEIGHTS_FILE

    def read_weights(self) -> bytes:
        """Checked again, because a long job can outlast the next export into this folder."""
        with suppress(OSError):
            weights = self.weights.read_bytes()
            if hashlib.sha256(weights).hexdigest() == self.card.sha256:
                return weights
        raise FacesiftError(f"{self.weights} was replaced or removed while in use; rerun.")


def card_parameter(version: int) -> str:
    """Where Triton's config, which a model's versions all share, holds the card of one."""
    return f"facesift.card.{version}"


def screening_crop() -> dict[str, Any]:
    """The pipeline's crop recipe, as a card holds it."""
    recipe: dict[str, Any] = json.loads(json.dumps(asdict(CROP)))
    return recipe


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def shipped_bundles() -> list[Bundle]:
    return [load_bundle(folder) for folder in _shipped_folders().values()]


def load_bundle(name_or_folder: str | os.PathLike[str]) -> Bundle:
    folder = _locate(name_or_folder)
    try:
        card = parse_card((folder / CARD_FILE).read_bytes(), str(folder / CARD_FILE))
        actual = hash_file(folder / WEIGHTS_FILE)
    except OSError as error:
        raise FacesiftError(
            f"Cannot read {error.filename or folder}: {error.strerror}. Copy the whole bundle."
        ) from error
    if actual != card.sha256:
        raise FacesiftError(
            f"{folder / WEIGHTS_FILE} does not match the hash in {CARD_FILE}; "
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
            f"({', '.join(shipped)}) or a folder that holds {WEIGHTS_FILE} and {CARD_FILE}."
        )
    return folder.resolve()


def parse_card(text: bytes | str, path: str) -> Card:
    try:
        fields = json.loads(text)
        if fields["format_version"] > FORMAT_VERSION:
            raise FacesiftError(f"{path} was written by a newer facesift; upgrade to read it.")
        card = Card(**{key: fields[key] for key in Card.__dataclass_fields__ if key in fields})
        card.standing(1)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise FacesiftError(
            f"{path} is not a valid model card ({type(error).__name__}: {error}); "
            "export the bundle again."
        ) from error
    if not isinstance(card.name, str) or not isinstance(card.accuracy, dict | None):
        raise FacesiftError(f"In {path}, name must be text and accuracy an object; correct them.")
    return card
