"""Bursts of a face, their maps, and what the default model makes of them."""

import json
from itertools import chain

import numpy as np
import pytest
from scipy.special import logit

from facesift import Detector, read_faces, read_results
from facesift.core.records import Frame
from facesift.evaluation.learning.heads import HeadLayers
from facesift.evidence.motion.bursts import cut_bursts
from facesift.evidence.motion.maps import CHANGE, motion_maps
from facesift.faces.finder import FaceFinder
from facesift.inference.bundle import DEFAULT_MODEL, load_bundle
from facesift.inference.inputs import FACES, MOTION
from facesift.inference.triton_server import triton as client_library
from tests.support.clips import write_clip
from tests.support.commands import run
from tests.support.contract import IN_EIGHT_BITS, face_crops
from tests.support.motion import EXACTLY, swaying
from tests.support.portraits import scene


def burst_of(images):
    images = list(images)
    points = FaceFinder().find(images[0], 32)[0].points
    return cut_bursts(Frame(0, images[0], 0, lambda: images), {0: points}).get(0)


def test_repeated_frames_are_left_out_even_if_a_codec_has_altered_them():
    images, rng = list(swaying(12)), np.random.default_rng(0)
    altered = [image | (rng.random(image.shape) < 0.1) for image in images]
    assert np.array_equal(burst_of(chain(*zip(images, altered, strict=True))), burst_of(images))
    assert burst_of([images[0]] * 20) is None


@pytest.mark.parametrize(("frames", "kept"), [(6, 6), (3, 0)])
@pytest.mark.parametrize("then", ["another person", "the same shot, lit anew", "an empty room"])
def test_a_burst_ends_at_a_cut_or_when_the_face_leaves(then, frames, kept):
    images = list(swaying(12))
    after = {
        "another person": swaying(8, name="hopper"),
        "the same shot, lit anew": [image // 2 for image in images[frames:]],
        "an empty room": [scene(256, 256)] * 8,
    }[then]
    assert len(burst_of([*images[:frames], *after]) or []) == kept


def test_the_maps_show_flicker_where_it_is_and_not_movement():
    steady, flickering = (motion_maps(burst_of(swaying(8, flicker=f))) for f in (0, 0.02))
    assert (steady.shape, steady.dtype) == (MOTION.shape, MOTION.type)
    gain = (flickering - steady)[CHANGE][-1]
    assert gain[14:22, 12:20].mean() > 1 + abs(gain[:4].mean())


def test_a_change_of_exposure_is_not_taken_for_flicker():
    images, gains = list(swaying(8)), np.random.default_rng(0).uniform(0.985, 1, 8)
    exposed = [np.rint(a * b).astype(np.uint8) for a, b in zip(images, gains, strict=True)]
    flickering = swaying(8, flicker=np.diff(gains).std())
    steady, whole, face = (
        motion_maps(burst_of(each))[CHANGE][-1, 14:22, 12:20].mean()
        for each in (images, exposed, flickering)
    )
    assert whole - steady < (face - steady) / 2
    assert burst_of((image * 0.98**n).astype(np.uint8) for n, image in enumerate(images)) is None


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("moving")
    write_clip(folder / "steady.mp4", swaying(50), **EXACTLY)
    write_clip(folder / "flickering.mp4", swaying(50, flicker=0.02), **EXACTLY)
    write_clip(folder / "slides.mp4", swaying(8), rate=2)
    pairs = zip(swaying(50, flicker=0.02), swaying(50, name="hopper"), strict=True)
    write_clip(folder / "pair.mp4", map(np.hstack, pairs), **EXACTLY)
    return folder


@pytest.fixture(scope="module")
def screened(clips, tmp_path_factory):
    output = tmp_path_factory.mktemp("screened")
    assert run("screen", clips, "--output", output, "--workers", 1).returncode == 0
    return output, {row["uri"].split("/")[-1]: row for row in read_results(output).to_pylist()}


def test_flicker_raises_the_score_and_each_kind_has_its_own(screened):
    steady, flickering = (screened[1][name] for name in ("steady.mp4", "flickering.mp4"))
    assert (steady["bursts"], flickering["bursts"]) == (2, 2)
    assert steady["motion_score"] < 0.5 < 0.7 < flickering["motion_score"]
    assert steady["score"] < steady["appearance_score"]
    assert flickering["score"] > flickering["appearance_score"]


def test_each_person_has_bursts_and_a_motion_score_of_their_own(screened):
    output, rows = screened
    faces = [face for face in read_faces(output).to_pylist() if face["uri"].endswith("pair.mp4")]
    left, right = ({f["motion_score"] for f in faces if (f["x1"] > 256) == it} for it in (0, 1))
    assert rows["pair.mp4"]["bursts"] == 4
    assert max(right) < 0.5 < min(left)


def test_with_no_burst_appearance_alone_decides_and_the_row_says_so(screened):
    row = screened[1]["slides.mp4"]
    assert (row["bursts"], row["motion_score"], row["score"]) == (0, None, row["appearance_score"])
    assert "appearance alone" in row["detail"]


def test_a_tracks_embedding_gives_its_combined_score(clips):
    head = HeadLayers(load_bundle(DEFAULT_MODEL)).head
    with Detector(workers=1) as detector:
        for name in ("flickering.mp4", "slides.mp4"):
            answer = detector.check(clips / name)
            (embedding,) = answer.embeddings.values()
            mean = logit([face.score for face in answer.faces]).mean()
            assert head.log_odds(embedding) == pytest.approx(mean, abs=1e-3)


def test_triton_gives_the_same_scores_and_still_takes_faces_alone(clips, screened, triton):
    triton.serve(DEFAULT_MODEL)
    words = "check", clips / "flickering.mp4", "--format", "json"
    expected = screened[1]["flickering.mp4"]
    for options, apart in (((), 1e-4), (("--triton", triton.address), IN_EIGHT_BITS)):
        (row,) = json.loads(run(*words, *options).stdout)
        for name in ("score", "appearance_score", "motion_score"):
            assert row[name] == pytest.approx(expected[name], abs=apart)
    faces = client_library.InferInput(FACES.name, [1, *FACES.shape], "UINT8")
    with triton.client() as client:
        answer = client.infer(DEFAULT_MODEL, [faces.set_data_from_numpy(face_crops(1))])
    assert 0 < answer.as_numpy("score").item() < 1


def test_the_report_has_a_heat_map_of_motion(screened, tmp_path):
    assert run("report", screened[0], "--output", tmp_path / "a.html").returncode == 0
    assert '"motionHeat":"data:image' in (tmp_path / "a.html").read_text().replace(": ", ":")
