"""Listing in the background: work starts at once, and a slow folder never delays a commit."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from queue import Empty, Full, Queue

from facesift.records import Video

_LOOK_AHEAD = 100_000


class Backlog:
    def __init__(self, videos: Iterable[Video]) -> None:
        self._queue: Queue[Video | Exception | None] = Queue(_LOOK_AHEAD)
        self._closed = False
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
        self._closed = True

    def _fill(self, videos: Iterable[Video]) -> None:
        try:
            for video in videos:
                self.found += 1
                if not self._put(video):
                    return
        except Exception as error:  # handed to the job's thread, which raises it
            self._put(error)
        else:
            self._put(None)

    def _put(self, item: Video | Exception | None) -> bool:
        while not self._closed:
            with suppress(Full):
                self._queue.put(item, timeout=0.5)
                return True
        return False
