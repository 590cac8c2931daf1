"""Pictures and clips, in memory alone: nothing of a video is left on a disk, even by a kill."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Container, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

Key = tuple[tuple[str, ...], Hashable]  # the ids of the results that it shows, and what it is

_MADE_AT_ONCE = 16


@dataclass(frozen=True)
class Made:
    data: bytes
    media_type: str
    problem: str | None = None  # it may pass, so what has one is not kept


class Cache:
    """What was used longest ago goes first. What two people ask for at once is made once."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes, self._lock = most_bytes, threading.Lock()
        self._answers: OrderedDict[Key, Future[Made]] = OrderedDict()
        self._sizes: dict[Key, int] = {}  # of those that are finished
        self._threads = ThreadPoolExecutor(_MADE_AT_ONCE)

    def get(self, key: Key, make: Callable[[], Made]) -> Future[Made]:
        with self._lock:
            if key not in self._answers:
                self._answers[key] = self._threads.submit(self._make, key, make)
            self._answers.move_to_end(key)
            return self._answers[key]

    def keep_only(self, still_current: Callable[[list[str]], Container[str]]) -> None:
        with self._lock:
            current = still_current([each for ids, _ in self._answers for each in ids])
            for key in [key for key in self._answers if not all(i in current for i in key[0])]:
                self._drop(key)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _make(self, key: Key, make: Callable[[], Made]) -> Made:
        made = None
        try:
            return (made := make())
        finally:
            with self._lock:
                if made is None or made.problem:
                    self._drop(key)
                elif key in self._answers:
                    self._sizes[key] = len(made.data)
                while sum(self._sizes.values()) > self._most_bytes:
                    self._drop(next(each for each in self._answers if each in self._sizes))

    def _drop(self, key: Key) -> None:
        self._answers.pop(key, None)
        self._sizes.pop(key, None)
