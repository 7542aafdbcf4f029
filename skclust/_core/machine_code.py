"""A compiled kernel as bytes, and back. It uses numba's private names.

numba's own way takes five times as long to load. It parses the kernel's bitcode, passes an empty
module through LLVM, imports the module of each subkernel, and starts a runtime for allocations.
"""

import pickle
from typing import Any

from llvmlite import binding
from numba.core.codegen import CodeLibrary, JITCodeLibrary

FORMAT = 1  # Part of each entry's name. Raise it when ``pack`` changes.
_FIELDS = ["fndesc", "environment", "signature", "objectmode", "lifted", "reload_init"]


def pack(result: Any) -> bytes:
    """Return a compilation's machine code, and what numba needs to call it."""
    from numba.core.serialize import dumps

    (_, _, (machine_code, bitcode)), *_ = result._reduce()
    fields = {name: getattr(result, name) for name in _FIELDS}
    return dumps((machine_code, bitcode, b"NRT_" in machine_code, fields))


def unpack(content: bytes, context: Any) -> Any:
    """Load the machine code into this process, and return the compilation."""
    from numba.core.compiler import compile_result
    from numba.core.runtime import rtsys

    machine_code, bitcode, needs_runtime, fields = pickle.loads(content)
    if needs_runtime:
        rtsys.initialize(context)
    library = _LoadedLibrary(context.codegen(), machine_code, bitcode)
    return compile_result(
        typing_context=context.typing_context,
        target_context=context,
        library=library,
        entry_point=context.get_executable(library, fields["fndesc"], fields["environment"]),
        **fields,
    )


class _LoadedLibrary(JITCodeLibrary):
    def __init__(self, codegen: Any, machine_code: bytes, bitcode: bytes) -> None:
        CodeLibrary.__init__(self, codegen, "kernel")
        self._bitcode, self._finalized = bitcode, True
        codegen._engine._ee.add_object_file(binding.ObjectFileRef.from_data(machine_code))

    def get_pointer_to_function(self, name: str) -> int:
        if not (address := self._codegen._engine.get_function_address(name)):
            raise LookupError(name)
        return address

    def _get_module_for_linking(self) -> Any:
        """Return the code for a new kernel that calls this one."""
        return binding.parse_bitcode(self._bitcode)
