"""``precompile`` leaves nothing to compile. ``.ci/tour.py`` checks that on an installed wheel."""

import pytest

import skclust
from skclust import _precompile


@pytest.mark.parametrize("verbose", [False, True])
def test_each_job_runs(verbose, monkeypatch, capsys):
    calls = []
    monkeypatch.setattr(_precompile, "jobs", lambda: [lambda: calls.append(1)] * 2)
    skclust.precompile(verbose=verbose)
    assert calls == [1, 1] and ("2/2" in capsys.readouterr().err) == verbose


@pytest.mark.slow
def test_every_kernel_is_reached(run_python):
    script = """
        import skclust
        from skclust._core.compilation import KERNELS
        from skclust._core.fingerprint import _reached_from
        skclust.precompile(verbose=False)
        called = [kernel for kernel in KERNELS if kernel.signatures]
        reached = set().union(*map(_reached_from, called))
        print([kernel.py_func for kernel in KERNELS if kernel not in reached])
    """
    assert run_python(script) == "[]"
