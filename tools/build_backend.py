"""setuptools' build backend, with compiled kernels added to the wheel.

``SKCLUST_KERNELS`` chooses the levels of processor: by default this machine's; "all" for every
level of the platform; "none"; or their names, with commas. An editable install builds none.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from base64 import urlsafe_b64encode
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403

TOOLS = Path(__file__).resolve().parent
CHOICE = os.environ.get("SKCLUST_KERNELS", "")


def get_requires_for_build_wheel(config_settings=None):
    """Building the kernels runs the package, so it needs the package's dependencies."""
    required = build_meta.get_requires_for_build_wheel(config_settings)
    if CHOICE == "none":
        return required
    project = tomllib.loads((TOOLS.parent / "pyproject.toml").read_text(encoding="utf-8"))
    dependencies = project["project"]["dependencies"]
    return [*required, *dependencies, *_installed_compiler(dependencies)]


def _installed_compiler(dependencies):
    """Pin the numba and llvmlite that pip will keep, since kernels serve one version of them.

    pip builds with the Python that it installs for, and only hides that Python's packages.
    """
    folders = [sysconfig.get_path("platlib")]
    found = {
        name: distribution.version
        for name in ("numba", "llvmlite")
        for distribution in metadata.distributions(name=name, path=folders)
        if re.fullmatch(r"[\d.]+", distribution.version)
    }
    oldest = re.search(r"numba>=([\d.]+)", " ".join(dependencies))[1]
    if len(found) < 2 or _numbers(found["numba"]) < _numbers(oldest):
        return []
    if sysconfig.get_platform().startswith("macosx") and os.uname().machine == "x86_64":
        return []  # conda has releases for Intel Macs of which pip finds no wheel.
    return [f"{name}=={version}" for name, version in found.items()]


def _numbers(version):
    return [int(part) for part in version.split(".")]


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    """Build the wheel. If its kernels fail to build, they are left to compile on first use."""
    shutil.rmtree("build/lib", ignore_errors=True)  # setuptools would ship deleted modules from it.
    name = build_meta.build_wheel(wheel_directory, config_settings, metadata_directory)
    if CHOICE == "none":
        return name
    wheel = Path(wheel_directory, name)
    try:
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            shutil.copyfile(_with_kernels(wheel, Path(folder)), draft := wheel.with_suffix(".tmp"))
            draft.replace(wheel)
    except (OSError, subprocess.CalledProcessError) as error:
        if CHOICE:  # Whoever names levels wants a wheel that has them.
            raise
        print(f"skclust's kernels will compile on first use: {error}", file=sys.stderr)
    return name


def _with_kernels(wheel, folder):
    """Return a copy of a wheel that also holds the kernels of its own sources."""
    root, copy = folder / "root", folder / wheel.name
    with ZipFile(wheel) as archive:
        archive.extractall(root)
        names = archive.namelist()
    # pip's isolated environment is on PYTHONPATH.
    path = os.pathsep.join(filter(None, [str(root), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, str(TOOLS / "build_kernels.py"), CHOICE]
    subprocess.run(command, env={**os.environ, "PYTHONPATH": path}, check=True)

    record = next(name for name in names if name.endswith(".dist-info/RECORD"))
    kernels = [path.relative_to(root).as_posix() for path in sorted(root.rglob("*.kernel"))]
    with (root / record).open("a", encoding="utf-8", newline="") as lines:
        for name in kernels:
            content = (root / name).read_bytes()
            checksum = urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
            lines.write(f"{name},sha256={checksum},{len(content)}\n")
    with ZipFile(copy, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name in kernels + names:
            archive.write(root / name, name)
    return copy
