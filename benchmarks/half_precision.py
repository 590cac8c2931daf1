"""How far FP16 moves a model's scores, with every tensor rounded as a GPU would round it.

Run from the repository's root: python -m benchmarks.half_precision MODEL VIDEOS...
"""

import sys

import numpy as np
import onnx

from facesift.hosting.conversion import halve, sample_faces
from facesift.inference.bundle import load_bundle
from facesift.inference.in_process import InProcessScorer
from facesift.inference.inputs import FACES
from tests.support.half_precision import scores_with_true_rounding

if __name__ == "__main__":
    bundle, crops = load_bundle(sys.argv[1]), sample_faces(sys.argv[2:])
    halved = onnx.load_model_from_string(halve(bundle, "half")[1][FACES])
    gaps = np.abs(scores_with_true_rounding(halved, crops) - InProcessScorer(bundle).score(crops))
    print(f"{len(crops)} faces: {gaps.mean():.4f} on average, {gaps.max():.4f} at most")
