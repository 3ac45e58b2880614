"""Settings of the whole process. Commands tune them; a library call leaves them as it found them."""

import ctypes
import gc
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    """Make torch faster, for everything in this process: turn cuDNN's attention off, and let glibc reuse memory."""
    import torch

    # cuDNN attention plans anew for each batch shape, which makes the first epoch several times slower.
    torch.backends.cuda.enable_cudnn_sdp(False)
    # glibc returns each large tensor to the kernel, and every page of the next one faults again.
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt:
        mallopt(_M_MMAP_THRESHOLD, 1 << 30)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)


def hide_deprecations() -> None:
    """hydra and torch warn of calls that fairseq makes, which users cannot change and which bury real messages."""
    warnings.filterwarnings("ignore", category=UserWarning, module=r"hydra\.")
    for message in (
        r"\s*'config' is validated against ConfigStore",
        r"`torch\.cuda\.amp\.autocast",
        r"`torch\.jit\.\w+` is deprecated",
        r"`torch\.nn\.utils\.weight_norm",
        r"'pin_memory' argument is set",
        r"Support for mismatched key_padding_mask",
        r"Using (a )?non-full backward hook",
        r"Positional args are being deprecated",
        r".*quantized tensor creation functions",
        r"amp_C fused kernels unavailable",
        r"Sparse invariant checks are implicitly disabled",
    ):
        warnings.filterwarnings("ignore", message)


def return_freed_memory() -> None:
    """Before waiting for another process. The heap that a public model has used stays at gigabytes."""
    import torch

    gc.collect()
    torch.cuda.empty_cache()
    trim_heap()


def trim_heap() -> None:
    """Give the heap's free pages back to the system."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def keep_few_kernels() -> None:
    """For training, before its first matrix product. Each batch has a new number of rows, and oneDNN would keep a
    thousand kernels that are never used again: gigabytes, with the gaps that they leave in the heap."""
    for cache in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "64")


@contextmanager
def keeping_for_good() -> Iterator[None]:
    """For a command's imports. Or each full collection of garbage, the last at exit, would walk through all they make."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()


@contextmanager
def keeping_process_settings() -> Iterator[None]:
    """For imports. Importing fairseq configures the root logger, and many libraries add filters for warnings."""
    root = logging.getLogger()
    level, handlers = root.level, list(root.handlers)
    root.addHandler(logging.NullHandler())  # With a handler in place, `basicConfig` does nothing.
    try:
        with warnings.catch_warnings():
            yield
    finally:
        root.setLevel(level)
        root.handlers[:] = handlers
