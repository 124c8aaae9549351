"""One input of a compiler command, taken as far as the command asks, short of the host's link."""

import hashlib
import re
import shutil
import struct
import sys
import zlib
from collections.abc import Mapping
from pathlib import Path

from lanewise import cache
from lanewise.compiler import bitcode, device_math, host, passes, zig
from lanewise.compiler.passes import TargetId
from lanewise.errors import UsageError
from lanewise.isa import bundle
from lanewise.rocm import includes
from lanewise.rocm.tools.command_line import Command, Input, Stage
from lanewise.runtime.settings import line_options

_DEVICE_DIRECTIVE = re.compile(rb"(?m)^\s*(\.amdgcn_target|\.amdhsa_kernel|target triple = \"amdgcn)")
_TEXT_STAGES = (Stage.PREPROCESS, Stage.ASSEMBLY)
# Found through -I$ROCM_PATH/include, our headers would otherwise be held to the user's warnings.
_LIBRARY_HEADERS = (*includes.FLAGS, "--system-header-prefix=hip/", "--system-header-prefix=hipblaslt/")


def is_device_code(command: Command, source: Input) -> bool:
    """Whether `source` is for the device as it stands, with no host half."""
    if source.language not in ("assembler", "assembler-with-cpp", "ir"):
        return command.device_triple
    return (
        command.device_triple or not command.host or bool(_DEVICE_DIRECTIVE.search(source.path.read_bytes()))
    )


def pack(command: Command, code: Mapping[TargetId, bytes]) -> bytes:
    """The bundle of each target's code."""
    data = bundle.write_bundle({str(target): contents for target, contents in code.items()})
    if not command.compressed:
        return data
    stream = zlib.compress(data)
    header = struct.Struct("<4sHHQQ8s")
    version, zlib_method, digest = 3, 0, hashlib.md5(data, usedforsecurity=False).digest()
    sizes = (header.size + len(stream), len(data))
    return header.pack(bundle.COMPRESSED_MAGIC, version, zlib_method, *sizes, digest) + stream


def only_target(command: Command, reason: str) -> TargetId:
    if len(command.targets) > 1:
        raise UsageError(f"{reason} takes one target, not {', '.join(map(str, command.targets))}.")
    return command.targets[0]


