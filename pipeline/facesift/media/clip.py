"""A few seconds of any video, as WebM that every browser plays."""

import io
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain

import av
import cv2
import numpy as np

from facesift.core.errors import UnreadableError
from facesift.core.records import Floats, Image
from facesift.media.reader import VideoReader
from facesift.media.sound import SOUND_RATE

_RATE = 30
_LONGEST_SIDE_PX = 960
# Generous, since the encoder's own artefacts must not pass for a forger's.
_VP8 = {"deadline": "realtime", "cpu-used": "-6", "crf": "6", "qmax": "24", "g": str(_RATE)}
_BIT_RATE = 6_000_000


def encode_clip(
    video: VideoReader, start_s: float, length_s: float, sound: Floats | None = None
) -> bytes:
    """`sound` is as `read_sound` gives it."""
    ticks = _new_pictures(video, start_s, max(2, round(length_s * _RATE)))
    if (first := next(ticks, None)) is None:
        raise UnreadableError("no frame decodes there")
    out = io.BytesIO()
    with av.open(out, "w", "webm") as container:
        stream = container.add_stream("libvpx", _RATE, options=_VP8)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = size = shown_size(first[1])
        stream.pix_fmt, stream.bit_rate, stream.codec_context.thread_count = "yuv420p", _BIT_RATE, 1
        if sound is not None:
            audio = container.add_stream("libopus", SOUND_RATE, layout="mono")
            assert isinstance(audio, av.AudioStream)
            samples = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "flt", "mono")
            samples.sample_rate, samples.pts = SOUND_RATE, 0
            container.mux([*audio.encode(samples), *audio.encode()])
        for tick, image in chain([first], ticks):
            small = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
            frame = av.VideoFrame.from_ndarray(small, "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, _RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return out.getvalue()


def shown_size(image: Image) -> tuple[int, int]:
    """Width and height, both even."""
    height, width = image.shape[:2]
    scale = min(1, _LONGEST_SIDE_PX / max(width, height))
    return 2 * max(1, round(width * scale / 2)), 2 * max(1, round(height * scale / 2))


def _new_pictures(video: VideoReader, start_s: float, count: int) -> Iterator[tuple[int, Image]]:
    """Each with the tick that it appears at. The last tick is repeated, to give the clip an end."""
    shown_s = None
    for tick, frame in enumerate(video.frames_near(start_s + np.arange(count) / _RATE)):
        if frame.time_s != shown_s or tick == count - 1:
            shown_s = frame.time_s
            yield tick, frame.image
