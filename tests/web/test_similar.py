"""Other edits of the same footage, through the default model."""

import json

import cv2
import numpy as np
import pytest

import facesift as api
from facesift.core.errors import FacesiftError
from facesift.faces.hashes import hash_of
from facesift.results.catalog import Catalog
from facesift.results.footage import Footage
from facesift.results.queries import open_results
from tests.support.clips import write_clip
from tests.support.commands import wait_for
from tests.support.examples import frames_of
from tests.support.outputs import facesift, write_scores
from tests.support.portraits import scene
from tests.support.reviewers import Reviewer
from tests.support.server import Receiver, Served

REAL, FORGED = frames_of("real.mp4")[:24], frames_of("forged.mp4")[:24]
HEIGHT, WIDTH = REAL[0].shape[:2]


def smaller(image):
    return cv2.resize(image, None, fx=0.75, fy=0.75, interpolation=cv2.INTER_AREA)


def mirrored_in_bars(image):
    return np.pad(image[:, ::-1], [(40, 40), (0, 0), (0, 0)])


def name_of(row):
    return row["uri"].rpartition("/")[2].removesuffix(".mp4")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    (videos := (folder := tmp_path_factory.mktemp("similar")) / "videos").mkdir()
    for name, images in {
        "real": REAL,
        "real-trimmed": REAL[8:],
        "real-mirrored": map(mirrored_in_bars, REAL),
        "forged": FORGED,
        "stranger": [scene(WIDTH, HEIGHT, ("hopper", 20, 10, 220))] * 6,
        "empty": [scene(WIDTH, HEIGHT)] * 6,
    }.items():
        write_clip(videos / f"{name}.mp4", images)
    api.screen([videos], folder / "out", workers=1)
    return folder


def similar(folder, name):
    rows = json.loads(facesift("similar", folder / "out", name, "--format", "json"))
    return {name_of(row): (row["face"], row["mirrored"]) for row in rows}


def test_a_file_finds_its_edits_and_its_forgery_and_is_not_stored(folder, tmp_path):
    sought = write_clip(tmp_path / "sought.mp4", map(smaller, REAL), options={"crf": "26"})
    assert similar(folder, sought) == {
        "real": ("same", False),
        "real-trimmed": ("same", False),
        "real-mirrored": ("same", True),
        "forged": ("differs", False),
    }
    assert len(api.read_results(folder / "out")) == 6
    assert similar(folder, folder / "videos/stranger.mp4") == {}
    with pytest.raises(FacesiftError, match="no face to hash"):
        similar(folder, folder / "videos/empty.mp4")


def test_a_family_is_one_group_and_a_hash_is_small(folder):
    store = open_results(folder / "out")
    rows = Catalog(store, ["footage"]).query("FROM videos ORDER BY uri").to_pylist()
    families = dict(zip(map(name_of, rows), Footage(store).families(rows), strict=True))
    assert len({number for name, number in families.items() if name[0] in "rf"}) == 1
    assert len(set(families.values())) == 3
    assert max(len(row["footage"] or b"") for row in rows) <= 1000


def test_a_blank_face_has_no_hash_and_a_row_without_hashes_says_so(tmp_path):
    assert hash_of(np.random.default_rng(0).integers(6, size=(96, 96, 3), dtype=np.uint8)) is None
    write_scores(tmp_path / "out", {"/old.mp4": 0.5})
    with pytest.raises(FacesiftError, match="no hashes"):
        similar(tmp_path, "/old.mp4")


def test_the_queue_and_the_api(folder, tmp_path):
    secret = {"FACESIFT_WEBHOOK_SECRET": "whsec_" + "a" * 32}
    with (
        Receiver() as receiver,
        Served(folder, "sifter", "--notify", receiver.url, frames=None, **secret) as server,
    ):
        ana = Reviewer(server, "Ana")

        def reals():
            return [video for video in ana.queue() if name_of(video).startswith("real")]

        wait_for(lambda: len(reals()) == 1, 30)
        (head,) = reals()
        assert head["edits"] == 2
        assert name_of(ana.queue()[0]) == "forged"
        ana.label(head, "real")
        assert [video["label"] for video in reals()] == [None]  # the next stands for the rest

        ana.label(forged := ana.find("forged"), "fake")
        found = server.http.get(f"/v1/results/{head['id']}/similar").json()
        assert {name_of(row): row["label"] for row in found}["forged"] == "fake"
        assert all(video["matchesFake"] and not video["label"] for video in reals())

        upload = write_clip(tmp_path / "a.mp4", map(mirrored_in_bars, REAL[4:])).read_bytes()
        assert len(server.http.post("/v1/similar", content=upload).json()) == 4
        assert list((server.output / "uploads").iterdir()) == []
        row = server.http.post("/v1/check", content=upload).json()
        known = server.http.get(f"/v1/results/{forged['id']}").json()
        assert (row["verdict"], row["matches_fake"]) == ("no_sign", known["sha256"])
        (sent,) = [json.loads(body) for _, body in wait_for(lambda: receiver.taken, 30)]
        assert (sent["type"], sent["data"]["matches_fake"]) == ("video.matched", known["sha256"])

        server.http.delete(f"/v1/results/{forged['id']}").raise_for_status()
        assert server.http.get(f"/v1/results/{row['result_id']}").json()["matches_fake"] is None
        assert "forged" not in similar(folder, folder / "videos/real.mp4")
