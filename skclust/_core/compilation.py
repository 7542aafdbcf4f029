"""Decorators that compile functions on first use."""

import gc
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import numba
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock

from skclust._core.kernel_cache import enable_cache

Compiled = Callable[..., Any]


class _KernelLibrary(JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        if module.name == "wrapper":  # Optimising the unboxing of arguments saves 20 ns a call.
            for function in filter(lambda function: function.blocks, module.functions):
                function.attributes.update(["optnone", "noinline"])
        super().add_ir_module(module)


class _SubkernelLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Code that is always inlined needs no optimisation, and no machine code, of its own."""
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage.name == "external":
                function.linkage = "available_externally"
        self._shared_module = self._final_module.clone()  # What its callers link.


class _Compiler(Compiler):
    """Saves a sixth of numba's time. If numba renames an overridden method, only that is lost."""

    def compile_extra(self, function: Compiled) -> Any:
        kind = _SubkernelLibrary if self.state.flags.forceinline else _KernelLibrary
        self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


_OPTIONS = {"_nrt": False, "nogil": True, "error_model": "numpy", "pipeline_class": _Compiler}
INLINED = {**_OPTIONS, "forceinline": True, "no_cfunc_wrapper": True}
KERNELS: list[Any] = []  # Those of the modules that have been imported.


def kernel(function: Compiled) -> Compiled:
    """Compile a serial function that Python calls, and cache it on disk.

    It cannot allocate or return arrays. That spares it numba's reference counts, which are
    atomic operations in the middle of hot loops.
    """
    if numba.config.DISABLE_JIT:
        return _refuse_to_interpret
    dispatcher = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
    enable_cache(dispatcher)
    dispatcher.compile = partial(_without_interrupts, _compile, dispatcher.compile)
    # It searches every installed package for extensions to numba, of which kernels use none.
    dispatcher._compilation_chain_init_hook = lambda: None
    KERNELS.append(dispatcher)
    return dispatcher


def subkernel(function: Compiled) -> Compiled:
    """Compile a function that only kernels call. It is inlined, and cached inside them."""
    return numba.njit(no_cpython_wrapper=True, **INLINED)(function)


def _refuse_to_interpret(*_: Any, **__: Any) -> NoReturn:
    raise RuntimeError("skclust's kernels only run compiled: unset NUMBA_DISABLE_JIT.")


class _Notice(event.TimingListener):
    """Adds up the time of numba's compiler passes, and tells a waiting user about it once."""

    seconds_of_silence = 2.0

    def on_end(self, ended: Any) -> None:
        super().on_end(ended)
        if self.done and self.duration > self.seconds_of_silence:
            self.silence()
            with suppress(AttributeError, OSError, ValueError):  # stderr is None, or closed.
                if sys.stderr.isatty() or "ipykernel" in sys.modules:
                    sys.stderr.write("skclust is compiling its kernels. Later runs reuse them.\n")

    def silence(self) -> None:
        self.seconds_of_silence = float("inf")


notice = _Notice()


def _compile(compile_or_load: Compiled, signature: Any) -> Any:
    with global_compiler_lock, event.install_listener("numba:run_pass", notice):
        was_collecting = gc.isenabled()
        gc.disable()  # Collections of the compiler's many objects would take a tenth of its time.
        try:
            return compile_or_load(signature)
        finally:
            if was_collecting:
                gc.enable()


def _without_interrupts(function: Compiled, *arguments: Any) -> Any:
    """Hold back Ctrl-C, which would leave numba's registries half loaded or get lost in LLVM.

    Only the main thread is interrupted, so another does the work. Swapping the signal's handler
    instead would drop one that a library such as polars has installed outside Python.
    """
    if threading.current_thread() is not threading.main_thread():
        return function(*arguments)
    if global_compiler_lock.is_locked():  # By this thread, so another would wait for ever.
        return function(*arguments)
    outcome: Future = Future()

    def work() -> None:
        try:
            if outcome.set_running_or_notify_cancel():
                outcome.set_result(function(*arguments))
        except BaseException as error:
            outcome.set_exception(error)

    try:
        try:
            threading.Thread(target=work, name="skclust-compiler").start()
        except RuntimeError:  # No thread can start.
            work()
        return outcome.result()
    finally:
        if not outcome.cancel():
            outcome.exception()  # After Ctrl-C, this waits for a kernel that was begun.


if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would wait on numba's lock for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
