"""A digest of everything that decides a kernel's machine code.

It covers the kernel's bytecode and options, and the functions and constants that it reads, and so
on down. It is taken from the objects in memory, which are what numba compiles. So it holds in a
zip file and after the sources change on disk, and it ignores comments, docstrings and paths.
"""

import dis
import hashlib
import re
import sys
from functools import cache, lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core.typing.templates import builtin_registry
from numba.extending import is_jitted

from skclust._core.vectors import vector

# Their contents are not followed. The cache's key holds the compilers' versions instead.
_LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy"}
_PLAIN_TYPES = {type(None), bool, int, float, str}
_LOAD_GLOBAL = re.compile(re.escape(bytes([dis.opmap["LOAD_GLOBAL"]])))
_LOADS_OF_FIRST_CONSTANT = [bytes([operation, 0]) for operation in dis.hasconst]


def fingerprint(dispatcher: Any) -> str:
    """Return a kernel's digest. Each function counts as it was when a kernel first reached it."""
    positions = _reached_from(dispatcher)
    parts = [_VECTOR_OPERATORS]
    for description, named in map(_first_summary, positions):
        parts += [description, repr([positions[other] for other in named])]
    return digest("\n".join(parts).encode())


def is_unchanged(dispatcher: Any) -> bool:
    """Say whether a kernel's digest still describes it. A reload or a patch can change a global."""
    return all(_summary(each) == _first_summary(each) for each in _reached_from(dispatcher))


def describe_type(kind: Any) -> str:
    """Name a numba type in full. Its own name leaves out a named tuple's fields."""
    if not isinstance(kind, tuple | types.BaseTuple):
        return repr(kind)
    owner = getattr(kind, "instance_class", tuple)
    return f"{_name(owner)}{getattr(kind, 'fields', '')}{[describe_type(part) for part in kind]}"


def digest(content: bytes) -> str:
    """Return 20 hexadecimal digits."""
    return hashlib.sha256(content).hexdigest()[:20]


def _reached_from(dispatcher: Any) -> dict[Any, int]:
    """Number the definitions that a kernel reaches, in the order in which they are found."""
    queue, positions = [dispatcher], {dispatcher: 0}
    for definition in queue:
        for other in _first_summary(definition)[1]:
            if other not in positions:
                positions[other] = len(queue)
                queue.append(other)
    return positions


def _summary(definition: Any) -> tuple[str, list[Any]]:
    """Return a definition as text, and the other definitions that it names."""
    named: list[Any] = []
    return _describe(_contents(definition), named), named


_first_summary = cache(_summary)


def _contents(definition: Any) -> Any:
    """Return what a kernel, subkernel, intrinsic, function or class is made of."""
    if isinstance(definition, type):
        methods = [item for item in vars(definition).values() if isinstance(item, FunctionType)]
        if issubclass(definition, tuple):
            return getattr(definition, "_fields", ()), getattr(definition, "_field_defaults", ())
        return definition.__bases__, methods
    if is_jitted(definition):
        pipeline = definition._compiler.pipeline_class
        return definition.py_func, definition.targetoptions, definition.locals, pipeline
    if not isinstance(definition, FunctionType):  # An intrinsic, or a decorated function.
        return definition.__wrapped__
    code, scope = definition.__code__, definition.__globals__
    global_names, all_names = _names_in(code)
    read = {name: scope[name] for name in global_names if name in scope}
    read |= zip(code.co_freevars, (cell.cell_contents for cell in definition.__closure__ or ()))
    read = {name: _attributes(value, all_names) for name, value in read.items()}
    return code, definition.__defaults__, definition.__kwdefaults__, read, _overloads(definition)


def _attributes(value: Any, names: tuple[str, ...], parents: tuple = ()) -> Any:
    """Replace one of our modules by those of its attributes that a function may read."""
    if not isinstance(value, ModuleType) or _is_library(value.__name__) or value in parents:
        return value
    members, parents = vars(value), (*parents, value)
    return {name: _attributes(members[name], names, parents) for name in names if name in members}


def _overloads(function: Any) -> list[Any]:
    templates = _templates_by_function(len(builtin_registry.globals)).get(id(function), ())
    return [(each._overload_func, each._jit_options) for each in templates]


@lru_cache(1)
def _templates_by_function(n_registered: int) -> dict[int, list[Any]]:
    templates: dict[int, list[Any]] = {}
    for function, kind in builtin_registry.globals[:n_registered]:
        templates.setdefault(id(function), []).extend(getattr(kind, "templates", ()))
    return templates


def _describe(value: Any, named: list[Any]) -> str:
    """Return a value as text, and add the definitions that it names to ``named``."""
    if type(value) in _PLAIN_TYPES:
        return repr(value)
    if isinstance(value, np.ndarray | np.generic):
        return f"{value.dtype}{value.shape}{value.strides}{digest(value.tobytes())}"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_describe(value[key], named)}" for key in value) + "}"
    if isinstance(value, tuple | list):
        items = ",".join(_describe(item, named) for item in value)
        return f"{type(value).__name__}{getattr(value, '_fields', '')}({items})"
    if isinstance(value, frozenset | set):
        return repr(sorted(_describe(item, named) for item in value))
    if isinstance(value, CodeType):
        return _code_digest(value)
    if isinstance(value, ModuleType):
        return value.__name__
    if callable(value) and hasattr(value, "__qualname__") and hasattr(value, "__module__"):
        if not _is_library(value.__module__ or "builtins"):
            named.append(value)
        return _name(value)
    return repr(value)


@cache
def _code_digest(code: CodeType) -> str:
    constants = code.co_consts
    if not any(load in code.co_code for load in _LOADS_OF_FIRST_CONSTANT):
        constants = constants[1:]  # Nothing loads the first constant: it is the docstring.
    arguments = code.co_argcount, code.co_kwonlyargcount, code.co_flags, code.co_varnames
    parts = code.co_exceptiontable, code.co_names, code.co_freevars, arguments
    return digest(f"{parts}{_describe(constants, [])}".encode() + code.co_code)


@cache
def _names_in(code: CodeType) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the globals that a function and its inner functions load, and all their names."""
    names = loaded = code.co_names
    if len(names) <= 128:  # An index then fits one byte. The dis module would take too long.
        operations, indices = code.co_code[::2], code.co_code[1::2]
        loaded = tuple(names[indices[at.start()] >> 1] for at in _LOAD_GLOBAL.finditer(operations))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner_loaded, inner_names = _names_in(constant)
            loaded, names = loaded + inner_loaded, names + inner_names
    return tuple(dict.fromkeys(loaded)), tuple(dict.fromkeys(names))


def _name(definition: Any) -> str:
    return f"{definition.__module__}.{definition.__qualname__}"


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


# No kernel names the vector type or its operators, since numba finds them by type.
_vector_loader: Any = vector.__loader__
_VECTOR_OPERATORS = _code_digest(_vector_loader.get_code(vector.__name__))
