"""Joined, wrapped and disguised videos give every frame that a viewer could see."""

import base64
import gzip
import io
import struct
from collections import Counter
from functools import cache
from itertools import pairwise, permutations

import av
import numpy as np
import pytest

from facesift.core.errors import UnreadableError
from facesift.media.reader import read_video
from tests.support import clips
from tests.support.clips import HEIGHT, RATE, WIDTH, picture, read_index, write_clip
from tests.support.photos import box, encoded, heic

FRAGMENTS = {"movflags": "frag_keyframe+empty_moov+default_base_moof"}
NEW_CLOCK = {"mpegts_flags": "initial_discontinuity"}
KINDS = {
    "mp4": {"form": "mp4"},
    "fragments": {"form": "mp4", "muxer": FRAGMENTS},
    "webm": {"form": "webm", "codec": "libvpx", "muxer": {"live": "1"}},
    "mkv": {"form": "matroska"},
    "avi": {"form": "avi", "codec": "mpeg4"},
    "flv": {"form": "flv"},
    "wmv": {"form": "asf", "codec": "wmv2"},
    "ogg": {"form": "ogg", "codec": "libvpx"},
    "nut": {"form": "nut"},
    "ts": {"form": "mpegts", "muxer": NEW_CLOCK},
    "other pid": {"form": "mpegts", "muxer": NEW_CLOCK | {"mpegts_start_pid": "512"}},
    "ps": {"form": "vob", "codec": "mpeg2video"},
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    path = tmp_path_factory.mktemp("odd") / "clip"

    @cache
    def make(kind, start=0, stop=15):
        return write_clip(path, map(picture, range(start, stop)), **KINDS[kind]).read_bytes()

    return make


def read(data, count=999):
    """Each frame is found again by its time, as a report finds it."""
    with read_video(io.BytesIO(data)) as video:
        frames = list(video.frames(count))
    with read_video(io.BytesIO(data)) as again:
        found = list(again.frames_near(frame.time_s for frame in frames))
    for frame, twin in zip(frames, found, strict=True):
        assert frame.time_s == twin.time_s
        np.testing.assert_array_equal(frame.image, twin.image)
    return frames, video


def assert_plays(data, length):
    frames, video = read(data)
    assert [read_index(frame.image) for frame in frames] == list(range(length))
    assert [frame.time_s * RATE for frame in frames] == pytest.approx(range(length), abs=0.1)
    assert (video.duration_s * RATE, video.damage) == (pytest.approx(length, abs=0.1), None)
    return video


@pytest.mark.parametrize(
    "kinds", [*((kind, kind) for kind in KINDS), *pairwise(KINDS)], ids="+".join
)
def test_joined_recordings_play_one_after_another(kinds, made):
    first, second = kinds
    assert_plays(made(first) + made(second, 15, 27) + made(first, 27, 40), 40)


@pytest.mark.parametrize(("kind", "start"), [("webm", b"\x1f\x43\xb6\x75"), ("fragments", b"moof")])
def test_a_clock_may_restart_with_no_new_header(kind, start, made):
    second = made(kind, 15, 27)
    assert_plays(made(kind) + second[second.index(start) - 4 * (kind == "fragments") :], 27)


@pytest.mark.parametrize("kind", ["mp4", "fragments", "mkv"])
@pytest.mark.parametrize("lengths", [(15, 40), (30, 40)])
def test_an_index_hides_no_joined_recording(kind, lengths, made, monkeypatch):
    clips.use_index(monkeypatch, True)
    cut, length = lengths
    assert_plays(made(kind, 0, cut) + made(kind, cut, length), length)


def test_a_short_part_gets_a_frame(made):
    frames, _ = read(made("webm", 0, 30) + made("webm", 30, 32), 3)
    assert [read_index(frame.image) for frame in frames] == [7, 22, 31]
    _, video = read(made("webm", 0, 30) + made("webm", 30, 32), 1)
    assert "too few --frames to sample 1 of its parts" in video.remarks[-1]


def test_indices_count_on_through_the_parts(made):
    with read_video(io.BytesIO(made("mp4") + made("webm", 15, 27))) as video:
        frames = list(video.frames_at(video.spread(5)))
        assert [frame.index for frame in frames] == [read_index(frame.image) for frame in frames]
        assert (len(frames), len(video), video.frame_at(27)) == (5, 27, None)
        assert read_index(video.frame_at(20).image) == 20


def test_an_unfinished_recording_costs_only_itself(made):
    frames, video = read(made("mp4", 15, 27)[:3000] + made("mp4"))
    assert [read_index(frame.image) for frame in frames] == list(range(15))
    assert "left out: the index (moov atom) is missing" in video.damage


def test_a_pid_that_first_comes_deep_in_the_file_is_read(made):
    padding = (b"\x47\x1f\xff\x10" + bytes(184)) * 30_000
    advert = made("other pid", 15, 27)
    frames, _ = read(made("ts") + padding + advert + padding + made("ts", 27, 40))
    assert [read_index(frame.image) for frame in frames] == list(range(40))


def on_one_pid(folder, *codecs):
    """As a splicer joins them: neither the clock nor the packets' counters show a seam."""
    data, counts = bytearray(), Counter()
    for place, codec in enumerate(codecs):
        ticks = range(15 * place, 15 * place + 15)
        how = {"codec": codec, "muxer": {"tables_version": str(place), "mpegts_copyts": "1"}}
        shifted = [tick + RATE for tick in ticks]
        data += write_clip(folder / "a.ts", map(picture, ticks), ticks=shifted, **how).read_bytes()
    for at in range(0, len(data), 188):
        pid = data[at + 1] & 0x1F, data[at + 2]
        counts[pid] += bool(data[at + 3] & 0x10)
        data[at + 3] = data[at + 3] & 0xF0 | counts[pid] % 16
    return bytes(data)


@pytest.mark.parametrize(
    "codecs",
    [*permutations(["libx265", "libx264", "mpeg2video"], 2), ("libx264", "libx265", "libx264")],
    ids="+".join,
)
def test_a_codec_may_change_on_one_pid(codecs, tmp_path):
    assert_plays(on_one_pid(tmp_path, *codecs), 15 * len(codecs))


def tracks(form, count):
    with av.open(file := io.BytesIO(), "w", form) as container:
        how = {"width": WIDTH, "height": HEIGHT, "options": {"preset": "ultrafast"}}
        streams = [container.add_stream("libx264", RATE, **how) for _ in range(count)]
        for index in range(12):
            for place, stream in enumerate(streams):
                frame = av.VideoFrame.from_ndarray(picture(12 * place + index), "rgb24")
                container.mux(stream.encode(frame))
        for stream in streams:
            container.mux(stream.encode())
    return file.getvalue()


@pytest.mark.parametrize("form", ["mp4", "matroska", "mpegts", "avi"])
def test_every_track_is_screened(form):
    assert "3 video tracks" in assert_plays(tracks(form, 3), 36).remarks[0]


def test_a_track_that_cannot_be_decoded_is_named():
    before, _, after = tracks("mp4", 2).rpartition(b"avc1")
    frames, video = read(before + b"zzzz" + after)
    assert len(frames) == 12
    assert "left out: the video's codec is unknown" in video.damage


def test_dolby_vision_av1(tmp_path):
    data = write_clip(tmp_path / "a.mp4", clips.pictures(5), codec="libsvtav1").read_bytes()
    before, _, after = data.rpartition(b"av01")
    assert_plays(before + b"dav1" + after, 5)


def form(*files):
    field = b'--edge\r\nContent-Disposition: form-data; name="%s"%s\r\n\r\n%s\r\n'
    fields = [field % (b"file", b'; filename="a"', data) for data in files]
    return b"".join([field % (b"title", b"", b"hello"), *fields, b"--edge--\r\n"])


DOT = np.zeros((1, 1, 3), np.uint8)
WRAPPERS = {
    "form": form,
    "http": lambda data: b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\n\r\n" + data,
    "html": lambda data: b"<html><b>Warning</b>: no such index\n" + data,
    "zeros": lambda data: bytes(70_001) + data,
    "noise": lambda data: np.random.default_rng(0).bytes(999) + data,
    "half a png": lambda data: encoded(DOT, "PNG")[:20] + data,
    **{
        kind: lambda data, kind=kind: encoded(DOT, kind) + data
        for kind in ("PNG", "JPEG", "GIF", "BMP", "WEBP")
    },
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("kind", ["mp4", "webm", "ts"])
def test_a_video_is_found_behind_something_else(kind, wrapper, made):
    assert_plays(WRAPPERS[wrapper](made(kind)), 15)


@pytest.mark.parametrize(
    "make",
    [
        lambda clip: encoded(picture(15), "JPEG") + clip,
        lambda clip: (
            encoded(picture(15), "JPEG") + b"\0\0\x30\x0aMotionPhoto_Data" + clip + b"SEFT"
        ),
        lambda clip: heic(picture(15)) + box(b"mpvd", clip),
        lambda clip: form(encoded(picture(15), "PNG"), clip),
    ],
    ids=["pixel", "samsung", "heic", "form"],
)
def test_a_photo_follows_the_video_that_came_with_it(make, made):
    frames, video = read(make(made("mp4")))
    assert [read_index(frame.image) for frame in frames] == list(range(16))
    assert (video.duration_s, video.damage) == (pytest.approx(15 / RATE), None)


@pytest.mark.parametrize("before", [b"", b"--frame\r\nContent-Type: image/jpeg\r\n\r\n"])
def test_motion_jpeg(before):
    assert_plays(b"".join(before + encoded(picture(each), "JPEG") for each in range(9)), 9)


@pytest.mark.parametrize(
    ("wrap", "cause"),
    [
        (gzip.compress, "gzip"),
        (base64.b64encode, "base64"),
        (lambda data: b"%x\r\n%s\r\n0\r\n\r\n" % (len(data), data), "chunked envelope"),
        (lambda _: b"<!DOCTYPE html><title>Not found</title>", "web page"),
        (lambda data: form(data[:2000]), "form envelope: the index"),
        (lambda _: form(b"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\na.ts\n"), "not a video"),
    ],
)
def test_a_wrapping_that_cannot_be_read_is_named(wrap, cause, made):
    with pytest.raises(UnreadableError, match=cause):
        read(wrap(made("mp4")))


def test_a_table_of_numbers_is_not_taken_for_a_recording(made):
    tables = b"".join(np.arange(9999, dtype=kind).tobytes() for kind in (">u4", ">u8"))
    assert assert_plays(made("mp4") + box(b"free", tables), 15).remarks == []


def test_common_encryption_is_named(tmp_path):
    key = "0" * 31 + "1"
    muxer = {"encryption_scheme": "cenc-aes-ctr", "encryption_key": key, "encryption_kid": key}
    with pytest.raises(UnreadableError, match="the video is encrypted"):
        read(write_clip(tmp_path / "a.mp4", clips.pictures(5), muxer=muxer).read_bytes())


@pytest.mark.parametrize(
    "tags",
    [
        *(f"matrix_coefficients={each}" for each in range(18)),
        "colour_primaries=3:transfer_characteristics=3",
        "colour_primaries=99:transfer_characteristics=17:matrix_coefficients=200",
    ],
)
def test_no_colour_tag_hides_a_picture(tags, made):
    with (
        av.open(io.BytesIO(made("mp4"))) as source,
        av.open(file := io.BytesIO(), "w", "mp4") as out,
    ):
        original = source.streams.video[0]
        stream = out.add_stream_from_template(original)
        retag = av.BitStreamFilterContext(f"h264_metadata={tags}", original, stream)
        for packet in retag.filter(next(source.demux())):
            packet.stream = stream
            out.mux(packet)
    (frame,), _ = read(file.getvalue())
    assert np.abs(frame.image - picture(0).astype(float)).mean() < 8


def with_clean_aperture(data):
    clap, data = box(b"clap", struct.pack(">8i", 200, 1, 100, 1, -40, 2, 30, 1)), bytearray(data)
    at = data.rindex(b"moov")
    for name in b"moov trak mdia minf stbl stsd avc1".split():
        at = data.index(name, at)
        (size,) = struct.unpack_from(">I", data, at - 4)
        struct.pack_into(">I", data, at - 4, size + len(clap))
    return bytes(data[: at - 4 + size] + clap + data[at - 4 + size :])


@pytest.mark.parametrize("form", ["mp4", "matroska"])
@pytest.mark.parametrize("indexed", [False, True])
def test_a_container_may_crop_its_pictures(form, indexed, made, tmp_path, monkeypatch):
    clips.use_index(monkeypatch, indexed)
    source = io.BytesIO(with_clean_aperture(made("mp4", 0, 30)))
    (frame,), _ = read(clips.remux(source, tmp_path / "a", form=form).read_bytes(), 1)
    (whole,), _ = read(made("mp4", 0, 30), 1)
    np.testing.assert_array_equal(frame.image, whole.image[100:200, 40:240])


@pytest.mark.parametrize(("gop", "first"), [("open-gop=0:radl=3", 5), ("open-gop=1", 8)])
@pytest.mark.parametrize("indexed", [False, True])
def test_leading_pictures_are_shown_if_they_decode(gop, first, indexed, tmp_path, monkeypatch):
    clips.use_index(monkeypatch, indexed)
    fixed = "log-level=none:pools=1:keyint=8:min-keyint=8:scenecut=0:bframes=3:b-adapt=0"
    options = {"x265-params": f"{fixed}:{gop}"}
    source = write_clip(tmp_path / "a.mp4", clips.pictures(37), codec="libx265", options=options)
    frames, video = read(clips.remux(source, tmp_path / "a.mkv", skip=5).read_bytes())
    assert [read_index(frame.image) for frame in frames] == list(range(first, 37))
    assert (frames[0].time_s, video.damage) == (0, None)
