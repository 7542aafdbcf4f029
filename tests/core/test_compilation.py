"""The disk cache never runs stale or wrong code, and never raises."""

import ctypes
import faulthandler
import gc
import importlib
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import numba
import numpy as np
import pytest
from llvmlite import binding
from numba.core import event

import skclust
from skclust._core import compilation, kernel_cache, kernel_files, processor

CALLER = """
from skclust._core.compilation import kernel
from toy_callee import offset

@kernel
def first_plus_offset(values):
    return values[0] + offset()
"""
CALLEE = """
from skclust._core.compilation import subkernel

@subkernel
def offset():
    return {}
"""
HEADER = """
from typing import NamedTuple
import numpy as np
import toy_constants
from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel
from skclust._core.rows import by_layout
"""
# Each defines an offset of {0}, by another route.
ROUTES = {
    "constant": "STEP = {0}\n@subkernel\ndef offset(): return STEP",
    "array": "STEPS = np.array([{0}])\n@subkernel\ndef offset(): return STEPS[0]",
    "module": "toy_constants.STEP = {0}\n@subkernel\ndef offset(): return toy_constants.STEP",
    "default": "@subkernel\ndef offset(step={0}): return step",
    "closure": "def make(step): return subkernel(lambda: step)\noffset = make({0})",
    "kernel": "@kernel\ndef offset(): return {0}",
    "overload": """
def dense(X): return {0}
@by_layout(dense)
def either(X): return 0
@subkernel
def offset(): return either(simd.local_array(1, np.float64))""",
    "intrinsic": """
@simd.primitive
def offset(_):
    from numba import types
    return types.int64(), lambda context, *_: context.get_constant(types.int64, {0})""",
    "fields": """
Pair = NamedTuple("Pair", [("a", int), ("b", int)][:: 1 if {0} == 1 else -1])
@subkernel
def offset(): return Pair(1, 100).a""",
}


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Write a kernel and its callee; return a function that loads them as a new process would."""
    (tmp_path / "toy_caller.py").write_text(CALLER)
    (tmp_path / "toy_callee.py").write_text(CALLEE.format(1))
    (tmp_path / "toy_constants.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(kernel_files, "user_cache_dir", lambda *_: tmp_path / "home")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load():
        kernel_cache._warn_once.cache_clear()
        for name in ("toy_caller", "toy_callee", "toy_constants"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return importlib.import_module("toy_caller").first_plus_offset

    return load


def test_each_signature_has_its_own_files_and_is_reused(fresh_kernel, tmp_path):
    for hits in (0, 2):
        function = fresh_kernel()
        assert function(np.array([0.5])) == 1.5 and function(np.array([7])) == 8
        assert sum(function.stats.cache_hits.values()) == hits
    assert len(list(tmp_path.rglob("*.kernel"))) == 2


@pytest.mark.parametrize("route", ROUTES)
def test_an_edit_that_a_kernel_reaches_replaces_it(route, fresh_kernel, tmp_path):
    for offset, hits in (1, 0), (100, 0), (100, 1):
        (tmp_path / "toy_callee.py").write_text(HEADER + ROUTES[route].format(offset))
        function = fresh_kernel()
        assert function(np.zeros(1)) == offset and len(function.stats.cache_hits) == hits
        assert len(list(tmp_path.rglob("first_plus_offset*"))) == 1


def test_other_edits_keep_a_kernel(fresh_kernel, tmp_path):
    source = HEADER + "OTHER = {0}\n{1}@subkernel\ndef offset():\n    'Doc {0}.'\n    return 1"
    for hits, comment in enumerate(["", "# A comment.\n"]):
        (tmp_path / "toy_callee.py").write_text(source.format(hits, comment))
        function = fresh_kernel()
        assert function(np.zeros(1)) == 1 and len(function.stats.cache_hits) == hits


def test_the_fields_of_an_argument_are_in_the_key(fresh_kernel, tmp_path):
    source = "Pair = NamedTuple('Pair', [({!r}, int), ({!r}, int)])\n"
    source += "@kernel\ndef first_plus_offset(pair): return pair.a"
    for fields, expected in ("ab", 1), ("ba", 2):
        (tmp_path / "toy_caller.py").write_text(HEADER + source.format(*fields))
        assert fresh_kernel()(sys.modules["toy_caller"].Pair(1, 2)) == expected


@pytest.mark.parametrize(("setting", "value"), [("OPT", 1), ("BOUNDSCHECK", 2)])
def test_numba_s_settings_are_in_the_key(setting, value, fresh_kernel, monkeypatch):
    fresh_kernel()(np.zeros(1))
    monkeypatch.setattr(numba.config, setting, type(numba.config.OPT)(value))
    function = fresh_kernel()
    assert function(np.zeros(1)) == 1 and not function.stats.cache_hits


def test_a_loaded_kernel_can_be_called_by_a_new_one(fresh_kernel, tmp_path):
    (tmp_path / "toy_callee.py").write_text(HEADER + ROUTES["kernel"].format(5))
    fresh_kernel()(np.zeros(1))
    assert (
        fresh_kernel()(np.ones(1, int)) == 6 and sys.modules["toy_callee"].offset.stats.cache_hits
    )


def test_a_newer_zip_runs_its_new_code(fresh_kernel, tmp_path, monkeypatch):
    for offset, hits in (1, 0), (1, 1), (100, 0):
        with ZipFile(tmp_path / "toy.zip", "w") as archive:
            archive.writestr("toy_caller.py", CALLER)
            archive.writestr("toy_callee.py", CALLEE.format(offset))
        monkeypatch.syspath_prepend(tmp_path / "toy.zip")
        function = fresh_kernel()
        assert "toy.zip" in sys.modules["toy_callee"].__file__
        assert function(np.zeros(1)) == offset and len(function.stats.cache_hits) == hits


def test_a_patched_constant_does_not_reach_the_cache(fresh_kernel, tmp_path):
    (tmp_path / "toy_callee.py").write_text(HEADER + ROUTES["constant"].format(1))
    fresh_kernel()(np.zeros(1))
    function = fresh_kernel()
    function(np.zeros(1))
    sys.modules["toy_callee"].STEP = 100
    assert function(np.zeros(1, int)) == 100 and fresh_kernel()(np.zeros(1, int)) == 1


def test_an_upgrade_clears_only_this_install_s_kernels(fresh_kernel, tmp_path, monkeypatch):
    for install, release, dtype in (b"A", b"1", "f8"), (b"B", b"1", "f4"), (b"A", b"2", "i8"):
        monkeypatch.setattr(kernel_files, "_INSTALL", install)
        monkeypatch.setattr(kernel_files, "_RELEASE", release)
        fresh_kernel()(np.zeros(1, dtype))
    assert {path.read_bytes()[:3] for path in tmp_path.rglob("*.kernel")} == {b"B 1", b"A 2"}


def test_no_kernel_is_cached_among_the_packages(monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    for folder in kernel_files.cache_folders():
        assert str(folder.parent) not in sys.path
        assert not folder.is_relative_to(Path(skclust.__file__).parent)


def test_a_built_kernel_is_used_until_its_source_is_edited(fresh_kernel, tmp_path, monkeypatch):
    fresh_kernel()(np.zeros(1))
    level = processor.Level("toy", "generic", "")
    next(tmp_path.rglob("*.kernel")).parent.rename(tmp_path / level.folder)
    monkeypatch.setattr(processor, "BUILT_KERNELS", tmp_path)
    monkeypatch.setattr(processor, "BUILT_LEVEL", level)
    for offset, hits in (1, 1), (100, 0):
        (tmp_path / "toy_callee.py").write_text(CALLEE.format(offset))
        function = fresh_kernel()
        assert function(np.zeros(1)) == offset and len(function.stats.cache_hits) == hits


def test_an_edit_after_the_import_does_not_reach_the_cache(fresh_kernel, tmp_path):
    imported = fresh_kernel()
    (tmp_path / "toy_callee.py").write_text(CALLEE.format(100))
    assert imported(np.zeros(1)) == 1
    assert fresh_kernel()(np.zeros(1)) == 100


def test_a_module_reloaded_after_an_edit_runs_its_new_code(fresh_kernel, tmp_path):
    assert fresh_kernel()(np.zeros(1)) == 1
    (tmp_path / "toy_callee.py").write_text(CALLEE.format(100))
    importlib.reload(sys.modules["toy_callee"])
    assert importlib.reload(sys.modules["toy_caller"]).first_plus_offset(np.zeros(1)) == 100


def test_a_read_only_cache_is_read(fresh_kernel, monkeypatch):
    def refuse(*_, **__):  # Permissions would not stop root.
        raise PermissionError

    fresh_kernel()(np.zeros(1))
    function = fresh_kernel()
    for writer in ("os.mkdir", "pathlib.Path.write_bytes", "tempfile.TemporaryFile"):
        monkeypatch.setattr(writer, refuse)
    assert function(np.zeros(1)) == 1 and function.stats.cache_hits


def test_numba_s_cache_takes_over_if_ours_breaks(fresh_kernel, monkeypatch):
    fresh_kernel()(np.zeros(1))
    monkeypatch.delattr(binding.ExecutionEngine, "add_object_file")
    for hits in (0, 2):
        function = fresh_kernel()
        with pytest.warns(UserWarning, match="numba's own") as caught:
            assert function(np.zeros(1)) == function(np.zeros(1, int)) == 1
        assert len(caught) == 1 and sum(function.stats.cache_hits.values()) == hits


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_takes_effect_after_the_compilation(fresh_kernel):
    class Interrupter(event.RecordingListener):
        def on_start(self, _):
            if not self.buffer:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            super().on_start(_)

    function = fresh_kernel()
    with event.install_listener("numba:compile", Interrupter()), pytest.raises(KeyboardInterrupt):
        function(np.zeros(1))
    assert function.signatures and function(np.zeros(1)) == 1 and gc.isenabled()


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_a_handler_from_outside_python_survives(fresh_kernel):
    """polars installs one, and ``signal.signal`` would put Python's own in its place."""
    read_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(
        ("PyOS_getsig", ctypes.pythonapi)
    )
    before = read_handler(signal.SIGINT)
    faulthandler.register(signal.SIGINT, sys.__stderr__, chain=True)
    try:
        foreign = read_handler(signal.SIGINT)
        for _ in ("compiled", "loaded"):
            fresh_kernel()(np.zeros(1))
            assert read_handler(signal.SIGINT) == foreign != before
    finally:
        faulthandler.unregister(signal.SIGINT)


