"""A stream in pieces of a fixed size."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def chunked(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """As `itertools.batched`, which needs Python 3.12."""
    iterator = iter(items)
    return iter(lambda: list(islice(iterator, size)), [])
