"""Clips whose every frame shows its own index as a bar code, written with PyAV."""

import math
import os
from fractions import Fraction

import av
import numpy as np

from tests.support.portraits import scene

WIDTH, HEIGHT, RATE, LENGTH = 320, 240, 25, 50
_BITS = 10
_TRANSFERS = {"hlg": 18, "pq": 16}


def picture(index):
    image = scene(WIDTH, HEIGHT, ("astronaut", 40 + index % 50, 10, 200))
    cell = WIDTH // _BITS
    for bit in range(_BITS):
        image[-16:, bit * cell : (bit + 1) * cell] = 255 * (index >> bit & 1)
    return image


def read_index(image):
    height, width = image.shape[:2]
    row = image[round(height * (HEIGHT - 8) / HEIGHT)]
    return sum(
        int(row[int(width * (bit + 0.5) / _BITS)].mean() > 110) << bit for bit in range(_BITS)
    )


def pictures(count=LENGTH):
    return map(picture, range(count))


def write_clip(
    path,
    images=None,
    *,
    codec="libx264",
    options=None,
    form=None,
    muxer=None,
    pixels="yuv420p",
    rate=RATE,
    ticks=None,
    size=None,
    prepare=None,
    convert=None,
    sound_s=0,
):
    """`ticks` are times in 1/rate s. `prepare` sets up the stream, and `convert` a frame."""
    images = iter(pictures() if images is None else images)
    first = next(images)
    with open(path, "wb") as file, av.open(file, "w", form, container_options=muxer) as container:
        stream = container.add_stream(codec, rate, options=_options(codec) | (options or {}))
        stream.width, stream.height = size or first.shape[1::-1]
        stream.pix_fmt, stream.codec_context.thread_count = pixels, 1
        if codec != "libx264":
            stream.bit_rate = 2_000_000
        if prepare:
            prepare(stream)
        if sound_s:
            add_sound(container, sound_s)
        for index, image in enumerate(_chain(first, images)):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame = convert(frame) if convert else frame
            frame.pts, frame.time_base = ticks[index] if ticks else index, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    # As root, SVT-AV1 gives its caller real-time priority. Every server that was started later
    # would inherit that, and Triton's processes would then spin on all the cores for ever.
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    return path


def _chain(first, rest):
    yield first
    yield from rest


def _options(codec):
    return {
        "libx264": {"preset": "veryfast", "crf": "18", "g": "12", "sc_threshold": "0"},
        "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:keyint=12:pools=1"},
        "libvpx": {"deadline": "realtime", "cpu-used": "8", "g": "12"},
        "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "g": "12"},
        "libsvtav1": {"preset": "12", "g": "12"},
        "mpeg2video": {"g": "12", "bf": "2"},
        "mpeg4": {"g": "12", "bf": "2"},
    }.get(codec, {})


def add_sound(container, seconds):
    stream = container.add_stream("aac", 8000, layout="mono")
    frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds), np.float32), "fltp", "mono")
    frame.sample_rate, frame.pts = 8000, 0
    container.mux(stream.encode(frame) + stream.encode())


def remux(source, path, *, form=None, muxer=None, skip=0, shift_s=0, metadata=None):
    """Copy the video stream, less its first `skip` packets and with its clock moved."""
    with av.open(source) as reader, av.open(path, "w", form, container_options=muxer) as writer:
        writer.metadata.update(metadata or {})
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for packet in [each for each in reader.demux(video=0) if each.size][skip:]:
            shift = round(shift_s / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
            writer.mux(packet)
    return path


def write_hdr(path, kind):
    """SDR pictures converted by the formulas of BT.2100 and BT.2408, with white at 203 nits."""
    to_bt2020 = np.array(
        [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]
    )

    def encode(image):
        nits = 203 * (image / 255) ** 2.4 @ to_bt2020.T
        if kind == "pq":
            power = (nits / 10_000) ** 0.1593017578125
            signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
        else:
            light = (nits / 1000) ** (1 / 1.2)
            log_part = 0.17883277 * np.log(np.maximum(12 * light - 0.28466892, 1e-9)) + 0.55991073
            signal = np.where(light <= 1 / 12, np.sqrt(3 * light), log_part)
        return np.rint(signal * 255).astype(np.uint8)

    def tag(stream):
        codec = stream.codec_context
        codec.color_trc, codec.color_primaries, codec.colorspace = _TRANSFERS[kind], 9, 9

    def convert(frame):
        return frame.reformat(format="yuv420p10le", dst_colorspace="BT2020", dst_color_range=1)

    images = map(encode, pictures())
    return write_clip(
        path, images, codec="libx265", pixels="yuv420p10le", prepare=tag, convert=convert
    )


def write_two_streams(path, *, cover):
    """A still as the first stream, as cover art or as an ordinary track, and then the video."""
    with av.open(path, "w") as container:
        still = container.add_stream("mjpeg", RATE, pix_fmt="yuvj420p", width=640, height=480)
        flags = av.stream.Disposition
        still.disposition = flags.attached_pic if cover else flags.default
        video = container.add_stream("libx264", RATE, width=WIDTH, height=HEIGHT)
        for stream, images in ((still, [scene(640, 480)]), (video, pictures())):
            for image in images:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
            container.mux(stream.encode())
    return path


def cut_short(path, share=0.6):
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * share) | 1])
    return path


def zero_out(path, start=0.45, stop=0.5):
    data = bytearray(path.read_bytes())
    first, last = int(len(data) * start), int(len(data) * stop)
    data[first:last] = bytes(last - first)
    path.write_bytes(data)
    return path


def repeat(source, path, times, *, muxer=None):
    """A video `times` as long, by copying its video stream."""
    with av.open(source) as reader, av.open(path, "w", container_options=muxer) as writer:
        original = reader.streams.video[0]
        stream = writer.add_stream_from_template(original)
        packets = [
            (bytes(packet), packet.pts, packet.dts, packet.duration, packet.is_keyframe)
            for packet in reader.demux(original)
            if packet.size
        ]
        length = sum(duration for *_, duration, _ in packets)
        for shift in range(0, times * length, length):
            for data, pts, dts, duration, is_keyframe in packets:
                packet = av.Packet(data)
                packet.pts, packet.dts, packet.duration = pts + shift, dts + shift, duration
                packet.time_base, packet.is_keyframe = original.time_base, is_keyframe
                packet.stream = stream
                writer.mux(packet)
    return path


def use_index(monkeypatch, wanted):
    """Have even a short clip read through its index, or have even a long one scanned."""
    monkeypatch.setattr("facesift.media.index._SHORTEST_S", 0 if wanted else math.inf)
    monkeypatch.setattr("facesift.media.index._LARGEST_SHARE", math.inf)
