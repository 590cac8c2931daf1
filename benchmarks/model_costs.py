"""Each model's parameters and operations, and each bundle's time for a face on one core."""

import sys
import time
from dataclasses import replace

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from facesift.inference.bundle import load_bundle
from facesift.inference.in_process import InProcessScorer
from facesift_train.models.families import RECIPES

CONFIGS = {name: recipe.model for name, recipe in RECIPES.items()} | {
    "Xception alone": replace(RECIPES["mswt"].model, levels=0),
    "cgformer, ten crops": replace(RECIPES["cgformer"].model, ten_crop=True),
}

if __name__ == "__main__":
    face = np.zeros((1, 384, 384, 3), np.uint8)
    for name, config in CONFIGS.items():
        with torch.device("meta"):
            model = config.build().eval()
        # The fused attention kernel hides its operations from the counter.
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            model.assess(torch.from_numpy(face).to("meta"))
        parameters = sum(weight.numel() for weight in model.parameters())
        print(f"{name:20} {parameters / 1e6:6.2f} M {counter.get_total_flops() / 1e9:7.2f} GFLOPs")
    for name in sys.argv[1:] or ["sifter", "starter"]:
        scorer, started, faces = InProcessScorer(load_bundle(name)), time.process_time(), 0
        while (spent := time.process_time() - started) < 3:
            faces += len(scorer.score(face))
        print(f"{name}: {1000 * spent / faces:.0f} ms a face")
