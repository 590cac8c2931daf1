"""Environment variables that a library wants, kept from the program that calls us."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def temporary_environment(**defaults: str) -> Iterator[None]:
    """Whatever the block itself sets is put back too."""
    before = dict(os.environ)
    os.environ.update(defaults | before)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before.items() - os.environ.items())
