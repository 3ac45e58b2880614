"""Two halves of a batch side by side, each on half of the CPU's threads.

A decoding step is a chain of small operations. Sharing each one leaves threads waiting for each other and for Python.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Part = TypeVar("Part")
Result = TypeVar("Result")
_LEAST_ROWS = 128
"""With fewer, the time goes into reading weights, which each lane would do again."""
_splitting = threading.Lock()
"""The number of threads is the process's, so only one caller may change it at a time."""


def lanes_for(sentences: int, beam: int, device: torch.device) -> int:
    can_split = device.type == "cpu" and torch.get_num_threads() % 2 == 0 and not torch.is_autocast_enabled("cpu")
    return 2 if can_split and sentences > 1 and sentences * beam >= _LEAST_ROWS else 1


def side_by_side(function: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    if len(parts) == 1 or not _splitting.acquire(blocking=False):
        return list(map(function, parts))
    threads = torch.get_num_threads()

    def run(part: Part) -> Result:
        torch.get_num_threads()  # A thread's first call resets its count to the process's.
        torch.set_num_threads(threads // len(parts))
        return function(part)

    try:
        with ThreadPoolExecutor(len(parts)) as pool:
            return list(pool.map(run, parts))
    finally:
        torch.set_num_threads(threads)
        _splitting.release()
