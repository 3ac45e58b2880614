"""Weights that lie in a mapped file. Once they are laid out anew for their products, their pages can go."""

import ctypes
import mmap

from torch import Tensor


def mark_as_mapped(weight: Tensor) -> None:
    """Only for a weight that is exactly as its file has it. A later change, in place or not, voids the mark."""
    weight.mapped_at = weight.data_ptr(), weight._version  # type: ignore[attr-defined]


def release_pages(weight: Tensor) -> None:
    """Give a mapped weight's memory back to the system, which reads the file again if the weight is used."""
    if getattr(weight, "mapped_at", None) != (weight.data_ptr(), weight._version):
        return
    start = -(-weight.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
    size = (weight.data_ptr() + weight.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
    if size > 0:
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), mmap.MADV_DONTNEED)
