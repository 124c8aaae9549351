"""A code object in device memory, and the running of its kernels."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from lanewise.checks.findings import Findings
from lanewise.engines.protocol import Engine, HostArray
from lanewise.errors import KernelError
from lanewise.host.arrays import address_of
from lanewise.isa.code_object import CodeObject, Symbol
from lanewise.isa.kernel import Kernel
from lanewise.isa.launch import Launch
from lanewise.runtime import printf
from lanewise.runtime.memory import Owned


class Image:
    def __init__(
        self,
        engine: Engine,
        code_object: CodeObject,
        findings: Findings,
        write: printf.Writer = printf.write_to_python,
    ) -> None:
        self.engine = engine
        self.code_object = code_object
        self._findings, self._write = findings, write
        self._prints: dict[Kernel, bool] = {}
        self._idle_printf_buffers: list[printf.Buffer] = []
        self._memory = Owned(engine, code_object.image_bytes, "the module's code and variables")
        self.base = self._memory.address
        contents = np.frombuffer(code_object.image(self.base), np.uint8)
        engine.copy(self.base, address_of(contents), contents.nbytes)

    def variable(self, name: str) -> Symbol:
        """With its address in device memory."""
        offset, size = self.code_object.variable(name)
        return Symbol(self.base + offset, size)

    def run(self, launch: Launch, arrays: Sequence[HostArray] = (), any_host_memory: bool = False) -> None:
        """Run a kernel to its end, and show what it printed, even if it was stopped."""
        last_words: list[bytes] = []
        try:
            self._run(launch, arrays, any_host_memory, last_words)
        except KernelError as error:
            self._findings.add_stop(launch.kernel, error, b"".join(last_words).decode(errors="replace"))
            raise

    def _run(
        self, launch: Launch, arrays: Sequence[HostArray], any_host_memory: bool, last_words: list[bytes]
    ) -> None:
        prints = self._prints.get(launch.kernel)
        if prints is None:
            prints = self._prints[launch.kernel] = printf.is_used_by(launch.kernel)
        if not prints:
            self.engine.run(launch, arrays, any_host_memory=any_host_memory)
            return
        formats = self.code_object.printf_formats
        try:
            buffer = self._idle_printf_buffers.pop()
        except IndexError:
            buffer = printf.Buffer(self.engine)
        launch = dataclasses.replace(launch, hidden={**launch.hidden, printf.ARGUMENT: buffer.address})
        try:
            self.engine.run(launch, arrays, any_host_memory=any_host_memory)
        except BaseException:

            def write(stream: int, text: bytes) -> None:
                last_words.append(text if stream == printf.STDERR else b"")
                self._write(stream, text)

            buffer.salvage(formats, write)
            raise
        buffer.flush(formats, self._write)
        self._idle_printf_buffers.append(buffer)
