"""Memory: aligned arrays, scratch space, and refusal of what the machine cannot hold."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

# Returns an aligned, uninitialised array for a purpose, a shape and a dtype.
Allocator = Callable[[str, tuple[int, ...], Any], np.ndarray]

_NEVER_REFUSED = 1 << 27  # Small requests skip the import and the system call.
_MAX_SCRATCH_BYTES = 1 << 22

_scratch = threading.local()


class RequestTooLargeError(MemoryError, ValueError):
    """A ValueError like any other bad request, which ``except MemoryError`` also catches."""


def check_memory(n_bytes: float, purpose: str, advice: str) -> None:
    """Raise before an allocation that exceeds the machine's memory."""
    if n_bytes <= _NEVER_REFUSED:
        return
    import psutil

    if n_bytes > (total := psutil.virtual_memory().total):
        raise RequestTooLargeError(
            f"{purpose} needs {n_bytes / 1e9:,.1f} GB of memory, and this machine has "
            f"{total / 1e9:,.1f} GB. {advice}"
        )


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return an array that starts on a cache line, so that no vector straddles two."""
    buffer = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, buffer, -buffer.ctypes.data % 64)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return aligned zeros."""
    array = aligned_empty(shape, dtype)
    array.fill(0)
    return array


def lasting(purpose: str, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Allocate an array to keep."""
    return aligned_empty(shape, dtype)


def scratch(purpose: str, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Lend an array until this thread's next request for the same purpose.

    Fresh pages cost more to fault in than a kernel takes to fill them.
    """
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    if n_bytes > _MAX_SCRATCH_BYTES:
        return aligned_empty(shape, dtype)
    if len(getattr(_scratch, purpose, ())) <= n_bytes:
        setattr(_scratch, purpose, aligned_empty((n_bytes + 1,), np.uint8))
    return np.ndarray(shape, dtype, getattr(_scratch, purpose))
