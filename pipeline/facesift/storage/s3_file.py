"""One version of an S3 object as a seekable file, fetched by range as it is read."""

import base64
import io
import os
from collections import OrderedDict

from facesift.core.errors import ChangedError
from facesift.core.records import Video
from facesift.core.retry import DELAYS
from facesift.storage.aws import RefusedError
from facesift.storage.s3 import S3, object_version, unavailable_object
from facesift.storage.uris import split_s3_uri

_BLOCK = 128 * 1024
# Up to this size nearly all is needed anyway, and one request costs less than dozens.
_WHOLE_BYTES = 32 * 2**20
_LONGEST_FETCH_BLOCKS = 64
_KEPT_BLOCKS = 2 * _WHOLE_BYTES // _BLOCK


class S3File(io.RawIOBase):
    def __init__(self, s3: S3, video: Video) -> None:
        self._s3, self._video = s3, video
        size, _, self._etag = video.version.partition("-")
        self._size, self._place = int(size), 0
        self._blocks: OrderedDict[int, bytes] = OrderedDict()
        self._run = range(0)  # the blocks fetched since the last jump

    @property
    def is_fetched_whole(self) -> bool:
        return self._size <= _WHOLE_BYTES

    def stored_sha256(self) -> str | None:
        """S3 has it if the object was uploaded in one piece, with that checksum."""
        uri = self._video.uri
        try:
            with DELAYS.waiting():
                about = self._s3.call(
                    "head_object", uri, Key=split_s3_uri(uri)[1], ChecksumMode="ENABLED"
                )
        except RefusedError:
            return None
        is_ours = object_version(about["ContentLength"], about["ETag"]) == self._video.version
        # After an upload in parts, which leaves a dash in the ETag, it is of the parts' checksums.
        if not is_ours or "-" in self._etag or "ChecksumSHA256" not in about:
            return None
        return base64.b64decode(about["ChecksumSHA256"]).hex()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        place = offset + (0, self._place, self._size)[whence]
        if place < 0:
            raise OSError("a seek to before the start")
        self._place = place
        return place

    def read(self, count: int = -1) -> bytes:
        end = self._size if count < 0 else min(self._size, self._place + count)
        pieces = []
        while self._place < end:
            block, skip = divmod(self._place, _BLOCK)
            if block not in self._blocks:
                self._fetch_from(block)
            self._blocks.move_to_end(block)
            pieces.append(self._blocks[block][skip : skip + end - self._place])
            self._place += len(pieces[-1])
        return b"".join(pieces)

    def _fetch_from(self, first: int) -> None:
        if self.is_fetched_whole:
            first, count = 0, _KEPT_BLOCKS
        else:
            # The longer that reading has gone straight on, the further it is likely to go.
            run_start = self._run.start if first == self._run.stop else first
            count = min(_LONGEST_FETCH_BLOCKS, max(2, (first - run_start) // 2))
            self._run = range(run_start, first + count)
        data = self._get(first * _BLOCK, min(self._size, (first + count) * _BLOCK))
        for block, start in enumerate(range(0, len(data), _BLOCK), first):
            self._blocks[block] = data[start : start + _BLOCK]
        while len(self._blocks) > _KEPT_BLOCKS:
            self._blocks.popitem(last=False)

    def _get(self, start: int, stop: int) -> bytes:
        request = {"Range": f"bytes={start}-{stop - 1}", "IfMatch": f'"{self._etag}"'}
        try:
            with DELAYS.waiting():
                answer = self._s3.get(self._video.uri, **request)
        except RefusedError as error:
            is_changed = error.http_status in (412, 416)
            raise ChangedError() if is_changed else unavailable_object(error) from error
        # Not every S3-compatible service honours If-Match.
        version = object_version(self._size, answer["ETag"])
        if version != self._video.version or len(answer["Body"]) != stop - start:
            raise ChangedError
        return bytes(answer["Body"])
