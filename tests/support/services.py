"""Fixtures for the servers that several packages' tests share."""

import os

import pyarrow as pa
import pytest

import facesift
from facesift.results import schema
from facesift.results.parts import read_table
from facesift.storage.store import open_store
from tests.support.aws import Moto, Proxy, Seaweed
from tests.support.cluster import loopback_cluster


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """One for all, since it holds up writes in its first 15 s."""
    with Seaweed(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="module")
def moto():
    with Moto() as server:
        yield server


@pytest.fixture(scope="module")
def cluster():
    with loopback_cluster(head_cpus=2) as running:
        yield running


@pytest.fixture
def proxy(s3_server, monkeypatch):
    """All that facesift says to S3 goes through it."""
    with Proxy(s3_server) as running:
        monkeypatch.setenv("AWS_ENDPOINT_URL", running.url)
        yield running


@pytest.fixture
def bucket(s3_server, proxy):
    return s3_server.new_bucket(versioned=True)


@pytest.fixture
def quick_job(brightness, proxy):
    """The words and environment of a quick command."""

    def command(*words, **variables):
        quick = ["--model", brightness, "--frames", 2]
        return [*words[:1], *quick, *words[1:]], {"env": os.environ | variables}

    return command


def every_row(dest):
    """Current or not."""
    parts = read_table(open_store(dest), schema.VIDEOS_FOLDER, schema.VIDEOS)
    return pa.concat_tables([schema.VIDEOS.empty_table(), *parts]).to_pylist()


def assert_scored_once(dest, uris):
    """One row each, not even a superseded second, and exactly its own faces."""
    rows = every_row(dest)
    assert sorted((row["uri"], row["status"], row["partial"]) for row in rows) == [
        (uri, "scored", False) for uri in sorted(uris)
    ]
    faces = facesift.read_faces(dest)["result_id"].to_pylist()
    assert [faces.count(row["result_id"]) for row in rows] == [row["faces_scored"] for row in rows]