@pytest.mark.parametrize("place", ["terminal", "notebook", "pipe", "window"])
def test_a_long_compilation_is_announced_once(place, fresh_kernel, monkeypatch, capsys):
    monkeypatch.setattr(compilation, "notice", compilation._Notice())
    monkeypatch.setattr(sys.stderr, "isatty", lambda: place == "terminal")
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", None)
    if place == "window":
        monkeypatch.setattr(sys, "stderr", None)
    compilation.notice.seconds_of_silence = 1000
    fresh_kernel()(np.zeros(1))
    compilation.notice.seconds_of_silence = 0
    fresh_kernel()(np.zeros(1))  # Loading from the cache is not compiling.
    assert capsys.readouterr().err == ""
    for dtype in ("f4", "i8"):
        fresh_kernel()(np.zeros(1, dtype))
    assert capsys.readouterr().err.count("compiling") == (place in ("terminal", "notebook"))


def test_disabled_compilation_is_named(run_python):
    script = """
        import numpy, pytest
        from skclust import *
        X = numpy.random.rand(300, 2)
        for kind in LloydKMeans, NormalizedCut, SingleLinkage, QuadraticRegressor:
            with pytest.raises(RuntimeError, match="NUMBA_DISABLE_JIT"):
                kind().fit(X, X[:, 0])
        print("refused")
    """
    assert run_python(script, NUMBA_DISABLE_JIT="1") == "refused"


