"""A broken file is said to be broken, and why."""

import errno
import io
import os
import socket

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facesift.core.errors import TooLargeError, UnavailableError, UnreadableError, VideoError
from facesift.media.timeline import spread
from facesift.storage import files
from tests.media.test_ordinary_videos import read
from tests.support import clips
from tests.support.clips import RATE, cut_short, pictures, read_index, write_clip, zero_out


def indexed_first(folder):
    source = write_clip(folder / "source.mp4")
    return clips.remux(source, folder / "a.mp4", muxer={"movflags": "faststart"})


def sound_only(path):
    with av.open(path, "w") as output:
        clips.add_sound(output, 1)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.touch(), "empty"),
        (lambda path: path.write_text("Some notes.\n" * 50), "not a video"),
        (lambda path: path.write_bytes(np.random.default_rng(0).bytes(9999)), "not a video"),
        (sound_only, "only sound"),
        (lambda path: cut_short(write_clip(path)), "index .* is missing"),
        (os.mkfifo, "not a regular file"),
    ],
)
def test_unreadable(make, cause, tmp_path):
    make(tmp_path / "a.mp4")
    with pytest.raises(UnreadableError, match=cause):
        read(tmp_path / "a.mp4", 32)


def test_an_index_with_no_pictures_behind_it_is_unreadable(tmp_path):
    path = indexed_first(tmp_path)
    data = path.read_bytes()
    start = data.index(b"mdat") + 4
    path.write_bytes(data[:start] + bytes(len(data) - start))
    with pytest.raises(UnreadableError, match="no frame decodes"):
        read(path, 32)


@pytest.mark.parametrize("damage", [cut_short, zero_out])
@pytest.mark.parametrize(
    "make",
    [
        indexed_first,
        lambda folder: write_clip(folder / "a.mkv"),
        lambda folder: write_clip(folder / "a.ts"),
        lambda folder: write_clip(folder / "a.flv"),
        lambda folder: write_clip(folder / "a.avi", codec="mpeg4", options={"bf": "0"}),
    ],
    ids=["mp4", "mkv", "ts", "flv", "avi"],
)
def test_damage_is_reported_and_what_decodes_is_kept(make, damage, tmp_path):
    frames, reported = read(damage(make(tmp_path)), 32)
    assert reported
    assert len(frames) >= 12
    indices = [read_index(frame.image) for frame in frames]
    assert indices == sorted(set(indices))
    for index, frame in zip(indices, frames, strict=True):
        assert np.abs(frame.image - clips.picture(index).astype(float)).mean() < 5


@pytest.mark.parametrize(("name", "codec"), [("a.ts", "libx264"), ("a.mpg", "mpeg2video")])
def test_the_video_after_a_large_hole_is_still_read(name, codec, tmp_path):
    path = write_clip(tmp_path / name, pictures(300), codec=codec, options={"g": "40"})
    frames, damage = read(zero_out(path, 0.35, 0.68), 300)
    assert damage
    assert frames[-1].time_s > 11
    assert [read_index(frame.image) for frame in frames] == [round(f.time_s * RATE) for f in frames]


def test_a_small_hole_in_a_nut_file_is_reported_and_smears_nothing(tmp_path):
    frames, damage = read(zero_out(write_clip(tmp_path / "a.nut", pictures(200)), 0.4, 0.5), 200)
    assert damage
    for frame in frames:
        truth = clips.picture(round(frame.time_s * RATE))
        assert np.abs(frame.image - truth.astype(float)).mean() < 5


def test_a_wmv_cut_short_is_reported(tmp_path):
    assert "cut short" in read(cut_short(write_clip(tmp_path / "a.wmv", codec="wmv2")), 8)[1]


def test_a_day_of_broadcast_is_refused_before_it_is_scanned(tmp_path, monkeypatch):
    ticks = list(range(0, 25 * 3600, 50))
    path = write_clip(
        tmp_path / "a.ts", pictures(len(ticks)), rate=1, ticks=ticks, options={"bf": "0"}
    )
    monkeypatch.setattr("facesift.media.scan.read_through", None)
    with pytest.raises(TooLargeError, match="24 hours"):
        read(path, 8)


def test_a_good_start_is_found_when_every_wanted_frame_is_lost(tmp_path):
    frames, damage = read(zero_out(indexed_first(tmp_path), 0.2, 1), 1)
    assert damage
    assert [read_index(frame.image) for frame in frames] == [round(frames[0].time_s * RATE)]


