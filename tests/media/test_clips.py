"""Clips for a browser, read back with PyAV alone."""

import io

import av
import numpy as np
import pytest

from facesift.media.clip import encode_clip
from facesift.media.reader import open_video, read_video
from facesift.media.sound import read_sound
from tests.support.clips import HEIGHT, WIDTH, pictures, read_index, write_clip


def clip_of(path, start_s, length_s):
    with open_video(path) as video:
        data = encode_clip(video, start_s, length_s)
    with av.open(io.BytesIO(data)) as clip:
        assert (clip.format.name, clip.streams[0].codec.name) == ("matroska,webm", "vp8")
        frames = [(f.time, f.to_ndarray(format="rgb24")) for f in clip.decode(video=0)]
        return frames, clip.duration / av.time_base


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.ts", "mpeg2video"), ("a.avi", "mpeg4")]
)
def test_a_clip_has_each_frame_of_its_stretch_at_its_time(name, codec, tmp_path):
    frames, length_s = clip_of(write_clip(tmp_path / name, codec=codec), 0.8, 0.6)
    assert sorted({read_index(image) for _, image in frames}) == list(range(20, 35))
    for time_s, image in frames:
        assert 0.8 + time_s == pytest.approx(read_index(image) / 25, abs=0.041)
    assert length_s == pytest.approx(0.6, abs=0.04)


def test_a_turned_video_is_upright(tmp_path):
    stored = (np.rot90(image, -1) for image in pictures(5))
    path = write_clip(tmp_path / "a.mp4", stored, prepare=lambda s: s.set_display_rotation(90))
    ((_, first), *_, (_, last)), _ = clip_of(path, 0, 0.2)
    assert (first.shape, read_index(first), read_index(last)) == ((HEIGHT, WIDTH, 3), 0, 4)


def test_a_large_slow_video_is_shrunk_and_keeps_its_length(tmp_path):
    images = [np.zeros((1083, 2001, 3), np.uint8)] * 2
    path = write_clip(tmp_path / "a.mkv", images, rate=1, pixels="yuv444p")
    frames, length_s = clip_of(path, 0, 2)
    assert (frames[0][1].shape, length_s) == ((520, 960, 3), pytest.approx(2, abs=0.04))


def test_a_clip_has_the_sound_of_its_own_stretch(tmp_path):
    with av.open(path := tmp_path / "beep.mkv", "w") as container:
        video = container.add_stream("mpeg4", 5, width=64, height=64)
        audio = container.add_stream("aac", 8000, layout="mono")
        wave = np.sin(np.arange(80_000) / 2) * (np.arange(80_000) // 8000 == 6)
        beep = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), "fltp", "mono")
        beep.sample_rate, beep.pts = 8000, 0
        container.mux(audio.encode(beep) + audio.encode())
        for _ in range(50):
            container.mux(video.encode(av.VideoFrame(64, 64, "yuv420p")))
        container.mux(video.encode())
    with path.open("rb") as file, read_video(file) as reader:
        made = encode_clip(reader, 5, 3, read_sound(file, 5, 3))
    with av.open(io.BytesIO(made)) as container:
        loud = [f.time for f in container.decode(audio=0) if abs(f.to_ndarray()).max() > 0.3]
    assert (min(loud), max(loud)) == pytest.approx((1, 2), abs=0.06)
    with write_clip(tmp_path / "silent.mp4").open("rb") as file:
        assert read_sound(file, 0, 1) is None
