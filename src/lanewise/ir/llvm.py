"""IR to machine code, through llvmlite."""

import functools
import io
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any

import llvmlite
import llvmlite.binding as binding

from lanewise import cache
from lanewise.ir.module import Module
from lanewise.ir.text import Machine

# The only outside functions that emitted code may call. LLVM calls the mathematical ones on a CPU that
# lacks the instruction. Their results are exact, and so the same everywhere.
_EXACT_MATH = ("fma", "floor", "ceil", "trunc", "rint", "sqrt")
_SYSTEM = (
    "memcpy",
    "memmove",
    "memset",
    "syscall",
    "__errno_location",
    "clock_gettime",
    "fegetenv",
    "fesetenv",
    "_exit",
)
_IMPORTS = {*_SYSTEM, *_EXACT_MATH, *(name + "f" for name in _EXACT_MATH)}
_ELF_MAGIC = b"\x7fELF"


class Effort(Enum):
    LIGHT = auto()
    """Variables to registers and local clean-up. Time grows in proportion to the code."""
    MEDIUM = auto()
    """Also folds what is known of each value's bits and range."""
    FULL = auto()
    """LLVM's O2, without the vectorisers: emitted code is vector code already."""


@functools.cache
def host_machine() -> Machine:
    features = binding.get_host_cpu_features()
    triple = binding.get_process_triple()
    wide = bool(features.get("avx512bw"))
    arm = triple.startswith(("aarch64", "arm64"))
    return Machine(
        triple,
        binding.get_host_cpu_name(),
        features.flatten(),
        vector_bytes=64 if wide else 32 if features.get("avx") else 16,
        vector_registers=32 if wide or arm else 16,
        native_half=arm or bool(features.get("f16c")),
    )


def object_code(module: Module, effort: Effort) -> bytes:
    """A relocatable object, through the disk cache."""
    return _generate(module, effort, "object")


def assembly(module: Module, effort: Effort) -> str:
    """Assembly text (PTX, for an NVIDIA machine), through the disk cache."""
    return _generate(module, effort, "assembly").decode()


def rewritten_assembly(module: Module, rewrites: Sequence[Callable[[str], str]], version: str) -> str:
    """As `assembly`, with a MEDIUM effort before each rewrite of the IR. `version` stands for those."""
    backend = target_machine(module.machine, 0)

    def build() -> bytes:
        current = text
        for rewrite in rewrites:
            parsed = _parse(current, backend)
            _optimise(parsed, backend, Effort.MEDIUM)
            current = rewrite(_with_names(parsed, backend))
        return str(backend.emit_assembly(_parse(current, backend))).encode()

    text = str(module)
    return cache.cached(_key(module, version, text), build).decode()


@functools.cache
def target_machine(machine: Machine, level: int = 2) -> Any:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    binding.initialize_native_asmparser()
    target = binding.Target.from_triple(machine.triple)
    return target.create_target_machine(
        machine.cpu, machine.features, opt=level, reloc="pic", codemodel="small"
    )


def _generate(module: Module, effort: Effort, form: str) -> bytes:
    text = str(module)
    # NVIDIA's assembler optimises PTX anyway. LLVM's own passes for it take quadratic time, and led to
    # code that the assembler of CUDA 13.0 got wrong.
    level = 0 if form == "assembly" else 2

    def build() -> bytes:
        backend = target_machine(module.machine, level)
        parsed = _parse(text, backend)
        _optimise(parsed, backend, effort)
        if form == "assembly":
            return str(backend.emit_assembly(parsed)).encode()
        code = bytes(backend.emit_object(parsed))
        if code.startswith(_ELF_MAGIC):  # Other systems' objects come from the same IR.
            _check_imports(code)
        return code

    return cache.cached(
        _key(module, form, effort.name, text),
        build,
    )


def _with_names(parsed: Any, backend: Any) -> str:
    """Its text, with no numbered values, since those must stay in order."""
    passes = binding.create_new_module_pass_manager()
    passes.add_instruction_namer_pass()
    passes.run(parsed, binding.create_pass_builder(backend, binding.create_pipeline_tuning_options()))
    return str(parsed)


def _key(module: Module, *parts: str) -> str:
    """This file chooses the passes and their settings."""
    versions = (llvmlite.__version__, repr(binding.llvm_version_info), cache.source_key(__file__))
    return cache.machine_key(*versions, repr(module.machine), *parts)


def _parse(text: str, backend: Any) -> Any:
    parsed = binding.parse_assembly(text, binding.create_context())
    parsed.data_layout = str(backend.target_data)
    parsed.verify()
    return parsed


def _optimise(parsed: Any, backend: Any, effort: Effort) -> None:
    tuning = binding.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_interleaving = False
    tuning.loop_unrolling = False
    builder = binding.create_pass_builder(backend, tuning)
    if effort is Effort.FULL:
        passes = builder.getModulePassManager()
    else:
        passes = binding.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_simplify_cfg_pass()
        passes.add_sroa_pass()
        passes.add_aggressive_dce_pass()
        if effort is Effort.MEDIUM:
            passes.add_instruction_combine_pass()
            passes.add_simplify_cfg_pass()
    passes.run(parsed, builder)


def _check_imports(code: bytes) -> None:
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    symbols = ELFFile(io.BytesIO(code)).get_section_by_name(".symtab")
    assert isinstance(symbols, SymbolTableSection)
    for symbol in symbols.iter_symbols():
        if symbol["st_shndx"] == "SHN_UNDEF" and symbol.name and symbol.name not in _IMPORTS:
            raise RuntimeError(f"Emitted code needs {symbol.name}, whose results depend on the machine.")
