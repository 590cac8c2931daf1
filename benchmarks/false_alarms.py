"""Whether shake, exposure, grain, frame rates or skin make real clips score as forged.

    python -m benchmarks.false_alarms LABELS.csv VIDEOS FOLDER

The mark is the score that 95% of the real clips stay under, when they are cut and encoded like
the others but not otherwise changed.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

import facesift
from benchmarks.accuracy import read_labels
from benchmarks.reencode import CHANGES, reencode
from facesift.core.settings import Settings
from facesift.faces.extraction import FaceExtractor
from facesift.inference.bundle import DEFAULT_MODEL
from facesift.media.reader import open_video

SECONDS, HEIGHT, CRF = 2, 480, 18
CHEEKS = np.s_[205:245, 125:260]


def skin_lightness(path, extractor):
    """CIE L* of the cheeks. It takes in the light of the scene too."""
    with open_video(path) as video:
        crops = [seen.cutouts[0].crop() for seen in extractor.extract(video) if seen.faces]
    return np.median([cv2.cvtColor(c[CHEEKS], cv2.COLOR_RGB2LAB)[..., 0] for c in crops]) / 2.55


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("labels", "videos", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    given = parser.parse_args()
    clips = read_labels(given.labels, given.videos)
    reals = [path for path, clip in clips.items() if clip["label"] == "real"]
    copies = given.folder.resolve() / "copies"
    paths = {name: [copies / name / f"{n}.mp4" for n in range(len(reals))] for name in CHANGES}
    for name, change in CHANGES.items():
        (copies / name).mkdir(parents=True, exist_ok=True)
        for source, target in zip(reals, paths[name], strict=True):
            if not target.exists():
                reencode(source, target, CRF, change, SECONDS, HEIGHT)
    summary = facesift.screen(copies, given.folder / "results", model=given.model)
    rows = facesift.read_results(given.folder / "results").to_pylist()
    ours = {row["uri"]: row for row in rows if row["model_hash"] == summary.models[0].card.sha256}

    def column(name, heading):
        return np.array([ours[str(path)][heading] for path in paths[name]], float)

    scored, extractor = ~np.isnan(column("nothing", "score")), FaceExtractor(Settings(frames=8))
    mark = np.quantile(column("nothing", "score")[scored], 0.95)
    lightness = np.full(len(reals), np.nan)
    lightness[scored] = [skin_lightness(p, extractor) for p in np.array(paths["nothing"])[scored]]
    dark, light = np.nanquantile(lightness, [0.25, 0.75])
    print(f"{scored.sum()} clips; the mark is {mark:.3f}; L* under {dark:.0f} and over {light:.0f}")
    print("change | above the mark | darkest quarter | lightest quarter | with a burst")
    for name in CHANGES:
        above, moves = column(name, "score") > mark, column(name, "bursts") > 0
        shares = above[scored], above[lightness <= dark], above[lightness >= light], moves[scored]
        print(name, *(f"{each.mean():.1%}" for each in shares), sep=" | ")


if __name__ == "__main__":
    main()
