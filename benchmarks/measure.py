"""The time and the peak memory of one call."""

import ctypes
import gc
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

# A peer that takes this long gains nothing from a warm-up, so its first run counts.
SLOW_SECONDS = 1.0
# OpenMP and BLAS threads spin for up to 0.2 s after a call, and would slow the next library.
LONGEST_PAUSE_SECONDS = 0.5
PAUSE_STEP_SECONDS = 0.01
MOST_REPEATS = 200


class Measurement(NamedTuple):
    result: Any
    seconds: float
    extra_bytes: int | None


def measure(call: Callable[[], Any], budget: float, *, compiles: bool) -> Measurement:
    """Warm up, measure memory in a run of its own, then take the best time within `budget`.

    A slow call runs only once, unless that run paid for compilation or for imports.
    """
    _wait_for_idle_threads()
    n_modules = len(sys.modules)
    first = _run_watching_memory(call)
    if first.seconds > SLOW_SECONDS and not compiles and len(sys.modules) == n_modules:
        return first
    del first
    warm = _run_watching_memory(call)
    if warm.seconds > SLOW_SECONDS:
        return warm
    return warm._replace(seconds=_best_time(call, budget))


def _best_time(call: Callable[[], Any], budget: float) -> float:
    times: list[float] = []
    while not times or (sum(times) < budget and len(times) < MOST_REPEATS):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def _wait_for_idle_threads() -> None:
    for _ in range(round(LONGEST_PAUSE_SECONDS / PAUSE_STEP_SECONDS)):
        start = time.process_time()
        time.sleep(PAUSE_STEP_SECONDS)
        if time.process_time() - start < PAUSE_STEP_SECONDS / 10:
            return


def _run_watching_memory(call: Callable[[], Any]) -> Measurement:
    before = _reset_peak_memory()
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    extra = None if before is None else max(0, status_bytes("VmHWM") - before)
    return Measurement(result, seconds, extra)


def _reset_peak_memory() -> int | None:
    """Restart Linux's record of the peak resident size, and return the present size.

    The kernel's record includes what compiled libraries allocate, which tracemalloc misses.
    """
    gc.collect()
    try:
        # Freed pages that the allocator kept would otherwise be reused unseen.
        ctypes.CDLL("libc.so.6").malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    return status_bytes("VmRSS")


def status_bytes(field: str) -> int:
    """A size from Linux's record of this process."""
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024
