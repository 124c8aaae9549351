"""Copies and fills."""

from typing import Any

from lanewise.engines.allocations import Memory
from lanewise.errors import StatusError, UnsupportedError, UsageError
from lanewise.rocm.abi.from_c import EnumError
from lanewise.rocm.abi.types import C
from lanewise.rocm.hip import registration
from lanewise.rocm.hip.api import c_api, refuse_during_capture, stream_of, system
from lanewise.runtime import transfers
from lanewise.runtime.streams import Stream
from lanewise.runtime.system import Context
from lanewise.runtime.transfers import Extent, Region

_BAD_KIND = {EnumError: "hipErrorInvalidMemcpyDirection"}
_NO_ARRAYS = "lanewise does not support textures, so there are no HIP arrays to copy."


def _stream_for(stream: Stream | None) -> Stream:
    if stream is None:
        refuse_during_capture("A synchronous copy or fill")
    return stream or stream_of(0)


def _owners(*regions: Region) -> set[int]:
    blocks = (system().heap.find(region.address) for region in regions)
    return {block.device for block in blocks if block and block.allocation.kind is Memory.DEVICE}


def _transfer(to: Region, source: Region, extent: Extent, stream: Stream | None, waits: bool = False) -> None:
    asynchronous = stream is not None and not waits
    if stream is None:
        stream = _stream_for(None)
        # The copy follows the work of each device whose memory it touches, and precedes its later work.
        for owner in _owners(to, source) - {stream.scheduler.ordinal}:
            system().devices[owner].scheduler.null_stream.synchronize()
            waits = True
    transfers.copy(system().heap, to, source, extent, stream, asynchronous=asynchronous)
    if waits:
        stream.synchronize()


@c_api(
    """hipError_t hipMemcpyWithStream(void* dst, const void* src, size_t size, hipMemcpyKind kind,
    hipStream_t stream)""",
    statuses=_BAD_KIND,
    waits=True,
)
@c_api(
    """hipError_t hipMemcpyAsync(void* dst, const void* src, size_t size, hipMemcpyKind kind,
    hipStream_t stream = 0)""",
    per_thread="5.2",
    statuses=_BAD_KIND,
)
@c_api(
    "hipError_t hipMemcpy(void* dst, const void* src, size_t size, hipMemcpyKind kind)",
    per_thread="5.2",
    statuses=_BAD_KIND,
)
def _copy(
    to: int, source: int, size: int, _: Any, stream: Stream | None = None, *, waits: bool = False
) -> None:
    """Copy bytes. As in ROCm, the addresses decide the direction, whatever the kind says."""
    _transfer(Region(to), Region(source), Extent(size), stream, waits)


@c_api(
    """hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t dst, hipDeviceptr_t src, size_t size,
    hipStream_t stream)"""
)
@c_api("hipError_t hipMemcpyDtoHAsync(void* dst, hipDeviceptr_t src, size_t size, hipStream_t stream)")
@c_api("hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t dst, const void* src, size_t size, hipStream_t stream)")
@c_api("hipError_t hipMemcpyDtoD(hipDeviceptr_t dst, hipDeviceptr_t src, size_t size)")
@c_api("hipError_t hipMemcpyDtoH(void* dst, hipDeviceptr_t src, size_t size)")
@c_api("hipError_t hipMemcpyHtoD(hipDeviceptr_t dst, const void* src, size_t size)")
def _directed_copy(to: int, source: int, size: int, stream: Stream | None = None) -> None:
    """Copy bytes."""
    _transfer(Region(to), Region(source), Extent(size), stream)


@c_api("""hipError_t hipMemcpyPeerAsync(void* dst, hipDevice_t dstDevice, const void* src,
    hipDevice_t srcDevice, size_t size, hipStream_t stream = 0)""")
@c_api(
    """hipError_t hipMemcpyPeer(void* dst, hipDevice_t dstDevice, const void* src,
    hipDevice_t srcDevice, size_t size)"""
)
def _peer_copy(
    to: int, to_device: Context, source: int, source_device: Context, size: int, stream: Stream | None = None
) -> None:
    """Copy between devices. The synchronous form follows the work of both."""
    if stream is None:
        for device in to_device, source_device:
            device.scheduler.null_stream.synchronize()
    _transfer(Region(to), Region(source), Extent(size), stream or _stream_for(None), waits=stream is None)


