"""Faster forms of a model, each accepted only if it scores real faces as the original does."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import onnx

from facesift.core.errors import FacesiftError, VideoError
from facesift.core.records import Crops, Floats
from facesift.core.settings import Settings
from facesift.faces.extraction import FaceExtractor
from facesift.hosting.half_precision import to_half_precision
from facesift.inference.bundle import CARD_FILE, Bundle, Card, Weights, write_bundle
from facesift.inference.in_process import InProcessScorer
from facesift.inference.inputs import FACES, INPUTS
from facesift.media.reader import read_video
from facesift.sources.folders import FolderListing
from facesift.storage.inputs import open_input

_SAMPLE_FACES, _FRAMES_PER_VIDEO, _MOST_VIDEOS = 64, 8, 100


def sample_faces(inputs: Sequence[str | os.PathLike[str]]) -> Crops:
    extractor = FaceExtractor(Settings(frames=_FRAMES_PER_VIDEO))
    faces: list[Crops] = []
    for video in islice(FolderListing(inputs), _MOST_VIDEOS):
        with suppress(VideoError), open_input(video) as file, read_video(file) as reader:
            faces += [crop for seen in extractor.extract(reader) for crop in seen.crops[:2]]
        if len(faces) >= _SAMPLE_FACES:
            break
    if not faces:
        raise FacesiftError("Found no face to compare scores on; give --sample videos of people.")
    return np.stack(faces[:_SAMPLE_FACES])


def halve(bundle: Bundle, name: str) -> tuple[Card, Weights]:
    """Other weights, so another hash: their rows never pass for the original's.

    Only the faces' graph is costly enough to gain by it.
    """
    weights, card = bundle.read_weights(), bundle.card
    graph = to_half_precision(onnx.load_model_from_string(weights[FACES]))
    weights[FACES] = graph.SerializeToString()
    accuracy = card.accuracy and card.accuracy | {
        "summary": f"{card.accuracy_summary} (measured before the conversion to FP16)"
    }
    return replace(
        card.describing(weights),
        name=name,
        description=f"{card.description} (FP16 of {card.name}, {card.sha256[:12]})".strip(),
        accuracy=accuracy,
        int8_on_cpu=False,
    ), weights


def check_agreement(scores: Floats, original: Floats, tolerance: float, what: str) -> float:
    """Returns the largest difference."""
    gap = float(np.abs(scores - original).max())
    if not gap <= tolerance:
        raise FacesiftError(
            f"{what} differs from the original by {gap:.2g} on a face, more than --tolerance "
            f"{tolerance:g}, so it was not written; serve the model in FP32."
        )
    return gap


def write_half_bundle(bundle: Bundle, folder: Path, crops: Crops, tolerance: float) -> float:
    """Returns the largest difference in score."""
    if any((folder / name).exists() for name in (CARD_FILE, *(each.file for each in INPUTS))):
        raise FacesiftError(f"{folder} already holds a model; choose another --output.")
    original = InProcessScorer(bundle).score(crops)
    card, weights = halve(bundle, f"{bundle.card.name}-fp16")
    scores = InProcessScorer(Bundle(folder, card), weights=weights).score(crops)
    gap = check_agreement(scores, original, tolerance, "The FP16 model")
    write_bundle(folder, card, weights)
    return gap
