"""A face's perceptual hash, made as Meta's PDQ is: the signs of 16 by 16 low frequencies."""

import cv2
import numpy as np

from facesift.core.footage import Bits
from facesift.core.records import Image

# Of a thumbnail. Its corners are often outside the picture, and black corners all look alike.
_HEAD = slice(12, 90), slice(12, 84)
_LEAST_CONTRAST = 4  # grey levels; the hash of a blank face is its noise


def hash_of(thumbnail: Image) -> Bits | None:
    grey = cv2.cvtColor(thumbnail[_HEAD], cv2.COLOR_RGB2GRAY).astype(np.float32)
    if grey.std() < _LEAST_CONTRAST:
        return None
    frequencies = cv2.dct(cv2.resize(grey, (64, 64), interpolation=cv2.INTER_AREA))[1:17, 1:17]
    # PDQ compares with the median. With zero, a mirror image's hash follows from the hash alone.
    return np.packbits(frequencies > 0).view("<u8")
