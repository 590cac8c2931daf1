"""The videos that a run learnt from or was chosen on, for its card."""

import logging
from collections.abc import Iterator
from pathlib import Path

import pyarrow.compute as pc

from facesift.evaluation.trained_videos import digest_of, for_card
from facesift.inference.bundle import CARD_FILE
from facesift_train.train import runs
from facesift_train.data.crops import layout
from facesift_train.data.samples import Kind

log = logging.getLogger(__name__)


def seen_videos(plan: runs.Plan) -> dict[str, str]:
    """A field of `Card.training`."""
    # By group, because the crops may have been prepared again with other splits since.
    groups = {source.partition("/")[2] for source in plan.trained_sources + plan.validated_sources}
    return for_card(each for folder in _data_of(plan) for each in _digests(folder, groups))


def _data_of(plan: runs.Plan) -> Iterator[Path]:
    """With that of the runs that it started from."""
    visited = set()
    yield from plan.data
    while (run := plan.started_from) and run not in visited:
        if (run / CARD_FILE).is_file() or not _is_there(run / runs.PLAN):
            return
        visited.add(run)
        plan = runs.read_plan(run)
        yield from plan.data


def _digests(folder: Path, groups: set[str]) -> Iterator[str]:
    if _is_there(folder / layout.SAMPLES):
        samples = layout.read_table(folder / layout.SAMPLES)
        videos = samples.filter(pc.field("kind") == Kind.VIDEO.value).to_pylist()
        keys = {video["key"] for video in videos if video["group"] in groups}
        for row in layout.read_index(folder).select(["key", "version"]).to_pylist():
            if row["key"] in keys:
                yield digest_of(row["key"], row["version"])


def _is_there(path: Path) -> bool:
    if not path.is_file():
        log.warning("%s has gone, so `calibrate` cannot tell its videos from new ones", path.parent)
    return path.is_file()
