"""Generate the clips in examples/: python -m scripts.make_examples"""

from pathlib import Path

import av
import cv2
import numpy as np

from tests.support.clips import add_sound, cut_short, write_clip
from tests.support.portraits import portrait, scene

EXAMPLES = Path("examples")
LENGTH = 24
SMALL = {"rate": 12, "options": {"crf": "22", "g": "6"}}


def drifting(image):
    return [np.roll(image, index, axis=1) for index in range(LENGTH)]


def crudely_forged(image):
    """The inner face pasted back soft and off colour, as an early face swap leaves it."""
    soft = cv2.resize(cv2.resize(image, None, fx=0.25, fy=0.25), image.shape[1::-1])
    mask = cv2.ellipse(np.zeros(image.shape[:2]), (128, 122), (36, 42), 0, 0, 360, 1, -1)
    mask = cv2.GaussianBlur(mask, (0, 0), 2)[..., None]
    return (image * (1 - mask) + soft * [0.96, 0.92, 0.88] * mask).astype(np.uint8)


if __name__ == "__main__":
    pair = scene(512, 256, ("astronaut", 0, 0, 256), ("hopper", 256, 0, 256))
    swapped = np.hstack([crudely_forged(portrait()), pair[:, 256:]])
    briefly = [*drifting(pair)[:12], *drifting(swapped)[12:18], *drifting(pair)[18:]]
    write_clip(EXAMPLES / "real.mp4", drifting(portrait()), **SMALL)
    write_clip(EXAMPLES / "forged.mp4", drifting(crudely_forged(portrait())), **SMALL)
    write_clip(EXAMPLES / "two-people.mkv", briefly, **SMALL)
    write_clip(EXAMPLES / "no-face.mp4", drifting(scene(256, 256)), **SMALL)
    cut_short(write_clip(EXAMPLES / "cut-short.mkv", drifting(portrait()), **SMALL))
    with av.open(EXAMPLES / "sound-only.mp4", "w") as container:
        add_sound(container, 1)
