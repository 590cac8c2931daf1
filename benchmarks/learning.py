"""`learn` on half of each dataset's groups, measured on the other half.

    python benchmarks/learning.py DEST LABELS.csv

DEST holds the default model's results. LABELS.csv has the columns path (from the file's folder),
label, group and dataset. The last row learns from half of the groups of all datasets at once.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from facesift.evaluation.labels import read_labels
from facesift.evaluation.learning.fitting import score_with
from facesift.evaluation.learning.heads import HeadLayers
from facesift.evaluation.learning.learn import gather, learn_head, read_examples
from facesift.evaluation.learning.measuring import Counts
from facesift.results.queries import open_results

SPLITS, SHUFFLES = 20, 5
SMALLEST_DATASET = 30


def halves(is_fake, groups, datasets, rng):
    """Each half has both classes of every dataset."""
    while True:
        first = np.zeros_like(is_fake)
        for dataset in np.unique(datasets):
            own = rng.permutation(np.unique(groups[datasets == dataset]))
            first |= np.isin(groups, own[: len(own) // 2])
        if len(set(zip(datasets, is_fake, first, strict=True))) == 4 * len(set(datasets)):
            return first


def one_split(videos, is_fake, groups, datasets, prior, rng):
    first = halves(is_fake, groups, datasets, rng)

    def auc(head):
        """The mean within datasets, so that telling them apart earns nothing."""
        scores = np.array([score_with(head, video) for video in videos[~first]])
        parts = [datasets[~first] == each for each in np.unique(datasets)]
        return np.mean([roc_auc_score(is_fake[~first][part], scores[part]) for part in parts])

    def learn(labels):
        """The AUC afterwards, and whether a model was written and its gain called shown."""
        if not Counts.of(labels, groups[first]).are_enough:
            return before, False, False
        head, measured = learn_head(videos[first], labels, groups[first], prior)
        return auc(head), measured.share_kept > 0, measured.is_shown

    before = auc(prior.head)
    after, written, shown = learn(is_fake[first])
    shuffled = np.mean([learn(rng.permutation(is_fake[first])) for _ in range(SHUFFLES)], axis=0)
    return {"before": before, "after": after, "written": written, "shown": shown} | {
        "shuffled: cost": before - shuffled[0],
        "shuffled: written": shuffled[1],
        "shuffled: shown": shuffled[2],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dest")
    parser.add_argument("labels", type=Path)
    options = parser.parse_args()
    store, beside = open_results(options.dest), options.labels.parent
    lesson = gather(store, read_labels(options.labels), beside=beside)
    rows = lesson.run.rows.take(lesson.matched.places)
    with options.labels.open() as file:
        dataset_of = {
            str((beside / r["path"]).resolve()): r["dataset"] for r in csv.DictReader(file)
        }
    datasets = np.array([dataset_of[uri] for uri in rows["uri"].to_pylist()])
    videos, prior = read_examples(lesson, HeadLayers(lesson.base).head)
    columns = np.array(videos), lesson.matched.is_fake, lesson.matched.groups, datasets
    names = sorted(name for name, count in Counter(datasets).items() if count >= SMALLEST_DATASET)
    errors = Counter()
    for chosen in [*([name] for name in names), names]:
        rng, own = np.random.default_rng(0), np.isin(datasets, chosen)
        splits = [one_split(*(each[own] for each in columns), prior, rng) for _ in range(SPLITS)]
        means = {key: np.mean([split[key] for split in splits]) for key in splits[0]}
        print(" + ".join(chosen), *(f"{key} {mean:.3f}" for key, mean in means.items()), sep=" | ")
        if len(chosen) == 1:
            errors.update({key: 1 - means[key] for key in ("before", "after")})
    print(f"Error removed, one dataset at a time: {1 - errors['after'] / errors['before']:.1%}")


if __name__ == "__main__":
    main()
