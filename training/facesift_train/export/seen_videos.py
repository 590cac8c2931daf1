"""The videos that a run learnt from or was chosen on, for its card."""

import logging
from collections.abc import Iterator
from pathlib import Path

import pyarrow.compute as pc

from facesift.evaluation.trained_videos import digest_of, digests_in, for_card
from facesift.inference.bundle import CARD_FILE, parse_card
from facesift_train.data.crops import layout
from facesift_train.data.samples import Kind
from facesift_train.train import runs

log = logging.getLogger(__name__)


def seen_videos(plan: runs.Plan) -> dict[str, str]:
    """A field of `Card.training`, with the videos of the runs and bundle that it started from."""
    # By group, because the crops may have been prepared again with other splits since.
    groups = {source.partition("/")[2] for source in plan.trained_sources + plan.validated_sources}
    data, visited, inherited = list(plan.data), set(), set[str]()
    while (origin := plan.started_from) and origin not in visited:
        visited.add(origin)
        if runs.is_run(origin):
            plan = runs.read_plan(origin)
            data += plan.data
        elif _is_there(card := origin / CARD_FILE):
            inherited = digests_in(parse_card(card.read_bytes(), str(card)))
    return for_card(inherited.union(*(_digests(folder, groups) for folder in data)))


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
