"""One thread pool, as large as threadpoolctl allows at each call."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar, copy_context
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, TypeVar

import joblib

from skclust._core import blas, tuning

Task = TypeVar("Task")
Result = TypeVar("Result")

# What has gone wrong in the outermost pool call that this thread works for.
_errors: ContextVar[list[BaseException] | None] = ContextVar("errors", default=None)


def map_chunks(
    function: Callable[[int, int], Result],
    n_items: int,
    nanoseconds_per_item: float,
    min_items: int = 1,
    *,
    calls_blas: bool = True,
) -> list[Result]:
    """Call ``function(start, stop)`` on chunks of ``range(n_items)``; return results in order.

    The chunks depend on the rough cost and never on the thread count, so sums of the results
    are the same bits at any count. Small jobs are one chunk, on the calling thread.
    ``calls_blas=False`` saves the time that it takes to limit BLAS.
    """
    count = tuning.chunks(n_items, nanoseconds_per_item, min_items)
    if count == 1 or n_items < 2:
        return [function(0, n_items)]
    return map_tasks(lambda chunk: function(*chunk), _cut(n_items, count), calls_blas=calls_blas)


def reduce_chunks(
    function: Callable[[int, int], Result],
    merge: Callable[[Result, Result], Result],
    n_items: int,
    nanoseconds_per_item: float,
    min_items: int = 1,
    *,
    calls_blas: bool = True,
) -> Result:
    """Like ``map_chunks``, but merge the results as ``reduce_tasks`` does."""
    count = tuning.chunks(n_items, nanoseconds_per_item, min_items)
    if count == 1 or n_items < 2:
        return function(0, n_items)
    chunks = _cut(n_items, count)
    return reduce_tasks(lambda chunk: function(*chunk), merge, chunks, calls_blas=calls_blas)


def reduce_tasks(
    function: Callable[[Task], Result],
    merge: Callable[[Result, Result], Result],
    tasks: Sequence[Task],
    *,
    calls_blas: bool = True,
) -> Result:
    """Merge the results of one or more tasks as they finish, in a fixed binary tree.

    ``merge(earlier, later)`` may reuse its arguments. Tasks start in order, so only about
    ``log2(len(tasks))`` results for each thread are in memory at once.
    """
    height = (len(tasks) - 1).bit_length()
    unmerged: dict[tuple[int, int], list[Result]] = {}

    def run(position: int) -> None:
        result = function(tasks[position])
        for level in range(height):
            node = position >> level
            if (node ^ 1) << level >= len(tasks):  # The last node of a level may have no sibling.
                continue
            own, parent = [result], (level, node >> 1)
            if unmerged.setdefault(parent, own) is own:  # Atomic: the later sibling merges.
                return
            pair = own + unmerged.pop(parent)
            result = merge(*(pair[::-1] if node & 1 else pair))
        unmerged[height, 0] = [result]

    map_tasks(run, range(len(tasks)), calls_blas=calls_blas)
    return unmerged[height, 0][0]


def map_tasks(
    function: Callable[[Task], Result], tasks: Iterable[Task], *, calls_blas: bool = True
) -> list[Result]:
    """Call ``function`` on each task in the pool. Pool calls inside a task run serially.

    The caller works too, and never waits for a worker that is busy with another caller's tasks.
    """
    waiting = deque(enumerate(tasks))
    results: list[Any] = [None] * len(waiting)
    errors: list[BaseException] = []

    def work() -> None:
        try:
            while True:
                try:
                    position, task = waiting.popleft()
                except IndexError:
                    return
                stop_if_cancelled()
                results[position] = function(task)
        except BaseException as error:
            errors.append(error)

    def lead() -> None:
        if _errors.get() is None:
            _errors.set(errors)
        claims = [threading.Lock() for _ in range(n_helpers)]
        try:
            _pool.offer(work, claims)
            work()
            for claim in claims:
                claim.acquire()  # Waits for a worker that has begun, and keeps out a late one.
        except BaseException as interrupt:
            errors.append(interrupt)

    n_helpers = min(_allowed_threads(), len(results)) - 1
    with _thread_budget(1, calls_blas):
        copy_context().run(lead)
    if errors:
        raise min(errors, key=lambda error: isinstance(error, Exception))  # Ctrl-C comes first.
    return results


def stop_if_cancelled() -> None:
    """Raise inside a task if another has failed or Ctrl-C has come. Long tasks should call it."""
    if _errors.get():
        raise CancelledError


def single_threaded_blas() -> AbstractContextManager[int]:
    """Limit BLAS to one thread, and yield the number of threads that the pool may use meanwhile.

    Wrap a run of LAPACK or pool calls in it to keep their rounding free of the thread count.
    """
    return _thread_budget(_allowed_threads(), True)


def one_core() -> AbstractContextManager[int]:
    """Stay on the calling thread, for a task whose scheduler already fills the other cores."""
    return _thread_budget(1, True)


def without_workers() -> AbstractContextManager[int]:
    """Run the pool's calls on the calling thread, and leave BLAS as it is."""
    return _thread_budget(1, False)


def _cut(n_items: int, count: int) -> list[tuple[int, int]]:
    count = min(count, n_items)
    return [(n_items * at // count, n_items * (at + 1) // count) for at in range(count)]


class _ThreadState(threading.local):
    budget: int | None = None  # How many threads this one's pool calls may use, once decided.
    limits_blas = False


def _allowed_threads() -> int:
    return _state.budget or min([_usable_cpus(), *blas.thread_limits()])


@contextmanager
def _thread_budget(n_threads: int, limit_blas: bool) -> Iterator[int]:
    before = _state.budget, _state.limits_blas
    try:
        _state.budget, _state.limits_blas = n_threads, limit_blas or before[1]
        with blas.one_thread() if limit_blas and not before[1] else nullcontext():
            yield n_threads
    finally:
        _state.budget, _state.limits_blas = before


class _Pool:
    """Daemon threads. ``concurrent.futures`` refuses work once the main thread has ended."""

    def __init__(self) -> None:
        self._offers: SimpleQueue = SimpleQueue()
        self._n_workers = 0

    def offer(self, work: Callable[[], None], claims: list[Any]) -> None:
        """Ask one worker for each lock to call ``work``, if it can still take that lock."""
        with suppress(RuntimeError):  # No thread can start, so the caller does more itself.
            while self._n_workers < len(claims):
                threading.Thread(target=self._serve, name="skclust", daemon=True).start()
                self._n_workers += 1
        for claim in claims[: self._n_workers]:
            self._offers.put((claim, copy_context(), work))  # The context holds np.errstate.

    def _serve(self) -> None:
        _state.budget, _state.limits_blas = 1, True
        blas.limit_this_thread()
        while True:
            claim, context, work = self._offers.get()
            if claim.acquire(blocking=False):
                context.run(work)
                claim.release()
            del context, work  # An idle worker must not keep the caller's arrays alive.


_usable_cpus = cache(joblib.cpu_count)  # Unlike BLAS, it knows a container's quota.
_state = _ThreadState()
_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=partial(_Pool.__init__, _pool))  # A child has no workers.
