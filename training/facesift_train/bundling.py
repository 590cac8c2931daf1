"""Writing a bundle: it is drafted aside, and appears only once it gives the right answers."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from facesift.bundle import CARD_FILE, WEIGHTS_FILE, Bundle, Card, hash_file, load_bundle
from facesift.config import CROP
from facesift.errors import FacesiftError
from facesift.files import replacing, writing_to
from facesift.records import Floats
from facesift.scoring.scorer import Crops

PARITY_TOLERANCE = 1e-4
# Protobuf holds 2 GiB, and the graph needs some of that.
_MAX_WEIGHT_BYTES = 2_100_000_000


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Gives the place for the draft's weights. Its bundle moves to `folder` if nothing raises."""
    with writing_to(folder):
        if (folder / WEIGHTS_FILE).exists() and not (folder / CARD_FILE).exists():
            raise FacesiftError(
                f"{folder} holds a {WEIGHTS_FILE} that is no bundle's, and would be lost; "
                "choose another --output."
            )
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as draft:
        yield Path(draft, WEIGHTS_FILE)
        for name in (WEIGHTS_FILE, CARD_FILE):
            with Path(draft, name).open("rb") as source, replacing(folder / name) as target:
                shutil.copyfileobj(source, target)


def add_card(weights: Path, card: Card) -> Bundle:
    """Fills in the card's hash."""
    replace(card, sha256=hash_file(weights)).write(weights.parent)
    return load_bundle(weights.parent)


def check_size(weight_bytes: int) -> None:
    if weight_bytes > _MAX_WEIGHT_BYTES:
        raise FacesiftError(
            f"These weights take {weight_bytes / 1e9:.1f} GB, and one ONNX file holds "
            f"{_MAX_WEIGHT_BYTES / 1e9:.1f}; choose smaller models, or give each its own --model."
        )


def check_parity(actual: Floats | None, expected: Floats, original: str) -> None:
    gap = np.inf if actual is None else np.abs(actual - expected).max()
    if not gap <= PARITY_TOLERANCE:
        raise FacesiftError(
            f"The new bundle differs from {original} by {gap:.2g}, more than {PARITY_TOLERANCE:g}, "
            "so it was not written; try the torch, onnx and onnxruntime versions in uv.lock."
        )


def probe_crops() -> Crops:
    """Blotches from coarse to fine, to compare two forms of a model where there is no data."""
    rng = np.random.default_rng(0)
    blotches = (rng.integers(256, size=(cells, cells, 3), dtype=np.uint8) for cells in (3, 12, 96))
    return np.stack([cv2.resize(each, (CROP.size, CROP.size)) for each in blotches])
