"""Typed values whose operators emit LLVM IR at any vector width, control flow, and JIT compilation.

def double(data: Pointer, count: i64) -> None:
    with ir.loop(count, step=8) as i:
        place = data + 4 * i
        place.store(place.load(f32, 8) * 2)

ir.jit(double)(array.ctypes.data, array.size)
"""

from lanewise.ir.control import Label, forever, jump, jump_if, leave, loop, switch, when
from lanewise.ir.floats import Float, Half, f32, f64
from lanewise.ir.jit import Library, jit
from lanewise.ir.llvm import Effort, assembly, host_machine, object_code, rewritten_assembly
from lanewise.ir.memory import (
    Array,
    Field,
    GlobalPointer,
    Pointer,
    SharedPointer,
    Struct,
    Variable,
    fence,
    numpy_dtype,
    stack,
    table,
)
from lanewise.ir.module import Function, Module, discarded
from lanewise.ir.text import Fragment, Machine, machine
from lanewise.ir.values import (
    SIGNED,
    UNSIGNED,
    Bool,
    Int,
    Number,
    Value,
    call,
    call_many,
    call_void,
    concatenate,
    i8,
    i16,
    i32,
    i64,
    inline_assembly,
    select,
    u8,
    u16,
    u32,
    u64,
)

__all__ = [
    "SIGNED",
    "UNSIGNED",
    "Array",
    "Bool",
    "Effort",
    "Field",
    "Float",
    "Fragment",
    "Function",
    "GlobalPointer",
    "Half",
    "Int",
    "Label",
    "Library",
    "Machine",
    "Module",
    "Number",
    "Pointer",
    "SharedPointer",
    "Struct",
    "Value",
    "Variable",
    "assembly",
    "call",
    "call_many",
    "call_void",
    "concatenate",
    "discarded",
    "f32",
    "f64",
    "fence",
    "forever",
    "host_machine",
    "i8",
    "i16",
    "i32",
    "i64",
    "inline_assembly",
    "jit",
    "jump",
    "jump_if",
    "leave",
    "loop",
    "machine",
    "numpy_dtype",
    "object_code",
    "rewritten_assembly",
    "select",
    "stack",
    "switch",
    "table",
    "u8",
    "u16",
    "u32",
    "u64",
    "when",
]  # fmt: skip
