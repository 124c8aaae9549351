"""From a trace to a code object.

clang generates the code, in a process of its own: llvmlite ends the whole program on an instruction that it
cannot select, and the link needs ziglang anyway.
"""

from collections.abc import Sequence
from pathlib import Path

from lanewise import cache
from lanewise.compiler import passes, portable, zig
from lanewise.errors import CompileError
from lanewise.targets import Target
from lanewise.tile.features import FEATURES
from lanewise.tile.trace import TRIPLE, Trace

_FLAGS = (f"--target={TRIPLE}", "-nogpulib", "-O3", "-fno-slp-vectorize", "-fno-vectorize", "-w", "-c")


def quoted(name: str) -> str:
    plain = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}"
        for byte in name.encode(errors="surrogateescape")
    )
    return f'"{"".join(plain)}"'


def module_text(trace: Trace, name: str, parameters: Sequence[str]) -> str:
    attributes = (
        f'convergent nounwind "amdgpu-flat-work-group-size"="{trace.threads},{trace.threads}" '
        f'"uniform-work-group-size"="true" "target-features"="+wavefrontsize{trace.wave_size}"'
    )
    # The stack has an address space of its own here.
    slots = [line.partition(" = ") for line in trace.allocations]
    return "\n".join(
        [
            f'source_filename = "tile"\ntarget triple = "{TRIPLE}"',
            *trace.declarations.values(),
            f"define protected amdgpu_kernel void @{quoted(name)}({', '.join(parameters)}) {attributes} "
            "!dbg !1 !reqd_work_group_size !2 {",
            *(f"{slot}5 = {rest}, addrspace(5)" for slot, _, rest in slots),
            *(f"{slot} = addrspacecast ptr addrspace(5) {slot}5 to ptr" for slot, _, _ in slots),
            *trace.finished_lines(),
            "ret void\n}",
            f"!2 = !{{i32 {trace.threads}, i32 1, i32 1}}",
            "!llvm.module.flags = !{!3, !4, !5}",
            '!3 = !{i32 1, !"amdhsa_code_object_version", i32 600}',
            '!4 = !{i32 7, !"Dwarf Version", i32 5}',
            '!5 = !{i32 2, !"Debug Info Version", i32 3}',
            *_line_table(trace, name),
        ]
    )


def _line_table(trace: Trace, name: str) -> list[str]:
    """Files go by their bare names, as the HIP compiler's do, so that the cache holds on another machine."""

    def file(path: str) -> str:
        return f'!DIFile(filename: {quoted(Path(path).name)}, directory: "")'

    start, own = trace.start, file(trace.start.file)
    return [
        "!llvm.dbg.cu = !{!0}",
        f'!0 = distinct !DICompileUnit(language: DW_LANG_Python, file: {own}, producer: "lanewise.tile", '
        "isOptimized: true, emissionKind: LineTablesOnly, nameTableKind: None)",
        f"!1 = distinct !DISubprogram(name: {quoted(name)}, file: {own}, line: {start.line}, "
        f"scopeLine: {start.line}, type: !DISubroutineType(types: !{{}}), "
        "spFlags: DISPFlagDefinition, unit: !0)",
        *(
            f"!{node} = !DILocation(line: {place.line}, "
            f"scope: !DILexicalBlockFile(scope: !1, file: {file(place.file)}, discriminator: 0))"
            for place, node in trace.places.items()
        ),
    ]


def code_object(module: str, target: Target) -> bytes:
    flags: tuple[str, ...] = (*_FLAGS, f"-mcpu={target}")
    if FEATURES[target].overlaps_wmma and "@llvm.amdgcn.wmma" in module.replace("swmmac", "wmma"):
        # LLVM 22 overlooks that a dual-issue instruction overwrites what a WMMA still reads.
        flags += ("-mllvm", "-amdgpu-enable-vopd=0")

    def build() -> bytes:
        with zig.scratch_folder() as scratch:
            (scratch / "kernel.ll").write_text(module)
            try:
                zig.clang(*flags, scratch / "kernel.ll", "-o", scratch / "kernel.o")
                return passes.link_device([scratch / "kernel.o"], scratch / "kernel.hsaco")
            except CompileError as error:
                raise CompileError(str(error).replace(f"{scratch}/", "")) from None

    return cache.cached(portable.key("tile", module, *flags), build)
