"""A file's bytes, or a stretch of them that is read as a file of its own."""

import os
import re
from collections.abc import Iterator
from copy import copy
from typing import BinaryIO

from facesift.storage.files import unavailable

_CHUNK_BYTES = 4 * 2**20
_LONGEST_MATCH = 256


class Source:
    """It has no name, so that FFmpeg judges it by its content alone."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._start = self._place = 0
        self.size = file.seek(0, os.SEEK_END)
        self.format_name: str | None = None  # for one that FFmpeg would not recognise
        self._overlay: dict[int, int] = {}  # bytes by their place in the file
        self.failures: list[Exception] = []  # shared with its windows

    def window(self, start: int, stop: int | None = None) -> "Source":
        window = copy(self)
        window._start, window._place = self._start + start, 0
        window.size = (self.size if stop is None else stop) - start
        return window

    def read(self, count: int = -1) -> bytes:
        data = self.at(self._place, self.size if count < 0 else count)
        self._place += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        place = offset + (0, self._place, self.size)[whence]
        if place < 0:  # a damaged index points to an impossible place
            return -1
        self._place = place
        return place

    def tell(self) -> int:
        return self._place

    def head(self, count: int) -> bytes:
        return self.at(0, count)

    def at(self, offset: int, count: int) -> bytes:
        """Without moving FFmpeg's place in the file."""
        left, pieces = min(count, self.size - offset), []
        if left <= 0 or self.failures:
            return b""
        try:
            self._file.seek(self._start + offset)
            while left and (piece := self._file.read(left)):
                pieces.append(piece)
                left -= len(piece)
        except Exception as error:  # it cannot pass through FFmpeg
            self.failures.append(unavailable(error) if isinstance(error, OSError) else error)
        data = bytearray().join(pieces)
        for place, value in self._overlay.items():
            if 0 <= (at := place - self._start - offset) < len(data):
                data[at] = value
        return bytes(data)

    def read_as(self, offset: int, data: bytes) -> None:
        """From now on, in every window. The file itself is not changed."""
        self._overlay.update(enumerate(data, self._start + offset))

    def find(self, *patterns: re.Pattern[bytes], start: int = 0) -> Iterator[tuple[int, int]]:
        """Each match's offset and its pattern's number, in one pass and in order."""
        for offset in range(start, self.size, _CHUNK_BYTES):
            behind = min(offset, _LONGEST_MATCH)  # for patterns that look back
            chunk = self.at(offset - behind, behind + _CHUNK_BYTES + _LONGEST_MATCH)
            yield from sorted(
                (offset + found.start() - behind, number)
                for number, pattern in enumerate(patterns)
                for found in pattern.finditer(chunk, behind)
                if found.start() < behind + _CHUNK_BYTES
            )
