"""Batch and watch against seeded schedules of faults. FAULT_SCHEDULES=1000 runs more of them."""

import os
from collections import Counter
from contextlib import suppress

import pytest

import facesift
from facesift.core.records import Cause
from facesift.inference.bundle import load_bundle
from facesift.results import schema
from facesift.results.parts import read_table
from facesift.results.queries import faces_of
from facesift.sources.events import announced_uploads
from tests.support.bundles import write_bundle
from tests.support.fault_schedules import SORTS, Drained, Killed, Output, World
from tests.support.outputs import current_rows

SEEDS = range(int(os.environ.get("FAULT_SCHEDULES", 60)) // 2)
FAULTY_RUNS = 4


@pytest.fixture(scope="module")
def models(brightness, tmp_path_factory):
    return [brightness, write_bundle(tmp_path_factory.mktemp("models") / "half", divisor=510.0)]


@pytest.fixture(params=SEEDS)
def world(request, models, monkeypatch):
    world = World(request.param, [load_bundle(each).card.sha256 for each in models])
    world.stand_in(monkeypatch)
    return world


def is_final(row):
    return row["cause"] is None or Cause(row["cause"]).is_final


def settled(world):
    """The videos that are done. No row, current or not, may be wrong or repeated."""
    output = Output(world)
    parts = read_table(output, schema.VIDEOS_FOLDER, schema.VIDEOS)
    verdicts = [row for part in parts for row in part.to_pylist() if is_final(row)]
    for row in verdicts:
        right = SORTS[world.sorts[row["uri"], row["version"]]]
        right = right[world.models.index(row["model_hash"])]
        # With the other model's row already stored, it is not known to be one model's alone.
        assert row["status"] == (right.status if right else "scored"), row
    keys = [(row["uri"], row["version"], row["model_hash"]) for row in verdicts]
    assert len(keys) == len(set(keys))
    current = current_rows(output)
    assert faces_of(output, current).num_rows == sum(current["faces_scored"].to_pylist())
    done = Counter(
        row["uri"]
        for row in current.to_pylist()
        if is_final(row) and row["version"] == world.versions[row["uri"]]
    )
    return {uri for uri, rows in done.items() if rows == len(world.models)}


def test_a_batch_loses_repeats_and_wrongly_blames_nothing(world, models, tmp_path):
    (tmp_path / "list.txt").write_text("\n".join(world.versions))
    options = {"list_file": tmp_path / "list.txt", "model": models, "workers": 2}
    for _ in range(FAULTY_RUNS):
        world.begin_run(world.rng.uniform(0.05, 0.4))
        with suppress(facesift.FacesiftError, Killed):
            facesift.screen([], "out", **options)
        settled(world)
    world.begin_run(0)
    assert facesift.screen([], "out", **options).complete
    assert settled(world) == world.versions.keys()
    assert facesift.screen([], "out", **options).screened == 0


def test_a_watcher_deletes_no_message_whose_video_is_not_done(world, models):
    for _ in range(FAULTY_RUNS):
        world.begin_run(world.rng.uniform(0.05, 0.4))
        with suppress(facesift.FacesiftError, Killed, Drained):
            facesift.watch("queue", "out", model=models, workers=2)
        left = world.waiting + world.dead_letters
        announced = {each.uris[0] for message in left for each in announced_uploads(message.body)}
        assert settled(world) | announced == world.versions.keys()
    world.begin_run(0)
    world.waiting, world.dead_letters = left, []  # a redrive
    world.receives.clear()
    with pytest.raises(Drained):
        facesift.watch("queue", "out", model=models, workers=2)
    assert (settled(world), world.dead_letters) == (world.versions.keys(), [])
