"""Scoring a few faces of each person, and more in doubt."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facesift.analysis.analyze import analyze
from facesift.core.settings import Settings
from facesift.evidence.appearance import score_enough
from facesift.faces.extraction import FaceExtractor
from facesift.inference.bundle import load_bundle
from facesift.inference.in_process import LocalModel
from facesift.inference.scorer import open_scorers
from tests.support.clips import write_clip
from tests.support.planted import plant, write_planted_bundle
from tests.support.portraits import scene


def scored(truth, seconds=10, whole=True):
    """`truth` is [frames, people], with NaN for nobody. Returns which of them are scored."""
    frames, tracks = np.nonzero(~np.isnan(truth))
    asked = []

    def score(places):
        asked.extend(places.tolist())
        return truth[frames[places], tracks[places]]

    scores = score_enough((frames + 0.5) * seconds / len(truth), tracks, score, whole=whole)
    assert sorted(asked) == np.flatnonzero(~np.isnan(scores)).tolist()
    chosen = np.zeros(truth.shape, bool)
    chosen[frames[asked], tracks[asked]] = True
    return chosen


@pytest.mark.parametrize("level", [0.1, 0.9])
@pytest.mark.parametrize(
    ("frames", "seconds", "faces"),
    [(1, 0, 1), (8, 1, 8), (32, 10, 5), (320, 10, 53), (32, 120, 32)],
)
def test_how_many_faces_of_a_steady_person_are_scored(frames, seconds, faces, level):
    assert scored(np.full((frames, 3), level), seconds).sum(axis=0).tolist() == [faces] * 3


@pytest.mark.parametrize("people", [1, 3])
@pytest.mark.parametrize("start", range(27))
def test_two_forged_seconds_in_ten_get_that_person_scored_in_full(start, people):
    truth = np.full((32, people), 0.1)
    truth[start : start + 6, 0] = 0.8
    assert scored(truth).sum(axis=0).tolist() == [32, 5, 5][:people]


def test_one_odd_face_costs_two_more():
    truth = np.full((32, 1), 0.1)
    truth[np.flatnonzero(scored(truth))[2]] = 0.8
    assert scored(truth).sum() == 7


@given(st.integers(1, 70), st.floats(1, 200), st.integers(0, 99), st.booleans())
def test_nobody_goes_unscored_for_long(frames, seconds, seed, whole):
    rng = np.random.default_rng(seed)
    truth = np.full((frames, 3), np.nan)
    truth[:, 0] = 0.1
    for person in (1, 2):
        start = rng.integers(frames)
        truth[start : start + rng.integers(1, frames + 1), person] = 0.1
    for there, chosen in zip(~np.isnan(truth.T), scored(truth, seconds, whole).T, strict=True):
        assert chosen.any()
        steps = np.diff(np.flatnonzero(chosen[there]), prepend=-1, append=there.sum())
        assert steps.max() <= max(1, min(6, 2 * frames / seconds + 1e-9))


@pytest.fixture(scope="module")
def screen(tmp_path_factory, brightness):
    """Ten seconds, of which 4 to 6 are forged in a way that only one model sees."""
    folder = tmp_path_factory.mktemp("selection")
    real = scene(192, 160, ("astronaut", 0, 0, 160))
    images = [plant(real, 80, 52, 7) if 16 <= n < 24 else real for n in range(40)]
    clip = write_clip(folder / "a.mp4", images, rate=4)
    bundles = {"sees": write_planted_bundle(folder / "planted"), "blind": brightness}

    def screen_with(*models, **settings):
        scorers = {model: open_scorers(LocalModel(load_bundle(bundles[model]))) for model in models}
        with clip.open("rb") as file:
            return analyze(file, FaceExtractor(Settings(**settings)), scorers)

    return screen_with


def test_each_model_has_its_own_doubts(screen):
    both = screen("sees", "blind")
    sees, blind = both.values()
    assert [(row.faces_found, row.faces_scored) for row in (sees, blind)] == [(32, 32), (32, 5)]
    assert (sees.peak_start_s, sees.peak_end_s) == pytest.approx((4, 6), abs=0.35)
    assert (blind.peak_start_s, blind.peak_end_s, blind.covered_s) == pytest.approx((0, 10, 10))
    assert sees.longest_gap_s < 0.6 < 1.5 < blind.longest_gap_s <= 2
    assert blind.score == pytest.approx(np.mean([face.score for face in blind.faces]))
    assert blind.faces == screen("blind")["blind"].faces


def test_every_scores_every_frame(screen):
    assert screen("blind", every=0.25)["blind"].faces_scored == 40


def test_a_forgery_is_caught_when_faces_cannot_all_wait(screen, monkeypatch):
    monkeypatch.setattr("facesift.evidence.appearance._MOST_BYTES", 400_000)
    sees, blind = screen("sees", "blind").values()
    assert 5 < blind.faces_scored < 12
    assert 3.6 < sees.peak_start_s < sees.peak_end_s < 6.4
    assert sees.peak_score > 0.7
