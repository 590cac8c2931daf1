"""Every kind of ordinary file gives the right frames, at the right times, the right way up."""

from fractions import Fraction

import av
import numpy as np
import pytest

from facesift.media.decoder import Decoder
from facesift.media.feed import Feed
from facesift.media.reader import open_video
from tests.support import clips
from tests.support.clips import HEIGHT, LENGTH, RATE, WIDTH, pictures, read_index, write_clip

OPEN_GOP = {"x264-params": "open-gop=1:b-adapt=0"}
TEMPORAL_LAYERS = {"x265-params": "log-level=none:keyint=24:pools=1:temporal-layers=3"}


def coded(name, **how):
    return lambda folder: write_clip(folder / name, **how)


def copied(name, **how):
    return lambda folder: clips.remux(write_clip(folder / "source.mp4"), folder / name, **how)


def turned(degrees, store, **flips):
    def make(folder):
        def prepare(stream):
            stream.set_display_rotation(degrees, **flips)

        return write_clip(folder / "turned.mp4", map(store, pictures()), prepare=prepare)

    return make


def squeezed(stream):
    stream.codec_context.sample_aspect_ratio = Fraction(4, 3)


def coloured(space, tag, full):
    def prepare(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = tag, 1 + full

    def convert(frame):
        return frame.reformat(format="yuv444p", dst_colorspace=space, dst_color_range=1 + full)

    return coded("coloured.mp4", pixels="yuv444p", prepare=prepare, convert=convert)


def joined(second_size):
    """Two recordings end to end, the clock starting again."""

    def make(folder):
        frames = list(pictures())
        how = {"options": {"bf": "0"}, "muxer": {"mpegts_flags": "initial_discontinuity"}}
        first = write_clip(folder / "a.ts", frames[:32], **how)
        second = write_clip(folder / "b.ts", frames[32:], size=second_size, **how)
        (folder / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
        return folder / "joined.ts"

    return make


def palettised(folder):
    def convert(frame):
        grey = frame.to_ndarray(format="gray")
        palette = np.column_stack([np.full(256, 255), *[np.arange(256)] * 3]).astype(np.uint8)
        return av.VideoFrame.from_ndarray((grey, palette), "pal8")

    return write_clip(folder / "palette.avi", codec="rawvideo", pixels="pal8", convert=convert)


def latin1_title(folder):
    path = clips.remux(
        write_clip(folder / "source.mp4"), folder / "title.mkv", metadata={"title": "caf#"}
    )
    path.write_bytes(path.read_bytes().replace(b"caf#", b"caf\xe9"))
    return path


KINDS = {
    "h264": coded("a.mp4"),
    "open gop": coded("a.mp4", options=OPEN_GOP),
    "open gop in ts": coded("a.ts", options=OPEN_GOP),
    "intra refresh": coded("a.mp4", options={"bf": "0", "x264-params": "intra-refresh=1"}),
    "hevc 10 bit": coded("a.mp4", codec="libx265", pixels="yuv420p10le"),
    "hevc temporal layers": coded("a.mp4", codec="libx265", options=TEMPORAL_LAYERS),
    "av1": coded("a.mp4", codec="libsvtav1"),
    "vp9": coded("a.webm", codec="libvpx-vp9"),
    "browser webm": coded("a.webm", codec="libvpx", muxer={"live": "1"}),
    "odd size": coded("a.webm", codec="libvpx-vp9", size=(317, 237)),
    "xvid avi": coded("a.avi", codec="mpeg4"),
    "h264 avi": coded("a.avi"),
    "mjpeg avi": coded("a.avi", codec="mjpeg", pixels="yuvj422p"),
    "wmv": coded("a.wmv", codec="wmv2"),
    "flv": coded("a.flv", codec="flv"),
    "h264 flv": coded("a.flv"),
    "vob": coded("a.vob", codec="mpeg2video"),
    "mpeg1": coded("a.mpg", codec="mpeg1video"),
    "mxf": coded("a.mxf", codec="mpeg2video"),
    "3gp": coded("a.3gp", codec="h263", size=(352, 288)),
    "prores": coded("a.mov", codec="prores", pixels="yuv422p10le"),
    "bare h264": coded("a.h264"),
    "sound outlasts the pictures": coded("a.mkv", sound_s=6),
    "avchd": copied("a.m2ts"),
    "late clock": copied("a.ts", shift_s=3600),
    "fragmented": copied("a.mp4", muxer={"movflags": "frag_keyframe+empty_moov"}),
    "tags not in utf-8": latin1_title,
    "turned 90": turned(90, lambda image: np.rot90(image, -1)),
    "turned 180": turned(180, lambda image: np.rot90(image, 2)),
    "turned 270": turned(270, np.rot90),
    "mirrored": turned(0, np.fliplr, hflip=True),
    "wide pixels": coded("a.mp4", size=(240, 240), prepare=squeezed),
    "bt709": coloured("ITU709", 1, full=False),
    "full range 444": coloured("ITU601", 6, full=True),
    "hlg": lambda folder: clips.write_hdr(folder / "a.mov", "hlg"),
    "pq": lambda folder: clips.write_hdr(folder / "a.mp4", "pq"),
    "cover art": lambda folder: clips.write_two_streams(folder / "a.mp4", cover=True),
    "still track first": lambda folder: clips.write_two_streams(folder / "a.mkv", cover=False),
    "clock restarts": joined((WIDTH, HEIGHT)),
    "resolution changes": joined((WIDTH // 2, HEIGHT // 2)),
    "palettised": palettised,
}
RESIZED = {"odd size", "3gp", "resolution changes"}


def read(path, count):
    with open_video(path) as video:
        return list(video.frames(count)), video.damage


@pytest.mark.parametrize("kind", KINDS)
def test_frames_are_right(kind, tmp_path, monkeypatch):
    path = KINDS[kind](tmp_path)
    for count, wanted in (
        (3, [8, 25, 41]),
        (10, list(range(2, LENGTH, 5))),
        (99, list(range(LENGTH))),
    ):
        frames, damage = read(path, count)
        assert [read_index(frame.image) for frame in frames] == wanted
        assert [frame.time_s for frame in frames] == pytest.approx(
            np.divide(wanted, RATE), abs=0.002
        )
        assert damage is None
    if kind not in RESIZED:
        truth = clips.picture(20).astype(float)
        if kind == "palettised":
            truth = truth @ [[0.299] * 3, [0.587] * 3, [0.114] * 3]
        assert frames[20].image.shape == (HEIGHT, WIDTH, 3)
        assert np.abs(frames[20].image - truth).mean() < (6 if kind in ("hlg", "pq") else 4)
    clips.use_index(monkeypatch, True)
    indexed, damage = read(path, 3)
    assert damage is None
    for frame, scanned in zip(indexed, (frames[8], frames[25], frames[41]), strict=True):
        assert frame.time_s == scanned.time_s
        np.testing.assert_array_equal(frame.image, scanned.image)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.flv", "a.h264"])
def test_seeking_and_skipping_change_no_pixel(name, tmp_path):
    path = write_clip(tmp_path / name, pictures(600), options=OPEN_GOP | {"g": "30"})
    frames, damage = read(path, 7)
    wanted = [42, 128, 214, 300, 385, 471, 557]
    with av.open(path) as container:
        plain = [
            frame.to_ndarray(format="rgb24", interpolation="BICUBIC")
            for index, frame in enumerate(container.decode(video=0))
            if index in wanted
        ]
    assert damage is None
    np.testing.assert_array_equal([frame.image for frame in frames], plain)


def test_only_the_needed_part_of_a_video_is_decoded(tmp_path, monkeypatch):
    path = write_clip(tmp_path / "a.mp4", pictures(600), options={"g": "100", "b_strategy": "0"})
    decoded, seeks = [], []
    rank_of, seek = Decoder._rank_of, Feed._seek
    monkeypatch.setattr(Decoder, "_rank_of", lambda *given: decoded.append(1) or rank_of(*given))
    monkeypatch.setattr(Feed, "_seek", lambda feed, key: seeks.append(key) or seek(feed, key))
    assert [read_index(frame.image) for frame in read(path, 2)[0]] == [150, 450]
    assert seeks == [100, 400]
    assert len(decoded) < 75  # of the 102 pictures from those keyframes to the wanted ones


def test_variable_frame_rate_is_sampled_by_time(tmp_path):
    ticks = [*range(25), *range(25, 500, 25)]
    path = write_clip(tmp_path / "a.mkv", map(clips.picture, ticks), ticks=ticks)
    frames, _ = read(path, 5)
    assert [read_index(frame.image) for frame in frames] == [50, 150, 250, 350, 450]
    assert [frame.time_s for frame in frames] == pytest.approx([2, 6, 10, 14, 18])


def test_frames_that_an_edit_list_hides_are_left_out(tmp_path):
    source = write_clip(tmp_path / "source.mp4", options={"g": "250"})
    frames, damage = read(clips.remux(source, tmp_path / "cut.mp4", shift_s=-30 / RATE), 32)
    assert [read_index(frame.image) for frame in frames] == list(range(30, LENGTH))
    assert (frames[0].time_s, damage) == (0, None)


def test_a_capture_that_begins_between_keyframes_starts_at_the_first(tmp_path):
    source = write_clip(tmp_path / "source.ts", options={"bf": "0"})
    frames, damage = read(clips.remux(source, tmp_path / "late.ts", skip=5), 99)
    assert [read_index(frame.image) for frame in frames] == list(range(12, LENGTH))
    assert damage is None


def test_repeated_timestamps_lose_no_frame(tmp_path):
    source = write_clip(tmp_path / "source.mkv", options={"bf": "0"})
    with av.open(source) as reader, av.open(tmp_path / "a.mkv", "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for packet in filter(lambda packet: packet.size, reader.demux()):
            packet.pts = packet.dts = packet.pts // 80 * 80
            packet.stream = stream
            writer.mux(packet)
    frames, _ = read(tmp_path / "a.mkv", 99)
    assert [read_index(frame.image) for frame in frames] == list(range(LENGTH))


def test_a_placeholder_flagged_as_a_keyframe_is_not_decoded_from(tmp_path):
    source = write_clip(tmp_path / "source.avi", codec="mpeg4", options={"bf": "0", "g": "25"})
    with av.open(source) as reader, av.open(tmp_path / "a.avi", "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for packet in filter(lambda packet: packet.size, reader.demux()):
            if packet.dts == 25:  # Xvid's packed B-frames leave an uncoded picture like this
                keyframe = packet
                packet = av.Packet(bytes.fromhex("000001b6104f"))
                packet.time_base, packet.is_keyframe = keyframe.time_base, True
                packet.pts = packet.dts = 26
                keyframe.stream = packet.stream = stream
                writer.mux([keyframe, packet])
            else:
                packet.pts = packet.dts = packet.dts + (packet.dts > 25)
                packet.stream = stream
                writer.mux(packet)
    with open_video(tmp_path / "a.avi") as video:
        (frame,) = video.frames_at(np.array([31]))
    assert np.abs(frame.image - clips.picture(30).astype(float)).mean() < 4


@pytest.mark.parametrize(("pause_s", "counted_s"), [(24, 24), (7200, 0)])
def test_a_pause_is_kept_and_a_clock_jump_is_closed(pause_s, counted_s, tmp_path):
    ticks = [index + pause_s * RATE * (index >= 30) for index in range(LENGTH)]
    source = write_clip(tmp_path / "source.mp4", ticks=ticks, options={"b_strategy": "0"})
    frames, damage = read(clips.remux(source, tmp_path / "a.ts"), 99)
    assert ([read_index(frame.image) for frame in frames], damage) == (list(range(LENGTH)), None)
    assert frames[-1].time_s == pytest.approx(49 / RATE + counted_s, abs=0.002)


@pytest.mark.parametrize(("name", "codec"), [("a.wmv", "wmv2"), ("a.flv", "flv")])
def test_a_slide_show_is_not_cut_short(name, codec, tmp_path):
    frames, damage = read(
        write_clip(tmp_path / name, pictures(6), codec=codec, rate=Fraction(1, 5)), 9
    )
    assert (len(frames), damage) == (6, None)


def test_a_broadcast_may_change_its_pixel_aspect(tmp_path):
    square = write_clip(tmp_path / "a.ts").read_bytes()
    wide = write_clip(tmp_path / "a.ts", size=(240, 240), prepare=squeezed).read_bytes()
    (tmp_path / "a.ts").write_bytes(square + wide)
    assert [frame.image.shape for frame in read(tmp_path / "a.ts", 2)[0]] == [
        (HEIGHT, WIDTH, 3)
    ] * 2


def test_a_single_frame_is_a_video(tmp_path):
    frames, damage = read(write_clip(tmp_path / "a.mp4", pictures(1)), 32)
    assert ([frame.time_s for frame in frames], damage) == ([0], None)


def test_interlaced_video_loses_its_combing(tmp_path):
    def woven(index):
        image = clips.picture(8 * index)
        image[1::2] = clips.picture(8 * index + 4)[1::2]
        return image

    def combing(image):
        rows = image[20:200].astype(float)
        return np.abs(rows[1:-1] - (rows[:-2] + rows[2:]) / 2).mean()

    options = {"x264-params": "interlaced=1:tff=1"}
    frames, _ = read(write_clip(tmp_path / "a.ts", map(woven, range(6)), options=options), 6)
    assert len(frames) == 6
    assert combing(woven(2)) > 3 * combing(clips.picture(16))
    for frame in frames:
        assert combing(frame.image) < 1.3 * combing(clips.picture(16))