def _region(
    start: int, pitch: int, height: int, extent: Extent, x: int = 0, y: int = 0, z: int = 0
) -> Region:
    """`height` counts the rows of a slice."""
    if x + extent.row_bytes > pitch:
        raise StatusError(
            C.hipErrorInvalidPitchValue,
            f"A row ends at byte {x + extent.row_bytes}, past the pitch of {pitch}.",
        )
    if (extent.slices > 1 or z) and y + extent.rows > height:
        raise UsageError(f"A slice has {height} rows, and {y + extent.rows} are needed.")
    offset = (z * height + y) * pitch + x
    return Region(start + offset if start and offset else start, pitch, pitch * height)


@c_api(
    """hipError_t hipMemcpy2DAsync(void* dst, size_t dstPitch, const void* src, size_t srcPitch,
    size_t width, size_t height, hipMemcpyKind kind, hipStream_t stream = 0)""",
    per_thread="5.3",
    statuses=_BAD_KIND,
)
@c_api(
    """hipError_t hipMemcpy2D(void* dst, size_t dstPitch, const void* src, size_t srcPitch,
    size_t width, size_t height, hipMemcpyKind kind)""",
    per_thread="5.2",
    statuses=_BAD_KIND,
)
def _copy_2d(
    to: int,
    to_pitch: int,
    source: int,
    source_pitch: int,
    width: int,
    height: int,
    _: Any,
    stream: Stream | None = None,
) -> None:
    """Copy `height` rows of `width` bytes."""
    extent = Extent(width, height)
    _transfer(
        _region(to, to_pitch, height, extent), _region(source, source_pitch, height, extent), extent, stream
    )


@c_api("hipError_t hipMemcpy3DAsync(const hipMemcpy3DParms* copy, hipStream_t stream = 0)", per_thread="5.3")
@c_api("hipError_t hipMemcpy3D(const hipMemcpy3DParms* copy)", per_thread="5.2")
def _copy_3d(copy: Any, stream: Stream | None = None) -> None:
    """Copy a box between pitched pointers."""
    if copy.srcArray or copy.dstArray:
        raise UnsupportedError(_NO_ARRAYS)
    if copy.kind not in list(C.hipMemcpyKind):
        raise StatusError(C.hipErrorInvalidMemcpyDirection, f"{copy.kind} is no hipMemcpyKind.")
    extent = Extent(copy.extent.width, copy.extent.height, copy.extent.depth)
    to, source = (
        _region(side.ptr, side.pitch, side.ysize, extent, at.x, at.y, at.z)
        for side, at in ((copy.dstPtr, copy.dstPos), (copy.srcPtr, copy.srcPos))
    )
    _transfer(to, source, extent, stream)


@c_api("hipError_t hipDrvMemcpy3DAsync(const HIP_MEMCPY3D* copy, hipStream_t stream)")
@c_api("hipError_t hipDrvMemcpy3D(const HIP_MEMCPY3D* copy)")
@c_api("hipError_t hipDrvMemcpy2DUnaligned(const hip_Memcpy2D* copy)", since="4.3")
@c_api("hipError_t hipMemcpyParam2DAsync(const hip_Memcpy2D* copy, hipStream_t stream = 0)")
@c_api("hipError_t hipMemcpyParam2D(const hip_Memcpy2D* copy)")
def _described_copy(copy: Any, stream: Stream | None = None) -> None:
    """Copy a rectangle or a box, as a struct describes it."""
    extent = Extent(copy.WidthInBytes, copy.Height, getattr(copy, "Depth", 1))

    def region(side: str) -> Region:
        def field(name: str) -> int:
            return int(getattr(copy, side + name, 0))

        if field("MemoryType") == C.hipMemoryTypeArray:
            raise UnsupportedError(_NO_ARRAYS)
        start = field("Host" if field("MemoryType") == C.hipMemoryTypeHost else "Device")
        pitch, height = field("Pitch") or extent.row_bytes, field("Height") or extent.rows
        return _region(start, pitch, height, extent, field("XInBytes"), field("Y"), field("Z"))

    _transfer(region("dst"), region("src"), extent, stream)


def _within_symbol(symbol: int, size: int, offset: int) -> Region:
    address, symbol_bytes = registration.variable_at(symbol)
    if offset + size > symbol_bytes:
        raise UsageError(f"The variable has {symbol_bytes} bytes, and {size} at offset {offset} do not fit.")
    return Region(address + offset)


