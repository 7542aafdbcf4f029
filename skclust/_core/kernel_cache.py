"""Loading a kernel that was built into the package or compiled before, and saving a new one.

numba's own cache misses edits to a callee in another file, lets two processes swap their entries,
and reads only where it can write. Here an entry is named by the code that the kernel reaches, so
it is never stale. This module uses numba's private names, and falls back on numba's cache.
"""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba

from skclust._core import kernel_files, machine_code, processor
from skclust._core.fingerprint import describe_type, digest, fingerprint, is_unchanged
from skclust._core.public import warn

_SETTINGS = ["BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT"]


def enable_cache(dispatcher: Any) -> None:
    """Cache a numba function's compilations."""
    if hasattr(dispatcher, "_cache"):
        dispatcher._cache = _KernelCache(dispatcher)
        dispatcher.compile = partial(dispatcher._cache.releasing_locks, dispatcher.compile)
    else:
        _fall_back(dispatcher)


class _KernelCache:
    """What numba's dispatcher asks of a cache."""

    cache_path = None

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher
        self._locks = ExitStack()

    def releasing_locks(self, compile_or_load: Callable[[Any], Any], signature: Any) -> Any:
        with self._locks:
            return compile_or_load(signature)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            content = self._find(self._file_name(signature), context)
            return None if content is None else machine_code.unpack(content, context)
        except Exception:
            _fall_back(self._dispatcher)
            replacement = self._dispatcher._cache
            return None if replacement is self else replacement.load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            # Dynamic globals are addresses, which are only good in this process.
            if result.library.has_dynamic_globals or not is_unchanged(self._dispatcher):
                return
            paths = _cache_paths(self._file_name(signature), result.target_context)
            content = machine_code.pack(result)
        except Exception:
            _fall_back(self._dispatcher)
            return
        if not any(kernel_files.write(path, content) for path in paths):
            _warn_once(
                "skclust has nowhere to save its compiled kernels, so each process compiles them "
                "again. Set NUMBA_CACHE_DIR to a folder that it can write."
            )

    def _file_name(self, signature: Any) -> str:
        function = self._dispatcher.py_func
        settings = [getattr(numba.config, name) for name in _SETTINGS]
        variant = function.__module__, function.__qualname__, describe_type(signature), settings
        version = fingerprint(self._dispatcher), processor.TOOLCHAIN, machine_code.FORMAT
        return "-".join([function.__name__, *map(_short_digest, (variant, version))]) + ".kernel"

    def _find(self, name: str, context: Any) -> bytes | None:
        """Return an entry's content. If there is none, other processes now wait for ours."""
        level = processor.BUILT_LEVEL
        if level and (content := kernel_files.read(processor.BUILT_KERNELS / level.folder / name)):
            return content
        paths = _cache_paths(name, context)
        if content := _read_first(paths):
            return content
        self._locks.enter_context(kernel_files.reserve(paths[0]))
        return _read_first(paths)


def _cache_paths(name: str, context: Any) -> list[Path]:
    model = _processor_model(context.codegen())
    return [folder.joinpath(model, name) for folder in kernel_files.cache_folders()]


@cache
def _processor_model(codegen: Any) -> str:
    return _short_digest(codegen.magic_tuple())


def _read_first(paths: list[Path]) -> bytes | None:
    return next(filter(None, map(kernel_files.read, paths)), None)


def _short_digest(value: Any) -> str:
    return digest(repr(value).encode())[:16]


def _fall_back(dispatcher: Any) -> None:
    _warn_once(
        f"skclust's kernel cache does not work with numba {numba.__version__}, so numba's own is "
        "used. Upgrade skclust, and then delete its __pycache__ folders."
    )
    with suppress(RuntimeError):  # numba has nowhere to write.
        dispatcher.enable_caching()


_warn_once = cache(warn)
