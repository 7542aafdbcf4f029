"""The disk cache never runs stale or wrong code, and never raises."""

import importlib
import sys
from concurrent.futures import ThreadPoolExecutor

import numba.core.caching
import numpy as np
import pytest

from skclust._core import compilation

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

    def load():
        compilation._source_digest.cache_clear()
        for name in ("toy_caller", "toy_callee"):
            sys.modules.pop(name, None)
        return importlib.import_module("toy_caller").first_plus_offset

    return load


def test_each_signature_has_its_own_files_and_is_reused(fresh_kernel, tmp_path):
    for hits in (0, 2):
        function = fresh_kernel()
        assert function(np.array([0.5])) == 1.5 and function(np.array([7])) == 8
        assert sum(function.stats.cache_hits.values()) == hits
    assert len(list(tmp_path.rglob("*.nbi"))) == len(list(tmp_path.rglob("*.1.nbc"))) == 2


def test_an_edited_callee_is_compiled_again(fresh_kernel, tmp_path):
    assert fresh_kernel()(np.zeros(1)) == 1
    (tmp_path / "toy_callee.py").write_text(CALLEE.format(100))
    assert fresh_kernel()(np.zeros(1)) == 100


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_cut_off_file_is_replaced(fresh_kernel, tmp_path, pattern):
    fresh_kernel()(np.zeros(1))
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(path.read_bytes()[:30])
    for hits in (0, 1):
        function = fresh_kernel()
        assert function(np.zeros(1)) == 1
        assert sum(function.stats.cache_hits.values()) == hits


def test_nowhere_to_write(fresh_kernel, tmp_path, run_python):
    # A file in a folder's place stops even root.
    (blocked := tmp_path / "__pycache__").touch()
    script = f"""
        import sys, numpy
        sys.path.append({str(tmp_path)!r})
        from toy_caller import first_plus_offset
        print(first_plus_offset(numpy.zeros(1)))
    """
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert run_python(script, **homes) == "1.0"
    assert not list(tmp_path.rglob("*.nbi"))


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