@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
def test_a_playlist_opens_no_other_file_or_url(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / "other.ts")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for target in ("other.ts", f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"):
            for text in (
                f"ffconcat version 1.0\nfile {target}\n",
                f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{target}\n#EXT-X-ENDLIST\n",
            ):
                (tmp_path / name).write_text(text)
                with pytest.raises(UnreadableError, match="not a video"):
                    read(tmp_path / name, 32)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(("name", "size"), [("a.mp4", (8194, 64)), ("a.ts", (64, 8194))])
def test_a_picture_past_the_limit_is_refused(name, size, tmp_path):
    with pytest.raises(TooLargeError, match="8192 px"):
        read(write_clip(tmp_path / name, pictures(2), size=size), 32)


def test_a_picture_at_the_limit_is_read(tmp_path):
    frames, _ = read(write_clip(tmp_path / "a.mp4", pictures(2), size=(8192, 64)), 32)
    assert frames[0].image.shape == (64, 8192, 3)


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("a.mp4", {"options": {"preset": "ultrafast"}}),
        ("a.avi", {"codec": "mjpeg", "pixels": "yuvj420p"}),
    ],
)
def test_a_picture_too_large_to_decode_is_refused_as_such(name, how, tmp_path):
    with pytest.raises(TooLargeError, match="8400x8400"):
        read(write_clip(tmp_path / name, pictures(1), size=(8400, 8400), **how), 32)


@pytest.mark.parametrize("muxer", [{}, {"live": "1"}], ids=["declared", "undeclared"])
def test_the_limit_of_24_hours(muxer, tmp_path):
    def lasting(hours):
        ticks = [hour * 3600 for hour in range(hours + 1)]
        return write_clip(
            tmp_path / "a.mkv", pictures(len(ticks)), rate=1, ticks=ticks, muxer=muxer
        )

    assert len(read(lasting(23), 8)[0]) == 8
    with pytest.raises(TooLargeError, match="24 hours"):
        read(lasting(25), 8)


def test_a_missing_file_is_unavailable(tmp_path):
    with pytest.raises(UnavailableError, match="does not exist"):
        read(tmp_path / "gone.mp4", 32)


@pytest.mark.parametrize("good_share", [0, 0.5])
def test_failing_storage_is_not_blamed_on_the_video(good_share, tmp_path, monkeypatch):
    path = indexed_first(tmp_path)

    class FailingDisk(io.BytesIO):
        def read(self, count):
            if self.tell() >= good_share * path.stat().st_size:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(min(count, 4096))

    monkeypatch.setattr(
        files, "open", lambda *_, **__: FailingDisk(path.read_bytes()), raising=False
    )
    with pytest.raises(UnavailableError, match="Input/output error"):
        read(path, 32)


@pytest.mark.parametrize(
    "name", ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.flv", "indexed.mp4", "indexed.mkv"]
)
def test_random_damage_gives_frames_or_a_cause(name, tmp_path, monkeypatch):
    indexed = name.startswith("indexed")
    clips.use_index(monkeypatch, indexed)
    original = np.frombuffer(write_clip(tmp_path / name, pictures(20)).read_bytes(), np.uint8)
    for seed in range(30):
        rng, data = np.random.default_rng(seed), original.copy()
        headers = rng.integers(-900, 900, 6)
        data[np.append(headers, rng.integers(len(data), size=6))] = rng.integers(256, size=12)
        (tmp_path / name).write_bytes(data.tobytes())
        try:
            times = [frame.time_s for frame in read(tmp_path / name, 2 if indexed else 4)[0]]
        except VideoError as error:
            assert error.cause.status in ("unreadable", "too_large")
        else:
            assert 1 <= len(times) <= 4
            assert times == sorted(times)


@given(st.lists(st.floats(0, 100), min_size=1, max_size=200), st.integers(1, 64))
def test_sampling_gives_as_many_distinct_frames_as_there_are(gaps, count):
    times = np.cumsum([0, *gaps[1:]])
    ranks = spread(times, times[-1] + gaps[0], count).tolist()
    assert len(ranks) == min(count, len(times))
    assert ranks == sorted(set(ranks))
    assert set(ranks) <= set(range(len(times)))
