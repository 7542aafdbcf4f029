"""Where compiled kernels are kept. The files are safe to share, to damage and to make read-only.

Each holds one kernel for one signature, under a checksum and the name of the install that wrote
it. None is written inside the package, where an uninstall would leave it behind.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib.resources.abc import Traversable
from pathlib import Path
from uuid import uuid4

import numba
from numba.misc.appdirs import user_cache_dir

from skclust._core.fingerprint import digest
from skclust._core.processor import TOOLCHAIN

_INSTALL = digest(ascii((sys.prefix, __file__)).encode()).encode()
_RELEASE = f"{sys.modules['skclust'].__version__}-{TOOLCHAIN}".encode()
_LONGEST_WAIT = 30  # Seconds. A process that holds a lock for longer has probably been paused.


def cache_folders() -> list[Path]:
    """Return the places for kernels that are compiled on first use, best first."""
    first = numba.config.CACHE_DIR or Path(sys.prefix, "share")
    return [Path(first, "skclust"), Path(user_cache_dir("numba", False), "skclust")]


def read(path: Traversable) -> bytes | None:
    """Return a file's content, if it is there and whole."""
    with suppress(Exception):  # A zip file has many errors of its own.
        header, content = path.read_bytes().split(b"\n", 1)
        if header.endswith(digest(content).encode()):
            return content
    return None


def write(path: Path, content: bytes) -> bool:
    """Save a kernel in one step, and say whether that worked."""
    draft = path.with_name(uuid4().hex)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(b"%b %b %b\n%b" % (_INSTALL, _RELEASE, digest(content).encode(), content))
        draft.replace(path)
    except OSError:
        _remove(draft)
        return False
    _remove_earlier_releases(path.parent, _RELEASE)
    # Versions of a kernel from before and after an edit differ only in the last part of the name.
    for version, _ in _own_files(path.parent, path.name.rpartition("-")[0]):
        if version != path:
            _remove(version)
    return True


@cache
def _remove_earlier_releases(folder: Path, current: bytes) -> None:
    for path, release in _own_files(folder):
        if release != current:
            _remove(path)


def _own_files(folder: Path, prefix: str = "") -> list[tuple[Path, bytes]]:
    """Return the files that this install wrote, each with its release. Others may need theirs."""
    found = []
    for path in folder.glob(f"{prefix}*.kernel"):
        with suppress(OSError, ValueError), path.open("rb") as file:
            install, release, _ = file.readline().split()
            if install == _INSTALL:
                found.append((path, release))
    return found


@contextmanager
def reserve(path: Path) -> Iterator[None]:
    """Wait for a process that is compiling this kernel, and make later ones wait.

    Without the lock, as on Windows, the worst outcome is that both compile it.
    """
    lock = path.with_suffix(".lock")
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            lock.parent.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(lock.open("ab"))
            stack.callback(_remove, lock)
            deadline = time.monotonic() + _LONGEST_WAIT
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(0.01)
        yield


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
