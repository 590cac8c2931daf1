"""Several requests at once: with S3, most of the time goes on waiting for each answer."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
Name = TypeVar("Name")

_AT_ONCE = 8


def prefetched(fetch: Callable[[Name], T], names: Iterable[Name]) -> Iterator[T]:
    """Like `map`, and never more than a few answers ahead of the caller."""
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        running: deque[Future[T]] = deque()
        for name in names:
            running.append(threads.submit(fetch, name))
            if len(running) == _AT_ONCE:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
