"""The memory through which a kernel gets its arguments and reports a fault. Launches reuse it."""

import ctypes
import struct
from collections import defaultdict
from typing import Any

import numpy as np

from lanewise.engines.cuda.context import DISPATCH_OFFSET, KERNARG_OFFSET, Header
from lanewise.engines.faults import FaultRecord
from lanewise.host.cuda import Gpu
from lanewise.isa.launch import Launch

_SMALLEST_BYTES = 8192
_PARAMETER_COUNT = 6
_idle: defaultdict[int, list["Mailbox"]] = defaultdict(list)


class Mailbox:
    def __init__(self, gpu: Gpu, size: int) -> None:
        self._gpu, self._size = gpu, size
        self.address = int(gpu.call("cuMemAlloc", size))
        pinned_bytes = size + FaultRecord.dtype.itemsize
        self._pinned = int(gpu.call("cuMemHostAlloc", pinned_bytes, gpu.driver.CU_MEMHOSTALLOC_DEVICEMAP))
        memory = (ctypes.c_uint8 * pinned_bytes).from_address(self._pinned)
        self._outgoing = memoryview(memory).cast("B")
        self._outgoing[:] = bytes(pinned_bytes)
        self._header: Any = np.frombuffer(self._outgoing, Header.dtype, 1)[0]
        self._header["fault"] = self._pinned + size
        self.fault: Any = np.frombuffer(self._outgoing, FaultRecord.dtype, 1, size)[0]
        """Its kind is 0 if there was none."""
        self._posted: object = None
        self._values = (ctypes.c_uint64 * _PARAMETER_COUNT)()
        first = ctypes.addressof(self._values)
        self._pointers = (ctypes.c_void_p * _PARAMETER_COUNT)(*range(first, first + 8 * _PARAMETER_COUNT, 8))

    @staticmethod
    def borrow(gpu: Gpu, argument_bytes: int) -> "Mailbox":
        size = max(1 << (KERNARG_OFFSET + argument_bytes).bit_length(), _SMALLEST_BYTES)
        try:
            return _idle[size].pop()
        except IndexError:
            return Mailbox(gpu, size)

    def give_back(self) -> None:
        """Only once its kernel has ended."""
        _idle[self._size].append(self)

    def post(
        self, launch: Launch, geometry: object, arguments: bytearray, cluster_signals: int, stream: Any
    ) -> None:
        """A kernel changes nothing here but the stop flag, so what the GPU has already is not sent again."""
        message = geometry, arguments, cluster_signals
        if message != self._posted or self.fault["kind"]:
            self.fault["kind"], self._header["cluster_signals"] = 0, cluster_signals
            packet, end = (
                launch.dispatch_packet(self.address + KERNARG_OFFSET),
                KERNARG_OFFSET + len(arguments),
            )
            self._outgoing[DISPATCH_OFFSET : DISPATCH_OFFSET + len(packet)] = packet
            self._outgoing[KERNARG_OFFSET:end] = arguments
            self._gpu.call("cuMemcpyHtoDAsync", self.address, self._pinned, end, stream)
            self._posted = message

    def parameters(self, *values: int) -> int:
        """As cuLaunchKernel takes them: the address of their addresses. The mailbox's own comes first."""
        struct.pack_into(f"{_PARAMETER_COUNT}Q", self._values, 0, self.address, *values)
        return ctypes.addressof(self._pointers)

    def stop(self, stream: Any) -> None:
        """Ask the kernel on `stream` to end, and wait until it has."""
        # A copy, unlike a memset, needs none of the multiprocessors that the kernel may be filling.
        other, self._posted = self._gpu.new_stream(), None
        self._gpu.call("cuMemcpyHtoDAsync", self.address + Header.stop.offset, b"\1", 1, other)
        self._gpu.wait(stream)
        self._gpu.call("cuStreamDestroy", other)
