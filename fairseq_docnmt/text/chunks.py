"""A stream in pieces of a fixed size."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def chunked(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """As `itertools.batched`, which needs Python 3.12."""
    iterator = iter(items)
    return iter(lambda: list(islice(iterator, size)), [])


def chunked_as_they_come(items: Iterable[Item], size: int, has_paused: Callable[[], bool]) -> Iterator[list[Item]]:
    """The same, but a piece also ends where the next item is slow to come."""
    chunk = []
    for item in items:
        chunk.append(item)
        if len(chunk) == size or has_paused():
            yield chunk
            chunk = []
    if chunk:
        yield chunk
