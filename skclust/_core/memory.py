"""Memory: aligned arrays, scratch space, and refusal of what the machine cannot hold."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress
from ctypes import addressof, c_char
from functools import cache
from pathlib import Path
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
    """Raise before an allocation that exceeds the memory limit."""
    if n_bytes > _NEVER_REFUSED and n_bytes > (limit := memory_limit()):
        raise RequestTooLargeError(
            f"{purpose} needs {n_bytes / 1e9:,.1f} GB of memory, and this process may use "
            f"{limit / 1e9:,.1f} GB. {advice}"
        )


def memory_limit() -> int:
    """Return the bytes that the machine, the container and ``ulimit`` allow this process."""
    import psutil

    limits = [psutil.virtual_memory().total, *_cgroup_limits(Path("/"))]
    if hasattr(psutil, "RLIMIT_DATA"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_DATA)[0])
    return min(limit for limit in limits if limit > 0)


@cache
def _cgroup_limits(root: Path) -> list[int]:
    """Return the memory limits of this process's Linux control groups and of those above them."""
    files, limits = [], []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            group = Path(name.lstrip("/"))
            for folder in (group, *group.parents):
                if not controllers:  # Version 2.
                    files.append(folder / "memory.max")
                elif "memory" in controllers.split(","):
                    files.append("memory" / folder / "memory.limit_in_bytes")
    for file in files:
        with suppress(OSError, ValueError):  # No limit is a missing file, or the word "max".
            limits.append(int((root / "sys/fs/cgroup" / file).read_text()))
    return limits


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return an array that starts on a cache line, so that no vector straddles two."""
    buffer = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, buffer, -addressof(c_char.from_buffer(buffer.data)) % 64)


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