def test_a_cut_off_file_is_replaced(fresh_kernel, tmp_path):
    fresh_kernel()(np.zeros(1))
    (path,) = tmp_path.rglob("*.kernel")
    path.write_bytes(path.read_bytes()[:300])
    for hits in (0, 1):
        function = fresh_kernel()
        assert function(np.zeros(1)) == 1
        assert sum(function.stats.cache_hits.values()) == hits


def test_nowhere_to_write(fresh_kernel, tmp_path):
    (tmp_path / "cache").touch()  # A file in a folder's place stops even root.
    fresh_kernel()(np.zeros(1))
    assert len(list((tmp_path / "home").rglob("*.kernel"))) == 1
    (tmp_path / "home").rename(tmp_path / "elsewhere")
    (tmp_path / "home").touch()
    with pytest.warns(UserWarning, match="NUMBA_CACHE_DIR"):
        assert fresh_kernel()(np.zeros(1)) == 1


def test_two_processes_on_a_cold_cache_compile_once(fresh_kernel, tmp_path, run_python):
    script = f"""
        import os, sys, time, numpy
        sys.path.append({str(tmp_path)!r})
        from toy_caller import first_plus_offset
        os.mkdir(os.path.join(meeting := {str(tmp_path / "meeting")!r}, str(os.getpid())))
        while len(os.listdir(meeting)) < 2:
            time.sleep(0.01)
        assert first_plus_offset(numpy.zeros(1)) == 1
        print(len(first_plus_offset.stats.cache_misses))
    """
    (tmp_path / "meeting").mkdir()
    with ThreadPoolExecutor(2) as pool:
        misses = pool.map(partial(run_python, NUMBA_CACHE_DIR=str(tmp_path)), [script] * 2)
    assert sorted(misses) == ["0", "1"] or os.name == "nt"
    assert [path.suffix for path in tmp_path.glob("skclust/*/*")] == [".kernel"]
