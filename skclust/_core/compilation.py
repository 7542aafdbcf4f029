"""Decorators that compile functions on first use, and a disk cache that is safe to share."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

Compiled = Callable[..., Any]

_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Compiled) -> Compiled:
    """Compile a serial function that Python calls, and cache it on disk.

    It cannot allocate or return arrays. That spares it numba's reference counts, which are
    atomic operations in the middle of hot loops.
    """
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _SignatureCache(function)
    return dispatcher


def subkernel(function: Compiled) -> Compiled:
    """Compile a function that only kernels call. It is inlined, and cached inside them."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


class _SignatureCache(NullCache):
    """numba's cache, with a file name of its own for each signature, target and source text.

    numba alone misses edits to a callee in another file, and lets two processes that save
    different signatures swap their entries. It also raises where it cannot write or finds a
    damaged file; here any such failure only costs a compilation.
    """

    def __init__(self, function: Any) -> None:
        self._function = function

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):
            # load_overload would first import the whole compiler, which takes a fifth of a
            # second. Finished code needs only the runtime.
            rtsys.initialize(target_context)
            return self._files(sig, target_context)._load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        with suppress(Exception):
            files = self._files(sig, cres.target_context)
            files.flush()  # Saving reads the old index, which may be damaged.
            files.save_overload(sig, cres)

    def _files(self, signature: Any, target_context: Any) -> FunctionCache:
        function = self._function
        identity = (
            signature,
            target_context.codegen().magic_tuple(),
            numba.config.BOUNDSCHECK,
            _source_digest(Path(function.__code__.co_filename).parent),
            _source_digest(Path(__file__).parent),
        )
        renamed = FunctionType(function.__code__, function.__globals__)
        renamed.__qualname__ = f"{function.__qualname__}_{_digest(repr(identity).encode())}"
        return FunctionCache(renamed)


@cache
def _source_digest(folder: Path) -> str:
    """Summarise a folder's sources. A kernel calls only into its own folder and this one."""
    return _digest(b"".join(path.read_bytes() for path in sorted(folder.rglob("*.py"))))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would wait on numba's lock for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
