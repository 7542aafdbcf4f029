"""Levels of processor, and the kernels that were built into the package for this one.

Built kernels are compiled for a level, not for a model, so that an install made on one machine
serves another. Each level has a folder in ``skclust/_kernels``.
"""

import platform
import re
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.resources import files
from typing import NamedTuple

import llvmlite
import numba
from numba.core.codegen import get_host_cpu_features


class Level(NamedTuple):
    """What LLVM is told to compile for, and every extension that this allows it to use."""

    name: str
    cpu: str
    extensions: str
    tuning: str = ""

    @property
    def features(self) -> str:
        return ",".join([*(f"+{name}" for name in self.extensions.split()), *self.tuning.split()])

    @property
    def folder(self) -> str:
        return f"{self.name}-{TOOLCHAIN}"


_V2 = "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3"
_V3 = f"{_V2} avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
_V4 = f"{_V3} avx512bw avx512cd avx512dq avx512f avx512vl"
_X86_LEVELS = [
    Level("x86-64-v4-vnni", "x86-64-v4", f"{_V4} avx512vnni"),
    Level("x86-64-v4", "x86-64-v4", _V4),
    Level("x86-64-v3-vnni", "x86-64-v3", f"{_V3} avxvnni"),
    Level("x86-64-v3", "x86-64-v3", _V3),
    Level("x86-64-v2", "x86-64-v2", _V2),
]
_ARM_LEVELS = [Level("arm64", "apple-m1" if platform.system() == "Darwin" else "generic", "")]
# This platform's levels, best first.
LEVELS = {
    "x86_64": _X86_LEVELS,
    "amd64": _X86_LEVELS,
    "aarch64": _ARM_LEVELS,
    "arm64": _ARM_LEVELS,
}.get(platform.machine().lower(), [])

# Machine code suits one Python, one operating system and one compiler.
_PYTHON = EXTENSION_SUFFIXES[0].split(".")[1]
TOOLCHAIN = re.sub(r"[^\w.-]", "", f"{_PYTHON}-numba{numba.__version__}-{llvmlite.__version__}")


def usable_levels(present: list[str], chosen: list[str]) -> list[Level]:
    """Return the levels that a processor can run, best first.

    ``present`` are its features. ``chosen`` are those that numba compiles for: where the user has
    narrowed its vector instructions, built kernels keep to that too.
    """
    levels = [
        level
        for level in LEVELS
        if all(f"+{name}" in present for name in level.extensions.split())
        if all(
            f"+{name}" in chosen for name in re.findall(r"avx(?:2|512bw|\w*vnni)", level.extensions)
        )
    ]
    # Built kernels must round as those compiled here do, so both fuse their products, or neither.
    return [level for level in levels if ("fma" in level.extensions) == ("+fma" in chosen)]


_present = get_host_cpu_features().split(",")
_chosen = getattr(numba.config, "CPU_FEATURES", None)
FEATURES = _present if _chosen is None else _chosen.split(",")
USABLE_LEVELS = usable_levels(_present, FEATURES)

BUILT_KERNELS = files("skclust") / "_kernels"
BUILT_LEVEL = next((at for at in USABLE_LEVELS if (BUILT_KERNELS / at.folder).is_dir()), None)
