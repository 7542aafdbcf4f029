"""Compile the kernels into the package that is on the path. ``build_backend`` runs this.

Running small jobs shows which kernels are needed, and for which types. Other levels of processor
are then compiled from that list, and never run, so any machine can build them.
"""

import os
import pickle
import random
import shutil
import subprocess
import sys
import traceback
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib

MAX_WORKERS = 8  # Each takes 400 MB, and more of them mostly wait for each other's kernels.


def build(choice):
    from skclust._core.processor import BUILT_KERNELS, LEVELS, USABLE_LEVELS

    own, by_name = USABLE_LEVELS[0], {level.name: level for level in LEVELS}
    names = list(by_name) if choice == "all" else (choice or own.name).split(",")
    if unknown := set(names) - set(by_name):
        sys.exit(f"SKCLUST_KERNELS takes all, none or some of {list(by_name)}, not {unknown}.")
    chosen = dict.fromkeys(by_name[name] for name in names)
    with TemporaryDirectory() as folder:
        for level in {own: None, **chosen}:
            _run_workers(level, Path(folder, level.name), Path(folder, own.name))
        for level in chosen:
            kernels = list(Path(folder, level.name).rglob("*.kernel"))
            (target := BUILT_KERNELS / level.folder).mkdir(parents=True)
            for path in kernels:
                shutil.move(path, target)
            print(f"Built {len(kernels)} kernels for {level.name}.")


def _run_workers(level, cache, first_cache):
    """Fill a cache from new processes, since numba reads its target when it is imported."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    variables = {
        "NUMBA_CPU_NAME": level.cpu,
        "NUMBA_CPU_FEATURES": level.features,
        "NUMBA_DISABLE_INTEL_SVML": "1",  # The machine that runs the kernels may lack it.
        "NUMBA_CACHE_DIR": str(cache),
        "XDG_CACHE_HOME": str(cache),
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    cache.mkdir()
    command = [sys.executable, __file__, "--work", str(cache), str(first_cache)]
    n_workers = min(joblib.cpu_count(), MAX_WORKERS)
    workers = [subprocess.Popen(command, env=inherited | variables) for _ in range(n_workers)]
    exit_codes = [worker.wait() for worker in workers]
    if any(exit_codes):
        sys.exit(f"A process that compiled kernels for {level.name} failed.")


def work(cache, first_cache):
    """Take tasks that no other worker has, and then list what this one compiled."""
    from skclust._core.compilation import KERNELS, notice
    from skclust._precompile import jobs

    notice.silence()
    warnings.filterwarnings("ignore", "(?!skclust)")  # Only the cache's warnings matter.
    if cache == first_cache:
        tasks = list(jobs())
        random.Random(0).shuffle(tasks)  # Workers on like jobs would wait for each other's kernels.
    else:
        tasks = [partial(_compile, *kernel) for kernel in _listed_kernels(first_cache)]
    for number, task in enumerate(tasks):
        try:
            (cache / f"task-{number}").mkdir()
        except FileExistsError:
            continue
        try:
            task()
        except Exception:  # Its remaining kernels are left to their first use.
            traceback.print_exc()
    compiled = {(kernel.__module__, kernel.__name__): kernel.signatures for kernel in KERNELS}
    (cache / f"{os.getpid()}.pickle").write_bytes(pickle.dumps(compiled))


def _listed_kernels(cache):
    signatures = {}
    for path in cache.glob("*.pickle"):
        for kernel, compiled in pickle.loads(path.read_bytes()).items():
            signatures.setdefault(kernel, set()).update(compiled)
    return [(*kernel, signatures[kernel]) for kernel in sorted(signatures)]


def _compile(module, name, signatures):
    for signature in signatures:
        getattr(import_module(module), name).compile(signature)


if __name__ == "__main__":
    if sys.argv[1] == "--work":
        work(*map(Path, sys.argv[2:]))
    else:
        build(sys.argv[1])
