"""Where, among a file's bytes, one recording ends and another begins."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np
from numpy.typing import NDArray

from facesift.media.boxes import boxes
from facesift.media.signatures import BYTES_BEFORE, CONTAINERS, HEAD_BYTES, REPEATING
from facesift.media.source import Source

_MOST_BOXES = 8  # of an MP4 that is not in fragments
_TS_BYTES = 188
_TS_STRIDES = (188, 192, 204)
_TS_PACKETS_AT_ONCE = 20_000
# Streams that run side by side take turns far more often than this many pictures.
_SHORTEST_RUN = 10
_MOST_TABLES = 8  # packets of them, ahead of a stream's first picture
_VIDEO_STREAM_TYPES = (0x01, 0x02, 0x10, 0x1B, 0x24, 0x33, 0xEA)  # MPEG-1 to H.266, and VC-1


def container_starts(source: Source, after: int = 0, within: str | None = None) -> list[int]:
    """Those past `after`, which is inside a container of the format `within`."""
    names, starts = list(CONTAINERS), []
    for offset, which in source.find(*CONTAINERS.values(), start=after):
        name = names[which]
        if name != within or name not in REPEATING:
            start = offset - BYTES_BEFORE.get(name, 0)
            starts.append(_with_its_tables(source, start, _TS_BYTES) if name == "mpegts" else start)
        within = name
    return [start for start in starts if start > after]


def runs_past_its_end(source: Source, format_name: str) -> bool:
    """By its own lengths. FFmpeg would mix such a file's recordings up without a word."""
    if format_name == "mov":
        return [kind for kind, _ in islice(boxes(source), _MOST_BOXES)].count(b"ftyp") > 1
    if format_name == "avi":
        following = source.at(8 + int.from_bytes(source.at(4, 4), "little"), 12)
        return following[8:] not in (b"", b"AVIX")
    return False


def cut_at(source: Source, starts: list[int]) -> list[Source]:
    return [source.window(start, stop) for start, stop in pairwise([*starts, source.size])]


def form_fields(source: Source, boundary: bytes) -> Iterator[tuple[bytes, Source]]:
    """The headers and the body of each field of a multipart form."""
    starts = [offset for offset, _ in source.find(re.compile(re.escape(boundary)))]
    for each in cut_at(source, starts):
        headers = re.match(rb".*?\r?\n\r?\n", each.head(HEAD_BYTES), re.DOTALL)
        if headers:
            line_end = 2 if each.at(each.size - 2, 2) == b"\r\n" else 1
            yield headers[0], each.window(headers.end(), each.size - line_end)


def stream_changes(source: Source) -> list[int]:
    """Where an MPEG-TS moves its video to another PID or codec. PyAV follows neither."""
    head = source.head(HEAD_BYTES)
    grids = ((first, stride) for stride in _TS_STRIDES for first in range(stride))
    first, stride = next(((f, s) for f, s in grids if set(head[f::s]) == {0x47}), (0, _TS_BYTES))
    step = stride * _TS_PACKETS_AT_ONCE
    pictures, changes, codecs = [], [], dict[int, int]()
    for at in range(first, source.size, step):
        offsets, pids, payloads = _unit_starts(source, at, step, stride)
        is_video = (payloads[:, :3] == (0, 0, 1)).all(axis=1) & (payloads[:, 3] >> 4 == 0xE)
        pictures.append(np.stack([offsets, pids])[:, is_video])
        is_map = (payloads[:, :2] == (0, 2)).all(axis=1)
        for offset, table in zip(offsets[is_map].tolist(), payloads[is_map], strict=True):
            listed = dict(_video_codecs(table.tobytes()))
            changes += [offset] * any(codecs.get(pid, now) != now for pid, now in listed.items())
            codecs |= listed
    offsets, pids = np.concatenate(pictures, axis=1)
    runs = np.flatnonzero(np.diff(pids, prepend=-1, append=-1))
    is_long = np.diff(runs) >= _SHORTEST_RUN
    changes += offsets[runs[1:-1][is_long[:-1] & is_long[1:]]].tolist()
    return sorted({_with_its_tables(source, offset, stride) - first for offset in changes})


def _unit_starts(
    source: Source, start: int, count: int, stride: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.uint8]]:
    """The offsets, PIDs and payloads of the packets that begin a PES packet or a table."""
    data = source.at(start, count)
    packets = np.frombuffer(data + bytes(-len(data) % stride), np.uint8).reshape(-1, stride)
    places = np.flatnonzero((packets[:, 0] == 0x47) & (packets[:, 1] & 0x40 > 0))
    headers = packets[places, :5].astype(np.int64)
    begins = 4 + (headers[:, 3] & 0x20 > 0) * (1 + headers[:, 4])
    columns = np.minimum(begins[:, None] + np.arange(_TS_BYTES - 4), _TS_BYTES - 1)
    pids = (headers[:, 1] & 0x1F) << 8 | headers[:, 2]
    return start + places * stride, pids, np.take_along_axis(packets[places], columns, axis=1)


def _video_codecs(program_map: bytes) -> Iterator[tuple[int, int]]:
    """The PID and stream type of each video stream that the table's first packet lists."""

    def field(at: int, bits: int) -> int:
        return int.from_bytes(program_map[at : at + 2]) & (1 << bits) - 1

    at, end = 13 + field(11, 12), min(field(2, 12), len(program_map))
    while at + 5 <= end:
        if program_map[at] in _VIDEO_STREAM_TYPES:
            yield field(at + 1, 13), program_map[at]
        at += 5 + field(at + 3, 12)


def _with_its_tables(source: Source, offset: int, stride: int) -> int:
    for _ in range(_MOST_TABLES):
        before = source.at(offset - stride, 8) if offset >= stride else b""
        starts_unit = len(before) == 8 and before[0] == 0x47 and before[1] & 0x40
        # A small picture is one packet too, but is padded or has a start code.
        if not starts_unit or before[4:7] == b"\0\0\1" or (before[3] & 0x20 and before[4] > 1):
            break
        offset -= stride
    return offset
