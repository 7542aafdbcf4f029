"""The thread limits of BLAS and OpenMP: reading them, and limiting BLAS while the pool runs.

Some libraries have a limit for each thread. Others have one for the process, which the first of
several overlapping callers lowers and the last one restores.
"""

import ctypes
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import product

import scipy.linalg  # noqa: F401  Loads SciPy's BLAS before the controller looks for it.
import sklearn  # noqa: F401  Likewise OpenMP.
from threadpoolctl import LibController, ThreadpoolController

Limits = dict[LibController, int]

_lock = threading.RLock()
_callers: set[int] = set()  # The threads inside ``one_thread``.
_process_limits: Limits = {}  # What the first of them found.


def thread_limits() -> list[int]:
    """Return the limits that the user has left on the libraries. A build's default is none."""
    with _lock:
        limits = _limits_of(_libraries()) | _process_limits
    return [limit for library, limit in limits.items() if limit != _built_in_limit(library)]


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS to one thread. It is not reentrant."""
    with _lock:  # Two first calls at once would each make their own controllers.
        own = _limits_of(_blas(per_thread=True))
    try:
        _set_limits(dict.fromkeys(own, 1))
        with _lock:
            if not _callers:
                _process_limits.update(_limits_of(_blas(per_thread=False)))
                _set_limits(dict.fromkeys(_process_limits, 1))
            _callers.add(threading.get_ident())
        yield
    finally:
        with _lock:
            _callers.discard(threading.get_ident())
            if not _callers:
                _restore_process_limits()
        _set_limits(own)


def limit_this_thread() -> None:
    """Lower for good the limits that belong to the calling thread alone."""
    _set_limits(dict.fromkeys(_blas(per_thread=True), 1))


@cache
def _libraries() -> list[LibController]:
    """Return the libraries that can use threads. A serial build's limit of 1 says nothing."""
    found = ThreadpoolController().lib_controllers
    return [
        lib for lib in found if lib.num_threads and _layer(lib) not in ("disabled", "sequential")
    ]


@cache
def _blas(*, per_thread: bool) -> list[LibController]:
    found = [lib for lib in _libraries() if lib.user_api == "blas"]
    return [
        lib for lib in found if per_thread == (lib.internal_api == "mkl" or _layer(lib) == "openmp")
    ]


@cache
def _built_in_limit(library: LibController) -> int | None:
    """Return the limit that a library has of itself, where that may be below the core count."""
    if f"{library.internal_api.upper()}_NUM_THREADS" in os.environ:
        return None
    if library.internal_api == "blis":  # It is serial unless told otherwise.
        return 1
    for prefix, suffix in product(["", "scipy_"], ["", "64_", "_64"]):
        if describe := getattr(library.dynlib, f"{prefix}openblas_get_config{suffix}", None):
            describe.restype = ctypes.c_char_p
            most = re.search(rb"MAX_THREADS=(\d+)", describe())
            return int(most[1]) if most else None
    return None


def _layer(library: LibController) -> str | None:
    return getattr(library, "threading_layer", None)


def _limits_of(libraries: list[LibController]) -> Limits:
    return {library: library.num_threads for library in libraries}


def _set_limits(limits: Limits) -> None:
    for library, limit in limits.items():
        if library.num_threads != limit:
            # threadpoolctl lets only one thread set OpenBLAS' limit, but any caller may be last.
            release = getattr(library, "clear_controlling_thread", lambda force: None)
            release(force=True)
            library.set_num_threads(limit)
            release(force=True)


def _restore_process_limits() -> None:
    # A limit that is no longer 1 was set by someone else in the meantime, and stays.
    _set_limits({lib: limit for lib, limit in _process_limits.items() if lib.num_threads == 1})
    _process_limits.clear()


def _forget_callers() -> None:
    global _lock
    _lock = threading.RLock()
    _callers.clear()
    _restore_process_limits()


_libraries()  # The search grows with each library that the process loads, so it is cheapest now.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _lock.acquire(),
        after_in_parent=lambda: _lock.release(),
        after_in_child=_forget_callers,
    )
