"""The memory through which a kernel gets its arguments and reports a fault. Launches reuse it."""

import ctypes
from collections import defaultdict
from typing import Any

import numpy as np

from lanewise.engines.cuda.context import DISPATCH_OFFSET, KERNARG_OFFSET, Header
from lanewise.engines.faults import FaultRecord
from lanewise.host.cuda import Gpu
from lanewise.isa.launch import Launch

_SMALLEST_BYTES = 8192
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

    def post(self, launch: Launch, arguments: bytearray, cluster_signals: int, stream: Any) -> None:
        self.fault["kind"], self._header["cluster_signals"] = 0, cluster_signals
        packet, end = launch.dispatch_packet(self.address + KERNARG_OFFSET), KERNARG_OFFSET + len(arguments)
        self._outgoing[DISPATCH_OFFSET : DISPATCH_OFFSET + len(packet)] = packet
        self._outgoing[KERNARG_OFFSET:end] = arguments
        self._gpu.call("cuMemcpyHtoDAsync", self.address, self._pinned, end, stream)

    def stop(self, stream: Any) -> None:
        """Ask the kernel on `stream` to end, and wait until it has."""
        # A copy, unlike a memset, needs none of the multiprocessors that the kernel may be filling.
        other = self._gpu.new_stream()
        self._gpu.call("cuMemcpyHtoDAsync", self.address + Header.stop.offset, b"\1", 1, other)
        self._gpu.wait(stream)
        self._gpu.call("cuStreamDestroy", other)
