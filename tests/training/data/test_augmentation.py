import cv2
import numpy as np

from facesift.faces.crop import TEMPLATE
from facesift_train.data.augmentation import blended_with_itself


def test_a_self_blend_of_a_grey_face_stays_grey(crops):
    grey = cv2.merge([cv2.cvtColor(crops[0], cv2.COLOR_RGB2GRAY)] * 3)
    blended = blended_with_itself(grey, TEMPLATE, np.random.default_rng(0))
    assert np.ptp(blended, axis=2).max() == 0
    assert cv2.absdiff(blended, grey).mean() > 1
