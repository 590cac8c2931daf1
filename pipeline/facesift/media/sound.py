"""A few seconds of a file's sound, for a reviewer to hear. No model takes it."""

from contextlib import suppress
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from facesift.core.errors import VideoError
from facesift.core.records import Floats
from facesift.media.container import as_source, open_container

SOUND_RATE = 48_000
_LEAD_S = 1  # a decoder needs some sound before it gives its first right sample


def read_sound(file: BinaryIO, start_s: float, length_s: float) -> Floats | None:
    """Mono, and timed from the first picture. None if there is none, or it does not decode."""
    with (
        suppress(av.FFmpegError, VideoError, ValueError),
        as_source(file) as source,
        open_container(source) as container,
    ):
        if container.streams.audio and container.streams.video:
            return _samples(container, start_s, length_s)
    return None


def _samples(container: InputContainer, start_s: float, length_s: float) -> Floats | None:
    pictures = container.streams.video[0]
    start_s += float((pictures.start_time or 0) * (pictures.time_base or 0))
    if start_s > _LEAD_S:
        container.seek(int((start_s - _LEAD_S) * av.time_base))
    samples, heard = np.zeros(round(length_s * SOUND_RATE), np.float32), False
    resampler = av.AudioResampler("flt", "mono", SOUND_RATE)
    for frame in (f for each in container.decode(audio=0) for f in resampler.resample(each)):
        if frame.time is None or (at := round((frame.time - start_s) * SOUND_RATE)) >= len(samples):
            break
        own = frame.to_ndarray()[0, max(0, -at) : len(samples) - at]
        samples[max(0, at) :][: len(own)], heard = own, heard or len(own) > 0
    return samples if heard else None
