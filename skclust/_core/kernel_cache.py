"""A disk cache of compiled kernels that is safe to share, to damage and to make read-only.

numba's own cache misses edits to a callee in another file, lets two processes swap their entries,
and reads only where it can write. Here each entry is one file, named by a hash of the signature,
the processor and the code that the kernel reaches.
"""

import pickle
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import llvmlite
import numba

from skclust._core.fingerprint import describe_type, digest, fingerprint
from skclust._core.public import warn

_DIGEST_LENGTH = 20


def enable_cache(dispatcher: Any) -> None:
    """Cache a numba function's compilations."""
    if hasattr(dispatcher, "_cache"):
        dispatcher._cache = _KernelCache(dispatcher)
    else:
        _fall_back(dispatcher)


class _KernelCache:
    """What numba's dispatcher asks of a cache. It uses numba's private names."""

    cache_path = None

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher
        self._folder = Path(dispatcher.py_func.__code__.co_filename).parent

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            from numba.core.compiler import CompileResult
            from numba.core.runtime import rtsys

            rebuild, _ = CompileResult._rebuild, CompileResult._reduce
            if (content := _read(self._paths(signature, context))) is None:
                return None
            rtsys.initialize(context)  # Finished code does not need the slow rest of the compiler.
            return rebuild(context, *pickle.loads(content))
        except Exception:
            _fall_back(self._dispatcher)
            replacement = self._dispatcher._cache
            return None if replacement is self else replacement.load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            from numba.core.serialize import dumps

            if result.library.has_dynamic_globals:  # Addresses are only good in this process.
                return
            paths, content = self._paths(signature, result.target_context), dumps(result._reduce())
        except Exception:
            _fall_back(self._dispatcher)
            return
        if paths and not any(_write(path, content) for path in paths):
            _warn_once(
                "skclust has nowhere to save its compiled kernels, so each process compiles them "
                "again. Set NUMBA_CACHE_DIR to a folder that it can write."
            )

    def _paths(self, signature: Any, context: Any) -> list[Path]:
        """Return the places for an entry, best first."""
        from numba.misc.appdirs import user_cache_dir

        if (code := fingerprint(self._dispatcher)) is None:
            return []
        function = self._dispatcher.py_func
        identity = (
            (code, describe_type(signature), context.codegen().magic_tuple()),
            (numba.config.BOUNDSCHECK, repr(numba.config.OPT)),
            (numba.__version__, llvmlite.__version__),
            (sys.implementation.cache_tag, getattr(sys, "abiflags", "")),
        )
        name = f"{function.__name__}-{digest(repr(identity).encode())}.kernel"
        chosen = numba.config.CACHE_DIR
        first = Path(chosen, "skclust") if chosen else self._folder / "__pycache__"
        return [first / name, Path(user_cache_dir("numba", False), "skclust", name)]


def _read(paths: list[Path]) -> bytes | None:
    """Return the content of the first file that is whole."""
    for path in paths:
        with suppress(OSError):
            stored = path.read_bytes()
            checksum, content = stored[:_DIGEST_LENGTH], stored[_DIGEST_LENGTH:]
            if checksum == digest(content).encode():
                return content
    return None


def _write(path: Path, content: bytes) -> bool:
    draft = path.with_name(uuid4().hex)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(digest(content).encode() + content)
        draft.replace(path)
    except OSError:
        with suppress(OSError):
            draft.unlink()
        return False
    return True


def _fall_back(dispatcher: Any) -> None:
    _warn_once(
        f"skclust's kernel cache does not work with numba {numba.__version__}, so numba's own is "
        "used. Upgrade skclust, and then delete its __pycache__ folders."
    )
    with suppress(RuntimeError):  # numba has nowhere to write.
        dispatcher.enable_caching()


_warn_once = cache(warn)
