"""Outputs as released versions wrote them."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from facesift import read_faces, read_results
from facesift.core.records import Video
from facesift.results import schema
from facesift.results.checksums import has_checksum
from facesift.results.compaction import compact
from facesift.results.done import DoneVideos
from facesift.storage.store import open_store

STORED = {version: Path(__file__).with_name(f"format-{version}") for version in (1, 2, 3)}


@pytest.fixture(params=STORED)
def old(request, tmp_path):
    return Path(shutil.copytree(STORED[request.param], tmp_path / "old"))


def test_it_opens_whole_and_compaction_gives_it_checksums(old):
    order = [(name, "ascending") for name in ("uri", "score")]
    readers = {schema.VIDEOS_FOLDER: read_results, schema.FACES_FOLDER: read_faces}
    stored = {table: pq.read_table(old / table).sort_by(order) for table in readers}
    digests = {"uri_digest", "content_digest"}  # they are stored, but are no part of a row
    stored = {name: t.drop_columns([*digests & {*t.column_names}]) for name, t in stored.items()}
    for _ in range(2):
        for table, read in readers.items():
            assert read(old).select(stored[table].column_names).sort_by(order).equals(stored[table])
        compact(open_store(old))
    assert all(has_checksum(path.name) for path in old.glob("*/*.parquet"))


def test_it_resumes(old):
    for row in read_results(old).to_pylist():
        done = DoneVideos(open_store(old), [row["model_hash"]], row["settings_id"])
        video = Video(row["uri"], row["version"])
        is_done = done.find(video, row["model_hash"]).settles(video, row["timeout_s"])
        assert is_done == (row["status"] != "unavailable")


def test_its_failures_get_their_causes():
    causes = {Path(row["uri"]).name: row["cause"] for row in read_results(STORED[2]).to_pylist()}
    assert causes == {
        "real.mp4": None,
        "no-face.mp4": None,
        "sound-only.mp4": "undecodable",
        "gone.mp4": "gone",
    }
