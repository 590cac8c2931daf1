"""A sampled frame's burst is the pictures that follow it, and taking it disturbs nothing."""

from itertools import islice

import numpy as np
import pytest

from facesift.media.reader import UNCOUNTED, open_video
from tests.support.clips import picture, pictures, read_index, write_clip

KINDS = {
    "B-frames.mp4": {"options": {"x264-params": "bframes=3:b-adapt=0:keyint=40"}},
    "no B-frames.mkv": {"options": {"bf": "0"}},
    "open GOP.ts": {"options": {"x264-params": "open-gop=1:keyint=12:bframes=3:b-adapt=0"}},
    "interlaced.ts": {"options": {"x264-params": "interlaced=1"}},
    "HEVC.mp4": {"codec": "libx265"},
    "no times.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
}


def bursts_of(frames):
    return {read_index(f.image): [*map(read_index, islice(f.burst(), 8))] for f in frames}


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("count", [4, 32])
def test_bursts_are_consecutive_and_leave_the_sampled_frames_as_they_were(name, count, tmp_path):
    clip = write_clip(tmp_path / name, pictures(100), **KINDS[name])
    with open_video(clip) as video:
        plain = [frame.image for frame in video.frames(count)]
    with open_video(clip) as video:
        taken = [(frame.image, bursts_of([frame])) for frame in video.frames(count)]
        assert video.damage is None
    assert np.array_equal([image for image, _ in taken], plain)
    whole = {at: burst for _, each in taken for at, burst in each.items() if len(burst) == 8}
    assert len(whole) >= 4
    for at, burst in whole.items():
        assert at <= burst[0] <= at + 4
        assert burst == list(range(burst[0], burst[0] + 8))


@pytest.mark.parametrize(("rate", "step"), [(12, 1), (30, 1), (50, 2), (60, 2), (120, 4)])
def test_fast_video_is_thinned(rate, step, tmp_path):
    with open_video(write_clip(tmp_path / "a.mp4", pictures(100), rate=rate)) as video:
        (burst,) = bursts_of(video.frames(1)).values()
    assert np.diff(burst).tolist() == [step] * 7


def test_a_pause_or_a_low_rate_ends_a_burst(tmp_path):
    ticks = [*range(24), *range(30, 56)]
    with open_video(write_clip(tmp_path / "a.mkv", ticks=ticks, options={"bf": "0"})) as video:
        assert bursts_of(video.frames_near([0.8])) == {20: [20, 21, 22, 23]}
    with open_video(write_clip(tmp_path / "b.mkv", rate=5, options={"bf": "0"})) as video:
        assert bursts_of(video.frames_near([2])) == {10: [10]}


def test_a_long_video_gives_bursts_through_its_index(tmp_path):
    images = (picture(number % 1000)[::2, ::2] for number in range(1600))
    with open_video(write_clip(tmp_path / "a.mp4", images, options={"g": "25"})) as video:
        for frame in video.frames(4):
            ((at, burst),) = bursts_of([frame]).items()
            assert frame.index == UNCOUNTED
            assert at <= burst[0] <= at + 4
            assert burst == list(range(burst[0], burst[0] + 8))


@pytest.mark.parametrize("name", KINDS)
def test_damage_ends_a_burst_and_costs_no_sampled_frame(name, tmp_path):
    clip, rng = write_clip(tmp_path / name, pictures(100), **KINDS[name]), np.random.default_rng(0)
    whole = clip.read_bytes()
    for at in rng.integers(len(whole) // 4, len(whole) * 3 // 4, 5):
        clip.write_bytes(whole[:at] + rng.bytes(200) + whole[at + 200 :])
        with open_video(clip) as video:
            plain = [frame.index for frame in video.frames(8)]
        with open_video(clip) as video:
            taken = {frame.index: len([*islice(frame.burst(), 8)]) for frame in video.frames(8)}
        # Decoding on through an open GOP can find a nearer stand-in for a damaged frame.
        assert all(0 <= usual - found <= 2 for found, usual in zip(taken, plain, strict=True))
        assert 8 in taken.values()
