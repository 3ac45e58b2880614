"""Running the text pipeline over a stream, a chunk at a time and in order."""

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import islice
from signal import SIG_IGN, SIGINT, signal
from typing import TypeVar

from fairseq_docnmt.text.chunks import chunked
from fairseq_docnmt.text.pipeline import Pipeline

Item = TypeVar("Item")
Result = TypeVar("Result")
CHUNK_LINES = 2000

_worker_pipelines: list[Pipeline] = []


def map_chunks(
    function: Callable[[Sequence[Pipeline], list[Item]], Result],
    pipelines: Sequence[Pipeline],
    items: Iterable[Item],
    workers: int,
) -> Iterator[Result]:
    """The first chunk runs here, so short files start no process. Few chunks are in flight, so memory stays flat."""
    chunks = chunked(items, CHUNK_LINES)
    for chunk in islice(chunks, 1) if workers > 1 else chunks:
        yield function(pipelines, chunk)
    pending: deque[Future[Result]] = deque()
    with ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(pipelines,)) as pool:
        for chunk in chunks:
            pending.append(pool.submit(_run, function, chunk))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _start_worker(pipelines: Sequence[Pipeline]) -> None:
    signal(SIGINT, SIG_IGN)  # The parent ends the pool.
    _worker_pipelines[:] = pipelines
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A killed parent cannot end its pool, whose workers would wait for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(function: Callable[[Sequence[Pipeline], list[Item]], Result], chunk: list[Item]) -> Result:
    return function(_worker_pipelines, chunk)
