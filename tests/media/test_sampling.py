"""Which frames are taken: by interval, and by stored time."""

import struct

import numpy as np
import pytest

from facesift.core.errors import FacesiftError, TooLargeError
from facesift.core.settings import Settings
from facesift.faces.crop import crop_face
from facesift.faces.extraction import FaceExtractor
from facesift.media.reader import open_video
from tests.support.clips import LENGTH, RATE, pictures, read_index, write_clip


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clips") / "a.mp4")


def indices(frames):
    return [read_index(frame.image) for frame in frames]


@pytest.mark.parametrize(
    ("seconds", "wanted"),
    [(0.5, [6, 18, 31, 43]), (1.5, [18]), (60, [25]), (0.01, list(range(LENGTH)))],
)
def test_a_frame_every_so_often(seconds, wanted, clip):
    with open_video(clip) as video:
        assert indices(video.frames_every(seconds)) == wanted


def test_a_day_may_be_sampled_every_second_and_a_refusal_names_the_remedy(tmp_path):
    ticks = [0, 43_000, 86_000, 86_001, 86_002, 86_003]
    path = write_clip(tmp_path / "a.mkv", pictures(6), rate=1, ticks=ticks)
    with open_video(path) as video:
        assert indices(video.frames_every(1)) == list(range(6))
        with pytest.raises(TooLargeError, match=r"limit is 100,000; use --every 0\.87 or more"):
            video.frames_every(0.5)


@pytest.mark.parametrize("every", [0, -1, 0.001, float("nan"), float("inf")])
def test_an_impossible_interval_is_refused(every):
    with pytest.raises(FacesiftError, match="--every must be"):
        Settings(every=every)


def test_settings_that_take_the_same_frames_have_one_id():
    assert Settings(every=2, frames=8).id == Settings(every=2.0).id
    assert len({Settings().id, Settings(frames=8).id, Settings(every=2).id}) == 3


def test_each_time_gives_the_frame_on_screen(clip):
    with open_video(clip) as video:
        frames = video.frames_near([-1, 0.039, 0.04, 0.05, 1.16, 99])
        assert indices(frames) == [0, 0, 1, 1, 29, 49]
        assert list(video.frames_near([])) == []


def test_a_face_can_be_cropped_again_from_its_time_and_points(clip):
    with open_video(clip) as video:
        found = list(FaceExtractor(Settings(every=0.7)).extract(video))
    with open_video(clip) as video:
        frames = list(video.frames_near(each.time_s for each in found))
    assert indices(frames) == [8, 26, 43]
    for seen, frame in zip(found, frames, strict=True):
        np.testing.assert_array_equal(seen.crops, [crop_face(frame.image, *seen.points)])


@pytest.mark.parametrize("reordered", ["0", "2"])
@pytest.mark.parametrize("stalled", [0, 20, 48])
def test_a_picture_that_lasts_very_long_takes_one_sample(stalled, reordered, tmp_path):
    ticks = [index + 1000 * RATE * (index > stalled) for index in range(LENGTH)]
    with open_video(
        write_clip(tmp_path / "a.mp4", ticks=ticks, options={"bf": reordered})
    ) as video:
        taken = indices(video.frames(8))
    assert (len(set(taken)), stalled in taken) == (8, True)
    assert np.diff([0, *taken, LENGTH]).max() <= 8


@pytest.mark.parametrize("reordered", ["0", "2"])
def test_an_edit_list_that_ends_within_the_first_picture_hides_nothing(reordered, tmp_path):
    ticks = [0, *range(2, LENGTH + 1)]  # so that the first has an entry of its own in the table
    path = write_clip(tmp_path / "a.mp4", ticks=ticks, options={"bf": reordered})
    data = bytearray(path.read_bytes())
    struct.pack_into(">I", data, data.rindex(b"stts") + 16, 1000 * 12_800)
    path.write_bytes(data)
    with open_video(path) as video:
        assert indices(video.frames(99)) == list(range(LENGTH))
