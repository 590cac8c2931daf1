"""Writing a bundle: it is drafted aside, and appears only once it gives the right answers."""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from facesift.core.errors import FacesiftError
from facesift.core.records import Crops, Floats
from facesift.core.settings import CROP
from facesift.inference.bundle import (
    CARD_FILE,
    Bundle,
    Card,
    parse_card,
)
from facesift.inference.inputs import INPUTS
from facesift.storage.files import replacing, writing_to

log = logging.getLogger(__name__)

PARITY_TOLERANCE = 1e-4
_FILES = (*(each.file for each in INPUTS), CARD_FILE)
# Protobuf holds 2 GiB, and the graph needs some of that.
_MAX_WEIGHT_BYTES = 2_100_000_000


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Gives a folder for the draft, which moves to `folder` if nothing raises."""
    with writing_to(folder):
        _check_replaceable(folder)
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as draft:
        yield Path(draft)
        for name in filter(lambda name: Path(draft, name).exists(), _FILES):
            with Path(draft, name).open("rb") as source, replacing(folder / name) as target:
                shutil.copyfileobj(source, target)


def _check_replaceable(folder: Path) -> None:
    if not (there := [name for name in _FILES if (folder / name).exists()]):
        return
    try:
        card = parse_card((folder / CARD_FILE).read_bytes(), CARD_FILE)
    except (FileNotFoundError, FacesiftError) as error:
        raise FacesiftError(
            f"{folder} holds a {there[0]} that is no bundle's, and would be lost; "
            "choose another --output."
        ) from error
    log.info("this will replace the bundle %r in %s", card.name, folder)


def add_card(draft: Path, card: Card) -> Bundle:
    """Fills in the card's hash and inputs, from the graphs that are there."""
    paths = {each: draft / each.file for each in INPUTS}
    card = card.describing(
        {each: path.read_bytes() for each, path in paths.items() if path.exists()}
    )
    card.write(draft)
    return Bundle(draft, card)


def copy_other_graphs(source: Bundle, draft: Path) -> None:
    """Those for inputs that the draft has no graph for."""
    for taken, graph in source.read_weights().items():
        if not (draft / taken.file).exists():
            (draft / taken.file).write_bytes(graph)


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
            "so it was not written. If that is quantised or in half precision, use its float32 "
            "original; otherwise try the torch, onnx and onnxruntime versions in uv.lock."
        )


def probe_crops() -> Crops:
    """Blotches from coarse to fine, to compare two forms of a model where there is no data."""
    rng = np.random.default_rng(0)
    blotches = (rng.integers(256, size=(cells, cells, 3), dtype=np.uint8) for cells in (3, 12, 96))
    return np.stack([cv2.resize(each, (CROP.size, CROP.size)) for each in blotches])