@c_api(
    """hipError_t hipMemcpyToSymbolAsync(const void* symbol, const void* src, size_t size,
    size_t offset, hipMemcpyKind kind, hipStream_t stream = 0)""",
    per_thread="5.3",
    statuses=_BAD_KIND,
)
@c_api(
    """hipError_t hipMemcpyToSymbol(const void* symbol, const void* src, size_t size,
    size_t offset = 0, hipMemcpyKind kind = hipMemcpyHostToDevice)""",
    per_thread="5.2",
    statuses=_BAD_KIND,
)
def _copy_to_symbol(
    symbol: int, source: int, size: int, offset: int, _: Any, stream: Stream | None = None
) -> None:
    """Copy to a `__device__`, `__constant__` or `__managed__` variable."""
    _transfer(_within_symbol(symbol, size, offset), Region(source), Extent(size), stream)


@c_api(
    """hipError_t hipMemcpyFromSymbolAsync(void* dst, const void* symbol, size_t size, size_t offset,
    hipMemcpyKind kind, hipStream_t stream = 0)""",
    per_thread="5.3",
    statuses=_BAD_KIND,
)
@c_api(
    """hipError_t hipMemcpyFromSymbol(void* dst, const void* symbol, size_t size, size_t offset = 0,
    hipMemcpyKind kind = hipMemcpyDeviceToHost)""",
    per_thread="5.2",
    statuses=_BAD_KIND,
)
def _copy_from_symbol(
    to: int, symbol: int, size: int, offset: int, _: Any, stream: Stream | None = None
) -> None:
    """Copy from a `__device__`, `__constant__` or `__managed__` variable."""
    _transfer(Region(to), _within_symbol(symbol, size, offset), Extent(size), stream)


def _fill(to: Region, value: int, value_bytes: int, extent: Extent, stream: Stream | None) -> None:
    pattern = (value % (1 << 8 * value_bytes)).to_bytes(value_bytes, "little")
    transfers.fill(system().heap, to, pattern, extent, _stream_for(stream), asynchronous=stream is not None)


@c_api(
    "hipError_t hipMemsetD32Async(hipDeviceptr_t dst, int value, size_t count, hipStream_t stream = 0)",
    width=4,
)
@c_api("hipError_t hipMemsetD32(hipDeviceptr_t dst, int value, size_t count)", width=4)
@c_api(
    """hipError_t hipMemsetD16Async(hipDeviceptr_t dst, unsigned short value, size_t count,
    hipStream_t stream = 0)""",
    width=2,
)
@c_api("hipError_t hipMemsetD16(hipDeviceptr_t dst, unsigned short value, size_t count)", width=2)
@c_api(
    """hipError_t hipMemsetD8Async(hipDeviceptr_t dst, unsigned char value, size_t count,
    hipStream_t stream = 0)"""
)
@c_api("hipError_t hipMemsetD8(hipDeviceptr_t dst, unsigned char value, size_t count)")
@c_api(
    "hipError_t hipMemsetAsync(void* dst, int value, size_t size, hipStream_t stream = 0)", per_thread="5.3"
)
@c_api("hipError_t hipMemset(void* dst, int value, size_t size)", per_thread="5.2")
def _set(to: int, value: int, count: int, stream: Stream | None = None, *, width: int = 1) -> None:
    """Fill memory that HIP allocated with values of 8, 16 or 32 bits."""
    _fill(Region(to), value, width, Extent(count * width), stream)


@c_api(
    """hipError_t hipMemset2DAsync(void* dst, size_t pitch, int value, size_t width, size_t height,
    hipStream_t stream = 0)""",
    per_thread="5.3",
)
@c_api(
    "hipError_t hipMemset2D(void* dst, size_t pitch, int value, size_t width, size_t height)",
    per_thread="5.2",
)
def _set_2d(to: int, pitch: int, value: int, width: int, height: int, stream: Stream | None = None) -> None:
    """Fill `height` rows of `width` bytes."""
    _set_3d(C.hipPitchedPtr(to, pitch, width, height), value, C.hipExtent(width, height, 1), stream)


@c_api(
    "hipError_t hipMemset3DAsync(hipPitchedPtr dst, int value, hipExtent extent, hipStream_t stream = 0)",
    per_thread="5.3",
)
@c_api("hipError_t hipMemset3D(hipPitchedPtr dst, int value, hipExtent extent)", per_thread="5.2")
def _set_3d(to: Any, value: int, box: Any, stream: Stream | None = None) -> None:
    """Fill a box of bytes."""
    extent = Extent(box.width, box.height, box.depth)
    _fill(_region(to.ptr, to.pitch, to.ysize, extent), value, 1, extent, stream)
