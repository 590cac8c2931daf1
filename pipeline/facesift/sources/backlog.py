"""Listing in the background: work starts at once, and a slow folder never delays a commit."""

import threading
from collections.abc import Iterable
from queue import Empty, SimpleQueue

from facesift.core.records import Video

_LOOK_AHEAD = 100_000
# Waking for each free place would cost more than deciding that a video is done.
_PAUSE_S = 0.5


class Backlog:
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
