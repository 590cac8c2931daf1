"""What a run's card takes from its origins: the videos that they have seen, and their limits."""

import logging
from collections.abc import Iterator
from pathlib import Path

import pyarrow.compute as pc

from facesift.evaluation.trained_videos import digests_in, digests_of, for_card
from facesift.inference.bundle import CARD_FILE, Card, parse_card
from facesift_train.data.crops import layout
from facesift_train.data.samples import Kind
from facesift_train.train import runs

log = logging.getLogger(__name__)


def seen_videos(plan: runs.Plan) -> dict[str, str]:
    """A field of `Card.training`, with the videos of the runs and bundle that it started from."""
    # By group, because the crops may have been prepared again with other splits since.
    groups = {source.partition("/")[2] for source in plan.trained_sources + plan.validated_sources}
    data, base = _origins(plan)
    return for_card(digests_in(base).union(*(_digests(folder, groups) for folder in data)))


def with_base_limits(limits: str, plan: runs.Plan) -> str:
    """Tuning is not known to cure any limit of the bundle that the run started from."""
    _, base = _origins(plan)
    inherited = base.limits.removeprefix(limits).strip() if base else ""
    return f"{limits} Of its base, {base.name}: {inherited}" if base and inherited else limits


def _origins(plan: runs.Plan) -> tuple[list[Path], Card | None]:
    data, visited, base = list(plan.data), set(), None
    while (origin := plan.started_from) and origin not in visited:
        visited.add(origin)
        if runs.is_run(origin):
            plan = runs.read_plan(origin)
            data += plan.data
        elif _is_there(card := origin / CARD_FILE):
            base = parse_card(card.read_bytes(), str(card))
    return data, base


def _digests(folder: Path, groups: set[str]) -> Iterator[str]:
    if _is_there(folder / layout.SAMPLES):
        samples = layout.read_table(folder / layout.SAMPLES)
        videos = samples.filter(pc.field("kind") == Kind.VIDEO.value).to_pylist()
        keys = {video["key"] for video in videos if video["group"] in groups}
        for row in layout.read_index(folder).select(["key", "version", "sha256"]).to_pylist():
            if row["key"] in keys:
                yield from digests_of(row["key"], row["version"], row["sha256"])


def _is_there(path: Path) -> bool:
    if not path.is_file():
        log.warning("%s has gone, so the card lacks its videos and any limits", path.parent)
    return path.is_file()
