"""The pictures of the clips in examples/, which the default model tells apart."""

from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np

EXAMPLES = Path(__file__).parents[2] / "examples"


@cache
def frames_of(name):
    with av.open(EXAMPLES / name) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def on_canvas(width, height, *placed):
    """Each is an image, its left, its top and its scale."""
    canvas = np.full((height, width, 3), 110, np.uint8)
    for image, left, top, scale in placed:
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        canvas[top : top + image.shape[0], left : left + image.shape[1]] = image
    return canvas
