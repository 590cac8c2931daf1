"""Turning decoded pictures into the frames that a player shows: progressive, SDR, square pixels and
upright. Each frame can give a burst of those that follow it."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import av
import cv2
import numpy as np
from av.filter import Graph
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import VideoReformatter

from facesift.core.records import Frame, Image
from facesift.media.aperture import Margins
from facesift.media.container import check_size
from facesift.media.decoder import Decoder, Picture

_BT709, _UNSPECIFIED, _BT2020 = 1, 2, 9
# The scaler refuses any other tag. Players then guess, and a guess still shows the face.
_MATRICES = (0, 1, 2, 4, 5, 6, 7, 9)
_WIDE_MATRICES = (10, 14)  # BT.2020 with constant luminance, ICtCp
_PRIMARIES = (1, 2, 4, 5, 6, 7, 8, 9, 11, 12, 22)
_HDR_TRANSFERS = (16, 18)  # PQ, HLG
_IDENTITY = (1, 0, 0, 1)
# Faster video is thinned to between 24 and 38 frames a second. Under 9, motion cannot be followed.
_SHORTEST_STEP_S, _LONGEST_STEP_S = 0.026, 0.11
_LONGEST_S = 0.8


class Display:
    def __init__(self, pixel_aspect: float | None, margins: Margins) -> None:
        self._pixel_aspect, self._margins = pixel_aspect, margins
        self._matrix: tuple[int, ...] | None = None
        self._plain = VideoReformatter()

    def render(self, picture: Picture) -> Image:
        frame = picture.frame
        width = max(1, round(frame.width * (self._pixel_aspect or picture.pixel_aspect)))
        check_size(max(width, frame.width), frame.height)
        # Read once: PyAV's side data forms a reference cycle that keeps its frame alive.
        self._matrix = self._matrix or _display_matrix(frame)
        if frame.interlaced_frame:
            frame = _deinterlace(picture)
        return upright(self._margins.cut(to_rgb(frame, width, self._plain)), *self._matrix)


def to_rgb(frame: av.VideoFrame, width: int, plain: VideoReformatter) -> Image:
    if frame.colorspace not in _MATRICES:
        frame.colorspace = _BT2020 if frame.colorspace in _WIDE_MATRICES else _UNSPECIFIED
    if frame.color_primaries not in _PRIMARIES:
        frame.color_primaries = _BT2020  # they are heeded only for HDR
    # Despite PyAV's docstring, a destination transfer and primaries do convert the pixels.
    target = _BT709 if frame.color_trc in _HDR_TRANSFERS else None
    reformatter = _tone_mapper(frame.color_trc, width, frame.height) if target else plain
    rgb = reformatter.reformat(
        frame,
        width=width,
        format="rgb24",
        interpolation="BICUBIC",
        src_color_range=frame.color_range,
        dst_color_trc=target,
        dst_color_primaries=target,
        threads=1,
    )
    return np.asarray(rgb.to_ndarray(), np.uint8)


@lru_cache(maxsize=4)
def _tone_mapper(*_kind_of_picture: int) -> VideoReformatter:
    """Kept from video to video, and for HDR alone: building its table takes seconds."""
    return VideoReformatter()


def _display_matrix(frame: av.VideoFrame) -> tuple[int, ...]:
    """The whole matrix, because `frame.rotation` reads a mirrored video as upside down."""
    data = frame.side_data.get("DISPLAYMATRIX")
    if data is None:
        return _IDENTITY
    return tuple(np.frombuffer(bytes(data), np.int32)[[0, 1, 3, 4]].tolist())


def upright(image: Image, a: int, b: int, c: int, d: int) -> Image:
    """A stored pixel (x, y) is shown at (ax + cy, bx + dy); only right angles are honoured."""
    if abs(b) > abs(a):
        image, a, d = np.asarray(cv2.transpose(image)), c, b
    if a < 0:
        image = np.asarray(cv2.flip(image, 1))
    if d < 0:
        image = np.asarray(cv2.flip(image, 0))
    return image


def _deinterlace(picture: Picture) -> av.VideoFrame:
    """Combing is high-frequency signal to a wavelet detector. Still areas keep both fields."""
    frame = picture.frame
    before, after = (
        [other] if other and _layout(other) == _layout(frame) else []
        for other in (picture.before, picture.after)
    )
    graph = Graph()
    graph.threads = 1
    graph.link_nodes(
        graph.add_buffer(
            width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base
        ),
        graph.add("bwdif", "mode=send_frame"),
        graph.add("buffersink"),
    ).configure()
    for each in (*before, frame, *after, None):
        graph.vpush(each)
    return [graph.vpull() for _ in (*before, frame)][-1]


def _layout(frame: av.VideoFrame) -> tuple[int, int, str]:
    return frame.width, frame.height, frame.format.name


def frame_of(picture: Picture, decoder: Decoder, display: Display, index: int) -> Frame:
    """`picture` is the one that the decoder has just given."""
    image = display.render(picture)

    def burst() -> Iterator[Image]:
        for each in _paced(decoder, picture):
            yield image if each is picture else display.render(each)

    return Frame(decoder.time_of(picture), image, index, burst, partial(_quantiser, picture.frame))


def _quantiser(frame: av.VideoFrame) -> float:
    """Of its coarser blocks, since an encoder spends its bits on what stands still."""
    # Not `frame.side_data`, which would tie the frame into a reference cycle.
    found: Any = SideDataContainer(frame).get("VIDEO_ENC_PARAMS")  # type: ignore[call-arg]
    if found is None:
        return 0
    return float(np.quantile(found.qp_map(), 0.75)) - 6 * (frame.format.components[0].bits - 8)


def _paced(decoder: Decoder, start: Picture) -> Iterator[Picture]:
    taken_s: list[float] = []
    for picture in decoder.run_from(start):
        time_s = decoder.time_of(picture)
        if taken_s and time_s - taken_s[-1] < _SHORTEST_STEP_S:
            continue
        if taken_s and (time_s - taken_s[-1] > _LONGEST_STEP_S or time_s - taken_s[0] > _LONGEST_S):
            return
        taken_s.append(time_s)
        yield picture
