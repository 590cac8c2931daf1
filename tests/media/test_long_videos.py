"""A long video is read only where it is sampled, and gives what a scan of all of it gives."""

import io
import re

import av
import numpy as np
import pytest

from facesift.core.errors import UnavailableError
from facesift.core.settings import Sampling
from facesift.media.reader import UNCOUNTED, open_video, read_video
from tests.support import clips
from tests.support.clips import LENGTH, RATE, cut_short, read_index, write_clip, zero_out

REPEATS = 150  # five minutes
LAYOUTS = {
    "index last.mp4": {},
    "index first.mp4": {"movflags": "faststart"},
    "cues last.mkv": {},
    "cues first.mkv": {"reserve_index_space": "65536"},
    "no cues.mkv": {"live": "1"},
}


class CountingFile(io.BytesIO):
    bytes_read = 0

    def read(self, count=-1):
        data = super().read(count)
        self.bytes_read += len(data)
        return data


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    folder = tmp_path_factory.mktemp("films")
    source = write_clip(folder / "source.mp4", options={"x264-params": "open-gop=1:b-adapt=0"})
    return {
        name: clips.repeat(source, folder / name, REPEATS, muxer=muxer).read_bytes()
        for name, muxer in LAYOUTS.items()
    }


def eight(video):
    return video.frames(8)


def read(data, take=eight):
    """Each frame's time and pixels, the length and the damage; and the share of bytes read."""
    file = CountingFile(data)
    with read_video(file) as video:
        frames = [(frame.time_s, hash(frame.image.tobytes())) for frame in take(video)]
        return (frames, video.duration_s, video.damage), file.bytes_read / len(data)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_few_frames_cost_a_small_part_of_an_indexed_file(layout, films):
    file = CountingFile(films[layout])
    with read_video(file) as video:
        frames = list(video.frames(8))
        assert (video.duration_s, video.damage) == (pytest.approx(300), None)
    wanted = [int((place + 0.5) * LENGTH * REPEATS / 8) for place in range(8)]
    assert [read_index(frame.image) for frame in frames] == [each % LENGTH for each in wanted]
    assert [frame.time_s for frame in frames] == pytest.approx(np.divide(wanted, RATE))
    assert file.bytes_read / len(films[layout]) < (1.3 if layout == "no cues.mkv" else 0.15)


@pytest.mark.parametrize("layout", ["index last.mp4", "cues last.mkv"])
@pytest.mark.parametrize(
    "take",
    [
        lambda video: video.frames(7, Sampling.KEYFRAMES),
        lambda video: video.frames_every(41),
        lambda video: video.frames_near([-1, *np.arange(2500, 2515) / RATE, 200, 200, 1e30]),
    ],
    ids=["keyframes", "every", "near"],
)
def test_the_index_and_a_scan_agree(layout, take, films, monkeypatch):
    indexed, share = read(films[layout], take)
    clips.use_index(monkeypatch, False)
    scanned, whole = read(films[layout], take)
    assert indexed == scanned
    assert share < 0.2 < 1 <= whole


@pytest.mark.parametrize("layout", ["index first.mp4", "cues first.mkv", "cues last.mkv"])
@pytest.mark.parametrize("share", [0.3, 0.97])
def test_a_long_file_that_is_cut_short_is_noticed(layout, share, films, tmp_path):
    (tmp_path / "a").write_bytes(films[layout])
    (frames, duration_s, damage), _ = read(cut_short(tmp_path / "a", share).read_bytes())
    assert "cut short" in damage
    assert (len(frames), duration_s) == (8, pytest.approx(300 * share, rel=0.03))


@pytest.mark.parametrize("layout", ["index first.mp4", "cues first.mkv"])
def test_the_loss_of_a_few_last_bytes_is_noticed(layout, films):
    (_, _, damage), _ = read(films[layout][:-9])
    assert "cut short" in damage


@pytest.mark.parametrize("layout", ["index last.mp4", "cues last.mkv"])
def test_a_scan_takes_over_at_damage(layout, films, tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(films[layout])
    data = zero_out(tmp_path / "a", 0.55, 0.58).read_bytes()
    (frames, _, damage), _ = read(data)
    clips.use_index(monkeypatch, False)
    assert damage
    assert len(frames) >= 7
    assert frames == read(data)[0][0]


def test_failing_storage_is_not_taken_for_a_bad_index(films):
    data = films["index last.mp4"]

    class FailingDisk(io.BytesIO):
        def read(self, count):
            if 0.5 < self.tell() / len(data) < 0.6:
                raise OSError("Input/output error")
            return super().read(count)

    with pytest.raises(UnavailableError), read_video(FailingDisk(data)) as video:
        list(video.frames(8))


def test_frames_are_counted_when_they_are_asked_for_by_index(films):
    with read_video(io.BytesIO(films["cues last.mkv"])) as video:
        (sampled,) = video.frames(1)
        (counted,) = video.frames_at(video.spread(1))
        assert (sampled.index, counted.index, len(video)) == (UNCOUNTED, 3750, 7500)
    assert sampled.time_s == counted.time_s


def test_a_keyframe_is_taken_only_where_it_is_new(tmp_path):
    path = write_clip(tmp_path / "a.mp4")
    with av.open(path) as container:
        keys = [place for place, frame in enumerate(container.decode()) if frame.key_frame]
    assert keys == [0, 12, 24, 36, 48]
    with open_video(path) as video:
        taken = [read_index(frame.image) for frame in video.frames(10, Sampling.KEYFRAMES)]
    assert taken == [2, 7, 12, 17, 22, 24, 32, 36, 42, 47]


@pytest.mark.parametrize("repeats", [1, 10])
def test_a_late_frame_gets_the_allowances_for_an_old_encoder(repeats, tmp_path):
    """Only the first packet names x264's release, and FFmpeg decodes 4:4:4 otherwise before 151.

    No such encoder is at hand, so a new stream claims to be old. Heeding that spoils its pictures.
    """
    options = {"g": "2", "preset": "medium"}
    source = write_clip(
        tmp_path / "a.mp4", clips.pictures(8), options=options, pixels="yuv444p", rate=1
    )
    new = clips.repeat(source, tmp_path / "b.mp4", repeats).read_bytes()
    first, *later = re.split(rb"x264 - core \d{3}", new)
    old = first + b"x264 - core 148" + b"xxxx - core 148".join(later)
    late_s = 8 * repeats - 2

    def late(data, *earlier_s):
        (frames, *_), _ = read(data, lambda video: video.frames_near([*earlier_s, late_s]))
        return dict(frames).get(late_s)

    assert late(new) == late(new, 0) is not None
    assert late(old) == late(old, 0) != late(new)
