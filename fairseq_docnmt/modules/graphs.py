"""Recording a computation of fixed shapes as a CUDA graph, so that replaying it costs one launch."""

from collections.abc import Callable
from typing import TypeVar

import torch

Result = TypeVar("Result")


def record(
    function: Callable[[], Result], device: torch.device, pool: tuple[int, int] | None = None
) -> Callable[[], Result]:
    """`function` must read its inputs from tensors that stay in place, never wait for the device, and do no harm when
    it runs twice. Each replay overwrites the outputs. Without CUDA, replaying is calling it."""
    if device.type != "cuda":
        return function
    side_stream = torch.cuda.Stream()
    side_stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side_stream):
        function()  # Libraries set themselves up on their first call, which cannot be recorded.
    torch.cuda.current_stream().wait_stream(side_stream)
    graph = torch.cuda.CUDAGraph()
    # fairseq's data loader pins memory on another thread meanwhile.
    with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):  # type: ignore[arg-type]
        outputs = function()

    def replay() -> Result:
        graph.replay()
        return outputs

    return replay
