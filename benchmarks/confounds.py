"""Whether a model's scores of real faces follow something other than forgery."""

import argparse
import csv
import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from scipy import stats

from facesift.core.settings import Settings
from facesift.faces.crop import crop_face
from facesift.faces.finder import FaceFinder
from facesift.inference.bundle import DEFAULT_MODEL, load_bundle
from facesift.inference.in_process import InProcessScorer
from facesift.media.reader import open_video
from facesift_train.data.datasets.fairface import read_portraits
from facesift_train.data.synthesis.camera import h264
from facesift_train.data.synthesis.canvas import blur, to_bytes

FRAMES = 4
SMALLEST_GROUP = 5
MOST_PEOPLE = 2000
# FairFace's ages of adults, in wider bands.
AGES = {
    "20-29": "20 to 29",
    **dict.fromkeys(["30-39", "40-49"], "30 to 49"),
    **dict.fromkeys(["50-59", "60-69", "more than 70"], "50 or more"),
}


def encode(image, quantiser):
    return h264(image, quantiser=quantiser, rng=np.random.default_rng(0))


def shrink(image, scale):
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, image.shape[1::-1])


DAMAGES = {
    "none": lambda image: image,
    "H.264 at QP 28": lambda image: encode(image, 28),
    "H.264 at QP 38": lambda image: encode(image, 38),
    "half the size": lambda image: shrink(image, 0.5),
    "a quarter of the size": lambda image: shrink(image, 0.25),
    "blur of 2 px": lambda image: blur(image, 2),
    "a third of the light": lambda image: to_bytes(image / 3),
    "grey": lambda image: cv2.merge([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)] * 3),
}


def largest_face(finder, image):
    """The picture around it and its points there, so that only the model sees the damage."""
    for face in finder.find(image, Settings().min_face_in(*image.shape[1::-1]))[:1]:
        reach = (face.box[2:] - face.box[:2]).max()
        left, top = corner = np.maximum(face.box[:2] - reach, 0).astype(int)
        right, bottom = (face.box[2:] + reach).astype(int)
        region = image[top:bottom, left:right]
        height, width = (side // 2 * 2 for side in region.shape[:2])
        yield np.ascontiguousarray(region[:height, :width]), face.points - corner


def mean_score(scorer, faces, damage):
    return scorer.score(np.stack([crop_face(damage(image), at) for image, at in faces])).mean()


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def under_damage(scorer, finder, table, folder):
    scores = []
    for row in (row for row in rows_of(table) if row["label"] == "real"):
        with open_video(folder / row["path"]) as video:
            faces = [f for frame in video.frames(FRAMES) for f in largest_face(finder, frame.image)]
        if faces:
            scores.append([mean_score(scorer, faces, damage) for damage in DAMAGES.values()])
    print(f"{len(scores)} real clips: mean score, mean distance moved, rank correlation")
    columns = np.transpose(scores)
    for name, now in zip(DAMAGES, columns, strict=True):
        moved, order = np.abs(now - columns[0]).mean(), stats.spearmanr(now, columns[0]).statistic
        print(f"{name:22} {now.mean():.2f} {moved:.2f} {order:.2f}")


def across_groups(scorer, finder, table, folder):
    groups = defaultdict(list)
    adults = [each for each in read_portraits(table) if each.age in AGES]
    for person in [each for each in adults if (folder / each.file).exists()][:MOST_PEOPLE]:
        picture = cv2.imread(str(folder / person.file), cv2.IMREAD_COLOR_RGB)
        if picture is None:
            sys.exit(f"Cannot read {folder / person.file}; unpack it again.")
        # They are cut close, and the crop would otherwise be black around the face.
        picture = cv2.copyMakeBorder(picture, *[len(picture) // 4] * 4, cv2.BORDER_REFLECT)
        if faces := list(largest_face(finder, picture)):
            score = mean_score(scorer, faces, DAMAGES["H.264 at QP 28"])
            groups["gender", person.gender].append(score)
            groups["race", person.race].append(score)
            groups["age", AGES[person.age]].append(score)
    if not groups:
        sys.exit(f"Found no adult of {table}; give the folder that holds val/.")
    print("people, mean score, 95% interval")
    for name, scores in sorted(groups.items()):
        if len(scores) >= SMALLEST_GROUP:
            low, high = stats.bootstrap([scores], np.mean, rng=0).confidence_interval
            print(f"{' '.join(name):22} {len(scores):4} {np.mean(scores):.2f} {low:.2f} {high:.2f}")


def main():
    checks = {"damage": under_damage, "groups": across_groups}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("table", type=Path, help="a CSV of path and label, or FairFace's")
    parser.add_argument("folder", type=Path, help="that its paths are under")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    given = parser.parse_args()
    cv2.setNumThreads(1)
    scorer = InProcessScorer(load_bundle(given.model))
    checks[given.check](scorer, FaceFinder(), given.table, given.folder)


if __name__ == "__main__":
    main()
