"""The rules on which part of the package may use which."""

import ast
import dis
import re
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path
from types import CodeType, ModuleType

from numba.extending import is_jitted

import skclust

ROOT = Path(skclust.__file__).parent
FILES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(ROOT.rglob("*.py"))
}
MAY_IMPORT = {
    "_core": set(),
    "_graph": {"_core"},
    "kmeans": {"_core"},
    "regression": {"_core"},
    "linkage": {"_core", "_graph"},
    "spectral": {"_core", "_graph", "kmeans"},
    "image": {"_core", "_graph"},
    "metrics": {"_core", "_graph"},
    "plot": {"_core", "_graph", "metrics"},
    "_precompile": {"_core", "image", "kmeans", "linkage", "metrics", "regression", "spectral"},
}


def imports_of(module):
    """Yield the package's modules that a module imports, inside its functions too."""
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in FILES)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            if node.module in FILES:
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (name if name in FILES else node.module for name in names)


def part_of(module):
    return module.removeprefix("skclust.").partition(".")[0]


def test_imports_only_go_down():
    wrong = [
        (module, imported)
        for module in FILES.keys() - {"skclust"}
        for imported in imports_of(module)
        if part_of(imported) not in MAY_IMPORT[part_of(module)] | {part_of(module)}
    ]
    assert wrong == []


def test_no_imports_form_a_circle():
    graph = {module: set(imports_of(module)) for module in FILES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(FILES)


def test_switches_stand_in_one_module_and_are_called_through_it():
    """Forcing a switch replaces it there, so a rule that is imported by name would miss that."""
    for module in FILES.keys() - {"skclust._core.tuning"}:
        source = FILES[module].read_text(encoding="utf-8")
        assert "tuning import" not in source and "switch(" not in source, module


def global_names(code):
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from global_names(constant)


def sources_of(function):
    """Yield the modules that define the globals which a compiled function reads."""
    imported = {
        alias.asname or alias.name: node.module
        for node in ast.walk(ast.parse(FILES[function.__module__].read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    for name in set(global_names(function.__code__)):
        value = function.__globals__.get(name)
        if isinstance(value, ModuleType):
            yield value.__name__
        elif name in imported:
            yield value.__module__ if is_jitted(value) else imported[name]


def test_a_kernel_reads_no_switch():
    """Compiled code would keep the value that it first saw, whatever a test forces."""
    wrong = [
        f"{module}.{name}"
        for module in FILES
        for name, value in vars(import_module(module)).items()
        if is_jitted(value) and value.__module__ == module
        if "skclust._core.tuning" in sources_of(value.py_func)
    ]
    assert wrong == []


def test_only_the_vectors_extend_numba_by_type():
    """A kernel's digest follows the names that it reads, so it would miss such an extension."""
    by_type = re.compile(r"overload_(method|attribute)|lower_builtin|type_callable|register_model")
    users = [module for module, path in FILES.items() if by_type.search(path.read_text("utf-8"))]
    assert users == ["skclust._core.vectors.vector"]
