"""Compile the kernels into the package that is on the path. ``build_backend`` runs this.

Running small jobs shows which kernels are needed, and for which types. Other levels of processor
are then compiled from that list, and never run, so any machine can build them.
"""

import multiprocessing
import os
import pickle
import random
import shutil
import subprocess
import sys
import traceback
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

MAX_WORKERS = 8  # Each takes 400 MB, and more of them mostly wait for each other's kernels.


def build(choice):
    """Build each chosen level in a process of its own, since numba reads its target at import."""
    from skclust._core.processor import BUILT_KERNELS, LEVELS, USABLE_LEVELS

    own, by_name = USABLE_LEVELS[0], {level.name: level for level in LEVELS}
    names = list(by_name) if choice == "all" else (choice or own.name).split(",")
    if unknown := set(names) - set(by_name):
        sys.exit(f"SKCLUST_KERNELS takes all, none or some of {list(by_name)}, not {unknown}.")
    chosen = [by_name[name] for name in names]
    with TemporaryDirectory() as folder:
        needed = Path(folder, "needed.pickle")
        for level in dict.fromkeys([own, *chosen]):
            command = [sys.executable, __file__, "--level", str(needed)]
            subprocess.run(command, env=_environment(level, Path(folder, level.name)), check=True)
        for level in chosen:
            kernels = list(Path(folder, level.name).rglob("*.kernel"))
            (target := BUILT_KERNELS / level.folder).mkdir(parents=True)
            for path in kernels:
                shutil.move(path, target)
            print(f"Built {len(kernels)} kernels for {level.name}.")


def _environment(level, cache):
    return {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")} | {
        "NUMBA_CPU_NAME": level.cpu,
        "NUMBA_CPU_FEATURES": level.features,
        "NUMBA_DISABLE_INTEL_SVML": "1",  # The machine that runs the kernels may lack it.
        "NUMBA_CACHE_DIR": str(cache),
        "XDG_CACHE_HOME": str(cache),
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }


def build_level(needed):
    """Compile the kernels that a file lists. If there is no such file, run the jobs to make it."""
    from skclust._precompile import jobs

    if needed.exists():
        _in_workers(_compile, list(pickle.loads(needed.read_bytes()).items()))
        return
    signatures, waiting = {}, list(jobs())
    random.Random(0).shuffle(waiting)  # Workers on like jobs would wait for each other's kernels.
    for compiled in _in_workers(_run, waiting):
        for kernel, signature in compiled:
            signatures.setdefault(kernel, set()).add(signature)
    needed.write_bytes(pickle.dumps(signatures))


def _in_workers(function, tasks):
    import joblib
    from numba.core.registry import cpu_target

    cpu_target.target_context.refresh()  # Forked workers inherit the loaded compiler.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with ProcessPoolExecutor(min(joblib.cpu_count(), MAX_WORKERS), context) as pool:
        return list(pool.map(function, tasks))


def _run(job):
    """Run a job, and return the kernels and signatures that this process has so far."""
    from skclust._core.compilation import KERNELS, notice

    notice.silence()
    warnings.filterwarnings("ignore", "(?!skclust)")
    try:
        job()
    except Exception:  # Its remaining kernels are left to their first use.
        traceback.print_exc()
    return [
        ((kernel.__module__, kernel.__name__), signature)
        for kernel in KERNELS
        for signature in kernel.signatures
    ]


def _compile(task):
    from skclust._core.compilation import notice

    notice.silence()
    (module, name), signatures = task
    for signature in signatures:
        getattr(import_module(module), name).compile(signature)


if __name__ == "__main__":
    if sys.argv[1] == "--level":
        build_level(Path(sys.argv[2]))
    else:
        build(sys.argv[1])
