"""Building a wheel, with one small job in place of the real ones."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from skclust._core.processor import LEVELS, USABLE_LEVELS

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not USABLE_LEVELS, reason="no level suits")]

ROOT = Path(__file__).resolve().parents[1]
JOB = """
import numpy as np
from skclust._core.validation import largest_magnitude

def job():
    return largest_magnitude(np.full((100, 100), -3.0))

def jobs():
    return [job]
"""
REPORT = """
from skclust._precompile import job
from skclust._core.compilation import KERNELS
print(job(), sum(len(kernel.stats.cache_misses) for kernel in KERNELS))
"""


@pytest.fixture
def project(tmp_path):
    for name in ("skclust", "tools"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "skclust" / "_precompile.py").write_text(JOB)
    return tmp_path


def build(project, choice):
    command = [sys.executable, "-c", "import build_backend; build_backend.build_wheel('dist')"]
    variables = {"PYTHONPATH": str(project / "tools"), "SKCLUST_KERNELS": choice}
    subprocess.run(command, cwd=project, env=os.environ | variables, check=True)
    return next((project / "dist").iterdir())


@pytest.fixture
def compilations(run_python, tmp_path):
    """Run the job from a wheel, with no cache, and count the kernels that it compiles."""

    def count(wheel, **variables):
        caches = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME"], str(tmp_path / "cache"))
        result, n_compiled = run_python(
            REPORT, PYTHONPATH=str(wheel), **caches, **variables
        ).split()
        assert result == "3.0"
        return int(n_compiled)

    return count


def test_a_wheel_holds_the_chosen_levels_and_compiles_nothing(project, compilations):
    levels = {USABLE_LEVELS[0], LEVELS[-1]}
    wheel = build(project, ",".join(level.name for level in levels))
    with ZipFile(wheel) as archive:
        names = archive.namelist()
        record = archive.read(next(name for name in names if name.endswith("RECORD"))).decode()
    assert sorted(line.split(",")[0] for line in record.splitlines()) == sorted(names)
    folders = {Path(name).parent.name for name in names if name.endswith(".kernel")}
    assert folders == {level.folder for level in levels}
    assert compilations(wheel) == compilations(wheel, NUMBA_CPU_NAME="generic") == 0


def test_a_failure_leaves_the_kernels_to_first_use_unless_levels_were_named(project, compilations):
    (project / "tools" / "build_kernels.py").write_text("raise ImportError")
    assert compilations(build(project, "")) == 1
    with pytest.raises(subprocess.CalledProcessError):
        build(project, "all")
