"""Every video that a job's inputs and list name, each once."""

import hashlib
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from queue import Empty, SimpleQueue

from facesift.core.errors import FacesiftError
from facesift.core.records import Video
from facesift.sources.buckets import BucketListing
from facesift.sources.folders import FolderListing
from facesift.sources.selection import Selection
from facesift.storage.inputs import current_version
from facesift.storage.prefetch import prefetched
from facesift.storage.s3 import S3
from facesift.storage.uris import checked_name, is_s3, split_s3_uri

_LOOK_AHEAD = 100_000
# Waking for each free place would cost more than deciding that a video is done.
_PAUSE_S = 0.5


class Listing:
    """Inputs that cannot be listed are refused here, before any work."""

    def __init__(
        self,
        inputs: Sequence[str | os.PathLike[str]],
        listed: Sequence[str],
        s3: S3,
        selection: Selection | None = None,
    ) -> None:
        """`listed` are single videos or folders, and one that is missing gets a row."""
        if not inputs and not listed:
            raise FacesiftError("Nothing to screen; give files, folders, s3:// prefixes or --list.")
        names = [checked_name(each) for each in inputs]
        self._s3, selection = s3, selection or Selection()
        self._folders = FolderListing(
            [name for name in names if not is_s3(name)],
            unchecked=[name for name in listed if not is_s3(name)],
            selection=selection,
        )
        self.passed_over = selection.passed_over
        self.unlisted = self._folders.unlisted
        prefixes = [*filter(is_s3, names), *filter(_is_s3_folder, listed)]
        self._buckets = [BucketListing(prefix, s3, selection) for prefix in prefixes]
        self._objects = [name for name in listed if is_s3(name) and not _is_s3_folder(name)]

    def __iter__(self) -> Iterator[Video]:
        yield from self._folders
        if len(self._buckets) == 1 and not self._objects:
            yield from self._buckets[0]  # it cannot repeat itself, so nothing need be remembered
            return
        versions = prefetched(partial(current_version, s3=self._s3), self._objects)
        yield from _once(*self._buckets, map(Video, self._objects, versions))


def _is_s3_folder(name: str) -> bool:
    return is_s3(name) and (name.endswith("/") or not split_s3_uri(name)[1])


def _once(*sources: Iterable[Video]) -> Iterator[Video]:
    seen: set[bytes] = set()
    for source in sources:
        for video in source:
            digest = hashlib.blake2b(video.uri.encode(), digest_size=15).digest()
            if digest not in seen:
                seen.add(digest)
                yield video


class Backlog:
    """Lists in the background: work starts at once, and a slow folder never delays a commit."""

    def __init__(self, videos: Iterable[Video]) -> None:
        self._queue: SimpleQueue[Video | Exception | None] = SimpleQueue()
        self._closed = threading.Event()
        self.found = 0
        self.exhausted = False
        threading.Thread(target=self._fill, args=[videos], daemon=True).start()

    def take(self, wait_s: float) -> Video | None:
        """None if there is nothing yet, or nothing more."""
        try:
            item = None if self.exhausted else self._queue.get(timeout=wait_s)
        except Empty:
            return None
        if isinstance(item, Exception):
            raise item
        self.exhausted = item is None
        return item

    def close(self) -> None:
        self._closed.set()

    def _fill(self, videos: Iterable[Video]) -> None:
        try:
            for video in videos:
                self.found += 1
                self._queue.put(video)
                while self._queue.qsize() >= _LOOK_AHEAD and not self._closed.is_set():
                    self._closed.wait(_PAUSE_S)
                if self._closed.is_set():
                    return
        except Exception as error:  # handed to the job's thread, which raises it
            self._queue.put(error)
        else:
            self._queue.put(None)