class Compilation:
    def __init__(self, command: Command, source: Input, destination: Path, scratch: Path) -> None:
        """`destination` is the file that a dependency file should name."""
        self.command = command
        self.source = source
        self.destination = destination
        self.scratch = scratch
        self.logs: list[str] = []

    def run(self) -> bytes:
        """What the stage produces. For a link, that is an object."""
        try:
            if self.source.language == "hip":
                return self._hip()
            if is_device_code(self.command, self.source):
                return self._plain_device()
            return self._plain_host()
        finally:
            print(passes.merge_logs(self.logs), end="", file=sys.stderr)

    def _clang(self, *flags: str, with_math: bool = False) -> bytes:
        output = self.scratch / "output"
        output.unlink(missing_ok=True)
        # A name that starts with a dash or an at sign must not be read as an option.
        path = re.sub(r"^(?=[-@])", "./", str(self.source.path))
        words = ["-Qunused-arguments", *flags, path]
        self.logs.append(
            device_math.run_pass(words, output) if with_math else zig.clang(*words, "-o", output)
        )
        # clang names these after its output, and writes that scratch path into the object.
        if beside := next(self.scratch.glob("output*.*"), None):
            raise UsageError(
                f"An option asks for a {beside.suffix} file beside the output, which is not supported."
            )
        return output.read_bytes() if output.exists() else b""

    def _stage_flags(self) -> list[str]:
        stage = self.command.stage
        return [] if stage is Stage.DEPENDENCIES else [*(stage.value or Stage.OBJECT.value)]

    def _dependency_flags(self) -> list[str]:
        """clang would derive the defaults from its output, which is a scratch file."""
        command = self.command
        flags = [word for option in command.dependency_options for word in option]
        if command.has("-MD") or command.has("-MMD"):
            if not command.has("-MF"):
                flags += ["-MF", str(self.destination.with_suffix(".d"))]
            if not (command.has("-MT") or command.has("-MQ")):
                flags += ["-MQ", str(self.destination)]
        elif flags and not (command.has("-MT") or command.has("-MQ")):
            flags += ["-MQ", f"{self.source.path.stem}.o"]
        return flags

    def _plain_host(self) -> bytes:
        language, arguments = str(self.source.language), self.command.arguments
        cxx = language.startswith("c++")
        # One command may name a C++ standard and also hold C files.
        kept = [word for word in arguments if cxx or not re.match(r"--?std=(c|gnu)\+\+", word)]
        return self._clang(
            *kept,
            *_LIBRARY_HEADERS,
            *host.header_flags(arguments, cxx=cxx),
            *self._dependency_flags(),
            *self._stage_flags(),
            *("-x", language),
        )

    def _plain_device(self) -> bytes:
        command = self.command
        target = only_target(command, f"Device code such as {self.source.path}")
        return self._clang(
            *(f"--target={passes.DEVICE_TRIPLE}", f"-mcpu={target}", "-nogpulib", *command.arguments),
            *self._dependency_flags(),
            *self._stage_flags(),
            *("-x", str(self.source.language)),
        )

    def _hip_arguments(self) -> list[str]:
        arguments = self.command.arguments
        return [self._unit_flag(), *arguments, *_LIBRARY_HEADERS, *host.header_flags(arguments)]

    def _unit_flag(self) -> str:
        """The id tells this file's static device symbols, and its bundle, from those of every other."""
        command = self.command
        # Halves that are built apart would get different ids. Without one, the bundle is `__hip_fatbin`.
        is_half = not ((command.host and command.device) or passes.is_relocatable(command.arguments))
        if is_half or command.has("-fuse-cuid=none"):
            return "-fuse-cuid=none"
        paths = (str(path.absolute()) for path in (self.source.path, self.destination))
        return f"-cuid={cache.key(*paths, *command.arguments)[:16]}"

    def _device_pass(self, target: TargetId, *flags: str) -> bytes:
        # Build systems read the host's search paths from -v.
        arguments = [*line_options(), *(word for word in self._hip_arguments() if word != "-v")]
        return self._clang(*passes.device_flags(target, arguments), *flags, with_math=True)

    def _host_pass(self, *flags: str) -> bytes:
        return self._clang(*passes.host_flags(self.command.targets[0], self._hip_arguments()), *flags)

    def _hip(self) -> bytes:
        command = self.command
        host_flags = [*self._dependency_flags(), *self._stage_flags()]
        if command.stage is Stage.DEPENDENCIES or not command.device:
            return self._host_pass(*host_flags)
        if not command.host and command.dependency_options:
            self._host_pass(*self._dependency_flags(), "-E")
        if command.stage not in (Stage.OBJECT, Stage.LINK):
            return self._hip_text(host_flags)

        code = {target: self._device_code(target) for target in command.targets}
        if not command.host:
            raw = not command.bundled or (command.has("-emit-llvm") and len(code) == 1)
            return code[only_target(command, "Output with no bundle")] if raw else pack(command, code)
        file = self.scratch / "bundle"
        if passes.is_relocatable(command.arguments):
            file.write_bytes(bundle.write_bundle({str(target): data for target, data in code.items()}))
            return self._host_pass(*bitcode.embedding_flags(file), *host_flags)
        if command.has("-emit-llvm"):
            raise UsageError("-emit-llvm needs -S, --offload-device-only or --offload-host-only.")
        file.write_bytes(pack(command, code))
        return self._host_pass(*passes.embedding_flags(file), *host_flags)

    def _device_code(self, target: TargetId) -> bytes:
        command = self.command
        kept = Path(f"{self.source.path.stem}-hip-{passes.DEVICE_TRIPLE}-{target}")
        if command.save_temps:
            Path(f"{kept}.s").write_bytes(self._device_pass(target, "-S"))
        relocatable = passes.is_relocatable(command.arguments) or command.has("-emit-llvm")
        compiled = self._device_pass(target, *passes.device_output_flags(relocatable))
        if relocatable or command.has("-fhip-emit-relocatable"):
            return compiled
        linker_flags = [option[1] for option in command.options if option[0] == "-Xoffload-linker"]
        code_object = passes.link_device([self.scratch / "output"], self.scratch / "linked", *linker_flags)
        if command.save_temps:
            shutil.copyfile(self.scratch / "linked", f"{kept}.out")
        return code_object

    def _hip_text(self, host_flags: list[str]) -> bytes:
        """The text of every pass. Several are set between the marks that clang's bundler uses."""
        command = self.command
        texts = {
            f"hip-{passes.DEVICE_TRIPLE}--{target}": self._device_pass(target, *self._stage_flags())
            for target in command.targets
        }
        if command.host:
            texts[f"host-{host.TRIPLE}-"] = self._host_pass(*host_flags)
        if len(texts) == 1 or command.stage not in _TEXT_STAGES:
            return b"".join(texts.values())
        comment = "//" if command.stage is Stage.PREPROCESS else ";" if command.has("-emit-llvm") else "#"
        mark = f"\n{comment} {bundle.MAGIC.decode()}"
        return b"".join(
            f"{mark}__START__ {name}\n".encode() + text + f"{mark}__END__ {name}\n".encode()
            for name, text in texts.items()
        )
