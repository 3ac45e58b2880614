"""A stream in pieces of a fixed size."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def chunked(items: Iterable[Item], size: int, has_paused: Callable[[], bool] | None = None) -> Iterator[list[Item]]:
    """Yield lists of `size` items. A list ends sooner where `has_paused` says that the next item is slow to come."""
    chunk = []
    for item in items:
        chunk.append(item)
        if len(chunk) == size or (has_paused and has_paused()):
            yield chunk
            chunk = []
    if chunk:
        yield chunk
