"""Peaks: on videos with a planted forgery, and in simulation."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

from benchmarks.ranking_bias import shares_at_the_top
from facesift import read_results
from facesift.analysis.coverage import Coverage
from facesift.analysis.scores import peaks
from tests.support.clips import write_clip
from tests.support.outputs import screen_into
from tests.support.planted import plant, write_planted_bundle
from tests.support.portraits import scene


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return write_planted_bundle(tmp_path_factory.mktemp("models") / "planted")


@pytest.mark.parametrize(("settings", "step_s"), [({}, 3), ({"every": 2}, 2)])
def test_five_forged_seconds_in_two_minutes(settings, step_s, planted, tmp_path):
    real = scene(192, 128, ("astronaut", 0, 0, 128))
    forged = plant(real, 64, 42, 6)
    images = (np.roll(forged if 70 <= n / 4 < 75 else real, n // 8, axis=1) for n in range(480))
    screen_into(
        tmp_path / "out", [write_clip(tmp_path / "a.mp4", images, rate=4)], planted, **settings
    )
    (row,) = read_results(tmp_path / "out").to_pylist()
    assert row["peak_start_s"] == pytest.approx(70, abs=step_s / 2 + 0.25)
    assert row["peak_end_s"] == pytest.approx(75, abs=step_s / 2 + 0.25)
    assert row["score"] < 0.15 < 0.8 < row["peak_score"]
    assert (row["tracks"], row["covered_s"]) == (1, pytest.approx(120))
    assert row["longest_gap_s"] == pytest.approx(step_s, abs=0.25)
    assert row["face_px"] == pytest.approx(55, abs=10)


@pytest.mark.parametrize("side", [0, 1])
def test_the_forged_one_of_two_people_ranks_first(side, planted, tmp_path):
    pair = scene(320, 160, ("astronaut", 0, 0, 160), ("hopper", 160, 0, 160))
    images = [plant(pair, 80 + 160 * side, 52, 7)] * 4 + [scene(320, 160)] * 4
    (result,) = screen_into(
        tmp_path / "out", [write_clip(tmp_path / "a.mp4", images, rate=1)], planted
    )
    sides = [int(face.box[0] > 160) for face in result.faces if face.track == result.peak_track]
    assert (sides, result.tracks, result.peak_faces) == ([side] * 4, 2, 4)
    assert result.covered_s == pytest.approx(3.5)


@pytest.mark.parametrize("model", [{}, {"level": -5, "spread": 3}])
def test_length_and_crowds_raise_neither_ranking_but_a_short_forgery_raises_the_peak(model):
    shares = shares_at_the_top(100, **model)
    _, mean, peak = shares.pop("5 of 600 frames forged")
    assert mean < 0.2 < 0.9 < peak
    assert max(max(mean, peak) for _, mean, peak in shares.values()) < 0.12
    highest_face, _, _ = shares["real, 300 frames, 8 people"]
    assert highest_face > 0.3


@given(st.lists(st.tuples(st.integers(0, 2), st.floats(0.001, 0.999)), min_size=1, max_size=10))
def test_the_peak_is_the_manuals_formula(faces):
    tracks, scores = map(np.array, zip(*faces, strict=True))
    low, high = np.percentile(logit(scores), [10, 40])
    spread = min(2, max(0.4, high - low)) ** (len(faces) / (len(faces) + 48))
    stretches = [
        scores[tracks == track][start:stop]
        for track in set(tracks)
        for stop in range((tracks == track).sum() + 1)
        for start in range(stop)
    ]
    best = max(
        logit(each.mean())
        - spread * math.sqrt((1 + 1 / len(each)) * math.log(len(faces) / len(each)))
        for each in stretches
    )
    assert peaks(tracks, scores)[0].score == pytest.approx(max(expit(best), scores.mean()))


@pytest.mark.parametrize("score", [0.0, 1.0])
def test_a_sure_model_has_a_finite_peak(score):
    (peak,) = peaks(np.zeros(5000, int), np.full(5000, score, np.float32))
    assert peak.score == pytest.approx(score, abs=1e-6)


def test_a_frame_does_not_cover_the_hole_beside_it():
    coverage = Coverage(times_s := [0.5, 1.5, 2.5, 60.5, 61.5], 62)
    assert (coverage.seconds(times_s), coverage.longest_gap_s()) == (6, 58)
    assert coverage.longest_gap_s(passed_over_s=[2.5]) == 59
    assert coverage.span(np.array([1.5, 2.5])) == (1, 3.5)
    assert Coverage([4.0], 10).span(np.array([4.0])) == (0, 10)
