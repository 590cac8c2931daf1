"""A model's video AUC on labelled clips, measured through `facesift screen`."""

import argparse
import csv
import hashlib
import json
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

import facesift
from facesift.core.settings import Settings
from facesift.inference.bundle import DEFAULT_MODEL, load_bundle
from facesift_train import roc

RESAMPLES = 2000
NAMES = {
    "ffpp": "FF++",
    "dfdc": "DFDC",
    "lipforcing": "lip-sync",
    "talkingheadbench": "animated portraits",
}


def columns(clips):
    rows = [(clip["score"], clip["label"] == "fake", clip["group"]) for clip in clips]
    return [np.array(column) for column in zip(*rows, strict=True)]


def auc(clips):
    return roc.Curve(*columns(clips)[:2]).measure().auc


def resampled_aucs(clips, rng):
    return np.array([each.auc for each in islice(roc.resampled(*columns(clips), rng), RESAMPLES)])


def figure(value, resampled):
    low, high = np.percentile(resampled, [2.5, 97.5])
    return {"auc": round(value, 3), "interval_95": [round(low, 3), round(high, 3)]}


def halves(clips):
    """Two sets of whole groups, each with its share of the groups that have a real clip."""
    labels = {clip["group"]: set() for clip in clips}
    for clip in clips:
        labels[clip["group"]].add(clip["label"])
    order = sorted(labels, key=lambda g: (sorted(labels[g]), hashlib.sha256(g.encode()).digest()))
    return [[clip for clip in clips if clip["group"] in order[half::2]] for half in (0, 1)]


def has_both(clips):
    return {clip["label"] for clip in clips} == {"real", "fake"}


def about_dataset(clips, resampled):
    reals = [clip for clip in clips if clip["label"] == "real"]
    fakes = [clip for clip in clips if clip["label"] == "fake"]
    return figure(auc(clips), resampled) | {
        "real": len(reals),
        "fake": len(fakes),
        "halves": [round(auc(half), 3) if has_both(half) else None for half in halves(clips)],
        "by_method": {
            method: round(auc(reals + [clip for clip in fakes if clip["method"] == method]), 3)
            for method in sorted({clip["method"] for clip in fakes})
        },
    }


def measure(clips, unit="video"):
    rng = np.random.default_rng(0)
    # Never pooled: the datasets' shares of fakes differ, so recognising the dataset would score.
    sets = {name: [clip for clip in clips if clip["dataset"] == name] for name in NAMES}
    sets = {name: members for name, members in sets.items() if has_both(members)}
    if not sets:
        sys.exit(f"The AUC needs both real and fake clips whose dataset is in {list(NAMES)}.")
    draws = {name: resampled_aucs(members, rng) for name, members in sets.items()}
    datasets = {name: about_dataset(members, draws[name]) for name, members in sets.items()}
    mean = figure(np.mean([auc(each) for each in sets.values()]), np.mean([*draws.values()], 0))
    reals = np.array([clip["score"] for clip in clips if clip["label"] == "real"])
    low, high = mean["interval_95"]
    parts = ", ".join(f"{NAMES[name]} {each['auc']:.2f}" for name, each in datasets.items())
    return {
        "summary": f"{unit} AUC {mean['auc']:.2f} (95% interval {low:.2f} to {high:.2f}; {parts}; "
        f"{sum(map(len, sets.values()))} clips). Chance is 0.50.",
        "method": "`facesift screen` at its defaults; the mean of the AUC within each dataset; "
        f"intervals from {RESAMPLES} resamples of source videos",
        **mean,
        "datasets": datasets,
        "median_real": round(np.median(reals), 3),
        "clips_screened": len(clips),
        "clips_unscored": sum(clip["score"] < 0 for clip in clips),
    }


def single_frames(clips, output, result_ids):
    """Each clip's middle frame that has a face, scored as a photograph of it would be."""
    frames = defaultdict(lambda: defaultdict(list))
    for face in facesift.read_faces(output).to_pylist():
        appearance = logit(face["score"]) - logit(face["motion_score"] or 0.5)
        frames[face["result_id"]][face["time_s"]].append(float(expit(appearance)))

    def middle(uri):
        faces = [each for _, each in sorted(frames[result_ids[uri]].items())]
        return max(faces[len(faces) // 2]) if faces else -1

    return [row | {"score": middle(uri)} for uri, row in clips.items()]


def real_video_scores(rows):
    """For the card, where motion had a say."""
    if not (scores := [row["score"] for row in rows if row["motion_score"] is not None]):
        return None
    return {
        "of": f"{len(scores)} real videos of the sets under accuracy, as they came",
        "quantiles": {str(q): round(float(np.quantile(scores, q)), 4) for q in (0.75, 0.9, 0.95)},
    }


def read_labels(path, videos):
    """Each clip's row, by its absolute path."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {str((videos / row["path"]).resolve()): row for row in csv.DictReader(file)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="CSV with path, label, dataset, method, group")
    parser.add_argument("videos", type=Path, help="the folder that the paths are under")
    parser.add_argument("--output", required=True, help="the results folder")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--write-card", action="store_true", help="record it in model.json")
    either.add_argument("--single-frames", action="store_true", help="score one frame of each")
    given = parser.parse_args()

    bundle = load_bundle(given.model)
    clips = read_labels(given.labels, given.videos)
    screen = [sys.executable, "-m", "facesift", "screen", "--model", given.model]
    subprocess.run([*screen, "--output", given.output, *clips], check=True, stdout=sys.stderr)
    rows = {
        row["uri"]: row
        for row in facesift.read_results(given.output).to_pylist()
        if (row["model_hash"], row["settings_id"]) == (bundle.card.sha256, Settings().id)
    }
    if given.single_frames:
        scored = single_frames(clips, given.output, {uri: rows[uri]["result_id"] for uri in clips})
    else:  # unscored clips rank last
        scores = {uri: -1 if row["score"] is None else row["score"] for uri, row in rows.items()}
        scored = [row | {"score": scores[uri]} for uri, row in clips.items()]
    unit = "single-frame" if given.single_frames else "video"
    accuracy = measure(scored, unit)
    print(json.dumps(accuracy, indent=2))
    if given.write_card:
        reals = [rows[uri] for uri, clip in clips.items() if clip["label"] == "real"]
        card = replace(bundle.card, accuracy=accuracy, real_video_scores=real_video_scores(reals))
        card.write(bundle.path)


if __name__ == "__main__":
    main()
