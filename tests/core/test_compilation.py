"""The disk cache never runs stale or wrong code, and never raises."""

import gc
import importlib
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from numba.core import event
from numba.core.compiler import CompileResult

from skclust._core import compilation, kernel_cache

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


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Write a kernel and its callee; return a function that loads them as a new process would."""
    (tmp_path / "toy_caller.py").write_text(CALLER)
    (tmp_path / "toy_callee.py").write_text(CALLEE.format(1))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load():
        kernel_cache._warn_once.cache_clear()
        for name in ("toy_caller", "toy_callee"):
            sys.modules.pop(name, None)
        return importlib.import_module("toy_caller").first_plus_offset

    return load


def test_each_signature_has_its_own_files_and_is_reused(fresh_kernel, tmp_path):
    for hits in (0, 2):
        function = fresh_kernel()
        assert function(np.array([0.5])) == 1.5 and function(np.array([7])) == 8
        assert sum(function.stats.cache_hits.values()) == hits
    assert len(list(tmp_path.rglob("*.kernel"))) == 2


def test_an_edited_callee_is_compiled_again(fresh_kernel, tmp_path):
    assert fresh_kernel()(np.zeros(1)) == 1
    (tmp_path / "toy_callee.py").write_text(CALLEE.format(100))
    assert fresh_kernel()(np.zeros(1)) == 100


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
    rebuild = CompileResult._rebuild

    def changed(*arguments):
        if sys._getframe(1).f_globals is vars(kernel_cache):
            raise TypeError
        return rebuild(*arguments)

    monkeypatch.setattr(CompileResult, "_rebuild", changed)
    for hits in (0, 2):
        function = fresh_kernel()
        with pytest.warns(UserWarning, match="numba's own") as caught:
            assert function(np.zeros(1)) == function(np.zeros(1, int)) == 1
        assert len(caught) == 1 and sum(function.stats.cache_hits.values()) == hits


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_takes_effect_after_the_compilation(fresh_kernel):
    class Interrupter(event.RecordingListener):
        def on_start(self, _):
            signal.raise_signal(signal.SIGINT)

    function = fresh_kernel()
    with event.install_listener("numba:compile", Interrupter()), pytest.raises(KeyboardInterrupt):
        function(np.zeros(1))
    assert function.signatures and function(np.zeros(1)) == 1
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler and gc.isenabled()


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


def test_nowhere_to_write(fresh_kernel, tmp_path, run_python):
    # A file in a folder's place stops even root.
    (blocked := tmp_path / "__pycache__").touch()
    script = f"""
        import sys, numpy, pytest
        sys.path.append({str(tmp_path)!r})
        from toy_caller import first_plus_offset
        with pytest.warns(UserWarning, match="NUMBA_CACHE_DIR"):
            print(first_plus_offset(numpy.zeros(1)))
    """
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert run_python(script, **homes) == "1.0"
    assert not list(tmp_path.rglob("*.kernel"))


def test_two_processes_on_a_cold_cache(tmp_path, run_python):
    def fit(dtype):
        script = f"""
            import numpy, skclust
            X = numpy.array([[1], [0], [2], [1], [0], [3]], "{dtype}")
            print(skclust.LloydKMeans(2, init=[[1], [2]]).fit(X).inertia_)
        """
        return run_python(script, NUMBA_CACHE_DIR=str(tmp_path))

    with ThreadPoolExecutor(2) as pool:
        for _ in ("cold", "warm"):
            assert list(pool.map(fit, ["float32", "float64"])) == ["1.5", "1.5"]
