"""Whether a face shows enough for its score to mean much. docs/scores.md has the measurements."""

import cv2

from facesift.core.records import Face, Image

CLEAR_FROM_PX = 64
# The deviation of the Laplacian, in grey levels. Nearly every well-lit face of 32 px has more.
_LEAST_DETAIL = 6.0
_EYES_TO_CHIN = slice(24, 88), slice(16, 80)  # of a thumbnail


def is_clear(face: Face, thumbnail: Image) -> bool:
    if face.side < CLEAR_FROM_PX:
        return False
    grey = cv2.cvtColor(thumbnail[_EYES_TO_CHIN], cv2.COLOR_RGB2GRAY)
    return bool(cv2.Laplacian(grey, cv2.CV_32F).std() >= _LEAST_DETAIL)
