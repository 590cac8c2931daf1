"""One video in, one result out, with a model whose score is the face's brightness."""

import numpy as np
import pytest

from facesift.analysis.scores import video_score
from facesift.core.errors import FacesiftError
from facesift.core.records import Task, Video
from facesift.core.settings import Settings
from facesift.inference.bundle import check_fit_to_screen, load_bundle
from facesift.inference.in_process import InProcessScorer, LocalModel
from facesift.jobs.handler import TaskHandler
from facesift.storage.store import version_of
from tests.support.bundles import write_bundle
from tests.support.clips import cut_short, write_clip
from tests.support.portraits import crowd, scene


@pytest.fixture
def screen(brightness):
    def screen_one(path, **settings):
        bundle = load_bundle(brightness)
        task = Task(Video(str(path), version_of(path)), (bundle.card.sha256,))
        return TaskHandler([LocalModel(bundle)], Settings(**settings))(task)[bundle.card.sha256]

    return screen_one


def test_the_score_is_that_of_the_faces_in_the_table(screen, tmp_path):
    pair = scene(640, 320, ("astronaut", 20, 20, 280), ("hopper", 340, 20, 280))
    alone = scene(640, 320, ("hopper", 340, 20, 280))
    result = screen(write_clip(tmp_path / "a.mp4", [pair, pair, scene(640, 320), alone]))
    assert (result.status, result.frames_sampled, result.frames_scored) == ("scored", 4, 3)
    assert (result.partial, result.detail, result.width, result.height) == (False, None, 640, 320)
    left = [face for face in result.faces if face.box[2] < 320]
    right = [face for face in result.faces if face.box[0] > 320]
    assert [face.time_s for face in right] == pytest.approx([0, 0.04, 0.12])
    assert len({face.track for face in left} | {face.track for face in right}) == 2
    assert left[0].score > right[0].score + 0.1
    times, tracks, _, scores, *_ = map(np.array, zip(*result.faces, strict=True))
    assert result.score == pytest.approx(video_score(times, tracks, scores))


@pytest.mark.parametrize(
    ("people", "light", "scored", "remark"),
    [
        ([("astronaut", 0, 0, 110)], 1, 1, "small"),
        ([("astronaut", 0, 0, 110), ("hopper", 300, 0, 300)], 1, 2, "small"),
        ([("astronaut", 300, 0, 300)], 0.15, 1, "low_detail"),
        ([("astronaut", 0, 0, 56)], 1, 0, "too small to score"),
        ([("astronaut", 0, 0, 56), ("hopper", 300, 0, 300)], 1, 1, "too small to score"),
    ],
)
def test_a_small_or_poor_face_does_not_read_as_clean(
    people, light, scored, remark, screen, tmp_path
):
    image = (scene(640, 320, *people) * light).astype(np.uint8)
    result = screen(write_clip(tmp_path / "a.mp4", [image]))
    assert (result.faces_scored, result.faces_unclear) == (scored, 1)
    assert remark in (result.detail or result.doubt)


def test_no_face_is_no_score(screen, tmp_path):
    result = screen(write_clip(tmp_path / "a.mp4", [scene(320, 240)] * 3))
    assert (result.status, result.score, result.frames_sampled) == ("no_face", None, 3)


def test_a_video_cut_short_is_scored_and_partial(screen, tmp_path):
    result = screen(cut_short(write_clip(tmp_path / "a.mkv")), frames=4)
    assert (result.status, result.partial, result.frames_scored) == ("scored", True, 4)
    assert "cut short" in result.detail


def test_an_unreadable_file_has_a_cause_and_no_score(screen, tmp_path):
    (tmp_path / "a.mp4").touch()
    result = screen(tmp_path / "a.mp4")
    assert (result.status, result.score) == ("unreadable", None)
    assert "empty" in result.detail


def test_a_crowd_keeps_its_32_largest_faces_and_says_so(screen, tmp_path):
    result = screen(
        write_clip(tmp_path / "a.mp4", [crowd(8, 5, [104] * 8 + [160] * 32)]), min_face=32
    )
    assert (len(result.faces), result.faces_dropped) == (32, 8)
    assert all(face.box[1] > 160 for face in result.faces)
    assert "32 largest" in result.detail


def test_boxes_stay_in_one_frame_of_reference_when_the_resolution_changes(screen, tmp_path):
    image = scene(640, 480, ("astronaut", 200, 60, 400))
    parts = [
        write_clip(tmp_path / "a.ts", [image] * 9, size=(s * 4, s * 3)).read_bytes()
        for s in (160, 80)
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    first, last = screen(tmp_path / "a.ts", frames=2).faces
    assert first.track == last.track
    assert last.box == pytest.approx(first.box, abs=12)


def test_the_quick_search_follows_the_frame():
    assert Settings().min_face_in(640, 480) == 32
    assert Settings().min_face_in(1080, 1920) == 60
    assert Settings(min_face=20).min_face_in(1080, 1920) == 20


def test_the_scorer_scores_each_crop(brightness):
    scorer = InProcessScorer(load_bundle(brightness))
    crops = np.stack([np.full((384, 384, 3), value, np.uint8) for value in (0, 51)])
    assert scorer.score(crops) == pytest.approx([0, 0.2], abs=1e-3)
    assert scorer.heatmaps(crops) is None


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"sha256": "0" * 64}, "does not match the hash"),
        ({"trained_on": []}, "never trained"),
        ({"crop": {"kind": "still"}}, "--allow-other-crop"),
        ({"format_version": 99}, "newer facesift"),
        ({"format_version": "one"}, "not a valid model card"),
        ({"input_name": "images"}, "does not run"),
        ({"divisor": 0.0}, "finite score"),
    ],
)
def test_a_bad_bundle_is_refused(fault, message, tmp_path):
    def use(folder):
        bundle = load_bundle(folder)
        check_fit_to_screen(bundle.card, allow_other_crop=False)
        InProcessScorer(bundle)

    with pytest.raises(FacesiftError, match=message):
        use(write_bundle(tmp_path / "bad", **fault))
