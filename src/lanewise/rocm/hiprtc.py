"""hipRTC, which compiles device code at run time. Functions, types and constants have hipRTC's names."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lanewise import compiler
from lanewise.compiler.options import TARGET_FLAGS
from lanewise.compiler.passes import is_relocatable
from lanewise.errors import CompileError, LanewiseError, StatusError, UnsupportedError, UsageError
from lanewise.host.files import read_file
from lanewise.rocm.abi import from_python
from lanewise.rocm.abi.api import Api
from lanewise.rocm.abi.native import Library
from lanewise.rocm.abi.types import C
from lanewise.runtime import process
from lanewise.runtime.settings import Settings, line_options
from lanewise.runtime.system import complain

_VERSION = (9, 0)
_LINK_ERRORS = {CompileError: "HIPRTC_ERROR_LINKING"}
_SPELLINGS = {
    "--fmad=false": "-ffp-contract=off",
    "--fmad=true": "-ffp-contract=fast",
    "--use_fast_math": "-ffast-math",
    "-hip-pch": "",  # Old programs ask for precompiled headers, which are always used.
}


def _report(function: str, error: Exception, status: int) -> None:
    # The program reads a compiler's complaints from the log.
    if status != C.HIPRTC_ERROR_COMPILATION:
        text = str(error) if isinstance(error, LanewiseError) else repr(error)
        complain(f"{function}: {C.hiprtcResult(status).name}: {text}")


c_api = Api(
    __name__,
    "hiprtcResult",
    {
        CompileError: "HIPRTC_ERROR_COMPILATION",
        MemoryError: "HIPRTC_ERROR_OUT_OF_MEMORY",
        LanewiseError: "HIPRTC_ERROR_INVALID_INPUT",
        Exception: "HIPRTC_ERROR_INTERNAL_ERROR",
    },
    _report,
)
LIBRARY = Library(c_api, "libhiprtc.so.7", "hip/hiprtc.h", "HIPRTC_ERROR_INTERNAL_ERROR")
_programs = c_api.handles("hiprtcProgram", "program", "HIPRTC_ERROR_INVALID_PROGRAM")
_links = c_api.handles("hiprtcLinkState", "link state", "HIPRTC_ERROR_INVALID_INPUT")


@dataclass
class _Program:
    source: str
    name: str
    headers: dict[str, str]
    expressions: list[str] = field(default_factory=list)
    log: str = ""
    output: compiler.Output | None = None
    is_bitcode: bool = False

    def result(self, *, bitcode: bool) -> bytes:
        if self.output is None:
            raise StatusError(
                C.HIPRTC_ERROR_INVALID_PROGRAM, "The program has not been compiled with success."
            )
        if bitcode != self.is_bitcode:
            wanted = (
                "needs -fgpu-rdc" if bitcode else "is not made with -fgpu-rdc. Get the bitcode and link it"
            )
            raise StatusError(C.HIPRTC_ERROR_INVALID_PROGRAM, f"{'Bitcode' if bitcode else 'Code'} {wanted}.")
        return self.output.data


@dataclass
class _Link:
    options: list[str]
    inputs: list[bytes] = field(default_factory=list)
    results: list[bytes] = field(default_factory=list)
    """These stay in memory until the link state is destroyed."""


@c_api("const char* hiprtcGetErrorString(hiprtcResult result)")
def _error_string(result: Any) -> str:
    """The name of a status."""
    return str(result.name)


@c_api("hiprtcResult hiprtcVersion(out int* major, out int* minor)")
def _version() -> tuple[int, int]:
    """The version of the API, as ROCm 7 gives it."""
    return _VERSION


@c_api("""hiprtcResult hiprtcCreateProgram(out hiprtcProgram* program, const char* source,
    optional const char* name = 0, int count = 0, const char* const headers[count] = 0,
    const char* const includeNames[count] = 0)""")
def _create(source: str, name: str | None, headers: Sequence[str], include_names: Sequence[str]) -> _Program:
    """A program of one source, which can include each header by its name."""
    if len(headers) != len(include_names):
        raise UsageError(f"There are {len(headers)} headers and {len(include_names)} names.")
    named: dict[str, str] = {}
    for include_name, text in zip(include_names, headers, strict=True):
        if not include_name or named.setdefault(include_name, text) != text:
            raise UsageError(f"The header name {include_name!r} is empty, or names two different texts.")
    return _Program(source, name or "default_program", named)


@c_api("hiprtcResult hiprtcDestroyProgram(inout hiprtcProgram* program)")
def _destroy(program: _Program) -> None:
    """Free a program."""
    _programs.remove(program)


@c_api("hiprtcResult hiprtcAddNameExpression(hiprtcProgram program, const char* expression)")
def _add_expression(program: _Program, expression: str) -> None:
    """Instantiate a kernel or variable, such as `scale<float>`, so that its symbol can be asked for."""
    if program.output is not None:
        raise StatusError(
            C.HIPRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION, "The program is compiled already."
        )
    if not expression.strip():
        raise UsageError("The name expression is empty.")
    program.expressions.append(expression)


@c_api(
    """hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int count = 0,
    const char* const options[count] = 0)""",
    statuses={UsageError: "HIPRTC_ERROR_INVALID_OPTION"},
)
def _compile(program: _Program, options: Sequence[str]) -> None:
    """Compile with clang's options, for the target that they name or else the device's."""
    options = [_SPELLINGS.get(option, option) for option in options]
    named = [option.partition("=")[2] for option in options if option.startswith(TARGET_FLAGS)]
    program.output = None
    try:
        program.output = compiler.compile_with_log(
            program.source,
            named[-1] if named else Settings.choose().target,
            ["-D__HIPCC_RTC__", *line_options(), *options],
            name=program.name,
            headers=program.headers,
            name_expressions=program.expressions,
        )
    except LanewiseError as error:
        program.log = f"{error}\n"
        raise
    program.log, program.is_bitcode = program.output.log, is_relocatable(options)


@c_api(
    """hiprtcResult hiprtcGetLoweredName(hiprtcProgram program, const char* expression,
    out const char** symbol)"""
)
def _lowered_name(program: _Program, expression: str) -> str:
    """The symbol of a name expression."""
    if program.output is None:
        raise StatusError(C.HIPRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION, "The program is not compiled.")
    for added, symbol in program.output.lowered_names.items():
        if added.split() == expression.split():
            return symbol
    raise StatusError(
        C.HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID, f"{expression!r} was not added to the program."
    )


@c_api("hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, out char log[])")
def _log(program: _Program) -> bytes:
    """The errors and warnings of the last compile."""
    return program.log.encode(errors="surrogateescape") + b"\0" * bool(program.log)


@c_api("hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, out size_t* size)")
def _log_size(program: _Program) -> int:
    """The bytes of the log, with its final zero. An empty log has none, as in ROCm."""
    return len(_log(program))


@c_api("hiprtcResult hiprtcGetBitcode(hiprtcProgram program, out char bitcode[])", bitcode=True)
@c_api("hiprtcResult hiprtcGetCode(hiprtcProgram program, out char code[])", bitcode=False)
def _code(program: _Program, *, bitcode: bool) -> bytes:
    """The code object or, with `-fgpu-rdc`, the bitcode."""
    return program.result(bitcode=bitcode)


@c_api("hiprtcResult hiprtcGetBitcodeSize(hiprtcProgram program, out size_t* size)", bitcode=True)
@c_api("hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, out size_t* size)", bitcode=False)
def _code_size(program: _Program, *, bitcode: bool) -> int:
    """The bytes of the code object or the bitcode."""
    return len(program.result(bitcode=bitcode))


@c_api("""hiprtcResult hiprtcLinkCreate(unsigned count, hipJitOption options[count], void* values[count],
    out hiprtcLinkState* link)""")
def _create_link(options: Sequence[Any], values: Sequence[int]) -> _Link:
    """Start a link of bitcode. The options may be the optimisation level and the IR-to-ISA flags."""
    given = dict(zip(options, values, strict=True))
    flags = []
    if C.hipJitOptionOptimizationLevel in given:
        flags.append(f"-O{min(given.pop(C.hipJitOptionOptimizationLevel), 3)}")
    address, count = (
        given.pop(key, 0) for key in (C.hipJitOptionIRtoISAOptExt, C.hipJitOptionIRtoISAOptCountExt)
    )
    flags += process.read_strings(address, count)
    if given:
        raise StatusError(
            C.HIPRTC_ERROR_INVALID_OPTION, f"lanewise does not support {next(iter(given)).name}."
        )
    return _Link(flags)


@c_api("""hiprtcResult hiprtcLinkAddData(hiprtcLinkState link, hipJitInputType kind, void* image,
    size_t size, optional const char* name = 0, unsigned count = 0, hipJitOption options[count] = 0,
    void* values[count] = 0)""")
def _add_data(
    link: _Link, kind: Any, image: int, size: int, _: str | None, options: Sequence[Any], __: Any
) -> None:
    """Add bitcode, a bundle of it or an archive of bundles, from memory."""
    _add(link, kind, process.read(image, size, "image"), options)


@c_api("""hiprtcResult hiprtcLinkAddFile(hiprtcLinkState link, hipJitInputType kind, const char* path,
    unsigned count = 0, hipJitOption options[count] = 0, void* values[count] = 0)""")
def _add_file(link: _Link, kind: Any, path: str, options: Sequence[Any], _: Any) -> None:
    """Add bitcode, a bundle of it or an archive of bundles, from a file."""
    _add(link, kind, read_file(Path(path)), options)


def _add(link: _Link, kind: Any, data: bytes, options: Sequence[Any]) -> None:
    if not kind.name.startswith("hipJitInputLLVM"):
        raise UnsupportedError(f"Only LLVM bitcode can be linked, not {kind.name}.")
    if options:
        raise StatusError(C.HIPRTC_ERROR_INVALID_OPTION, "One input takes no options. hiprtcLinkCreate does.")
    if not data:
        raise UsageError("The input is empty.")
    link.inputs.append(data)


@c_api(
    "hiprtcResult hiprtcLinkComplete(hiprtcLinkState link, out void** code, out size_t* size)",
    statuses=_LINK_ERRORS,
)
def _complete(link: _Link) -> tuple[int, int]:
    """Link for the device's target. The code object lasts as long as the link state."""
    code = compiler.link_bitcode(link.inputs, Settings.choose().target, link.options)
    link.results.append(code)
    return process.address_of_bytes(code), len(code)


@c_api("hiprtcResult hiprtcLinkDestroy(hiprtcLinkState link)")
def _destroy_link(link: _Link) -> None:
    """Free a link state."""
    _links.remove(link)


def __getattr__(name: str) -> Any:
    # The list is made on first use too, since it takes a reading of the headers.
    globals()[name] = __dir__() if name == "__all__" else from_python.attribute(c_api, name)
    return globals()[name]


def __dir__() -> list[str]:
    return from_python.public_names(c_api, "hiprtc|hipJit")
