"""Several requests at once: with S3, most of the time goes on waiting for each answer."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
Name = TypeVar("Name")

_AT_ONCE, _LARGE_AT_ONCE = 8, 2
_LARGE_BYTES = 2**21


def prefetched(
    fetch: Callable[[Name], T], names: Iterable[Name], size: Callable[[T], int] = lambda _: 0
) -> Iterator[T]:
    """Like `map`, and never more than a few answers ahead of the caller: fewer, if large."""
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        running: deque[Future[T]] = deque()
        at_once = _LARGE_AT_ONCE
        for name in names:
            running.append(threads.submit(fetch, name))
            while len(running) >= at_once:
                answer = running.popleft().result()
                at_once = _LARGE_AT_ONCE if size(answer) > _LARGE_BYTES else _AT_ONCE
                yield answer
        while running:
            yield running.popleft().result()
