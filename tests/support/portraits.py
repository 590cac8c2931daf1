"""Two public-domain portraits that scikit-image and matplotlib ship, and scenes made from them."""

from functools import cache

import cv2
import numpy as np
import skimage.data
from matplotlib import cbook


@cache
def portrait(name="astronaut"):
    """A square picture whose face is about two fifths of its side."""
    if name == "astronaut":
        return np.ascontiguousarray(skimage.data.astronaut()[:256, 96:352])
    path = cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)
    return cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)[:512]


def scene(width, height, *people):
    """A grey room with people in it, each given as (name, left, top, side)."""
    image = np.full((height, width, 3), 110, np.uint8)
    for name, left, top, side in people:
        face = cv2.resize(portrait(name), (side, side), interpolation=cv2.INTER_AREA)
        image[top : top + side, left : left + side] = face
    return image


def crowd(columns, rows, sides):
    """A grid of people; `sides` gives each one's size by place."""
    cell = max(sides)
    places = [(column * cell, row * cell) for row in range(rows) for column in range(columns)]
    people = [("astronaut", *place, side) for place, side in zip(places, sides, strict=True)]
    return scene(columns * cell, rows * cell, *people)
