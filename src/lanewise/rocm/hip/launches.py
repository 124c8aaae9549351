"""Launches."""

import ctypes
from collections.abc import Sequence
from typing import Any

from lanewise.engines.protocol import Engine
from lanewise.errors import LaunchError, StatusError, UnsupportedError, UsageError
from lanewise.isa.kernel import Kernel
from lanewise.isa.launch import Launch
from lanewise.rocm.abi.api import Entry
from lanewise.rocm.abi.types import C
from lanewise.rocm.hip.api import c_api, check_flags, stream_of, system
from lanewise.rocm.hip.registration import Function, Sizes, function_at
from lanewise.runtime import cooperative, process
from lanewise.runtime.arguments import Packed
from lanewise.runtime.process import MEMORY
from lanewise.runtime.streams import Event, Stream

Arguments = int | Sequence[object]
"""From C, the address of a list of pointers. From Python, the values."""

_MODULE_ERRORS = {LaunchError: "hipErrorInvalidValue"}
_MAX_EXTRA_WORDS = 64
_NO_ARRAYS = Packed(bytearray(), may_hold_addresses=True)
_SHAPE = "unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX, unsigned blockY, unsigned blockZ"

for _declaration in (
    """hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t ldsBytes = 0,
    hipStream_t stream = 0)""",
    "hipError_t __hipPopCallConfiguration(dim3* grid, dim3* block, size_t* ldsBytes, hipStream_t* stream)",
):
    c_api.add(Entry(_declaration, None, "", __name__, None))


def _gather(kernel: Kernel, pointers: int) -> bytes:
    if not pointers:
        if not kernel.arguments:
            return b""
        raise UsageError(
            f"{kernel.plain_name} takes {len(kernel.arguments)} arguments, and their list is null."
        )
    data = bytearray(kernel.explicit_bytes)
    addresses = MEMORY[pointers : pointers + 8 * len(kernel.arguments)].cast("Q")
    for index, (_, offset, size, _) in enumerate(kernel.arguments):
        if not (address := addresses[index]):
            raise UsageError(
                f"The pointer to the argument at offset {offset} of {kernel.plain_name} is null."
            )
        data[offset : offset + size] = MEMORY[address : address + size]
    return bytes(data)


def _argument_buffer(extra: int) -> bytes:
    """The bytes that a list of HIP_LAUNCH_PARAM_ keys and values describes."""
    given = {}
    for position in range(extra, extra + 8 * _MAX_EXTRA_WORDS, 16):
        key = process.read_word(position, "list `extra`")
        if key in (0, C.HIP_LAUNCH_PARAM_END):
            break
        given[key] = process.read_word(position + 8, "list `extra`")
    if given.keys() != {C.HIP_LAUNCH_PARAM_BUFFER_POINTER, C.HIP_LAUNCH_PARAM_BUFFER_SIZE}:
        raise UsageError(
            "`extra` needs HIP_LAUNCH_PARAM_BUFFER_POINTER and _BUFFER_SIZE, each with a value, then _END."
        )
    # Some programs point at an int. No kernel's arguments need more.
    size = int.from_bytes(process.read(given[C.HIP_LAUNCH_PARAM_BUFFER_SIZE], 4, "buffer's size"), "little")
    return process.read(given[C.HIP_LAUNCH_PARAM_BUFFER_POINTER], size, "argument buffer") if size else b""


def _submit(
    function: int | Function,
    grid: Sizes,
    block: Sizes,
    arguments: Arguments,
    lds_bytes: int,
    stream: Stream,
    extra: int = 0,
    is_cooperative: bool = False,
) -> None:
    device = system().devices[stream.scheduler.ordinal]
    if not isinstance(function, Function):
        function = function_at(function, device)
    image, kernel = function.image, function.kernel
    packed = _NO_ARRAYS
    if extra:
        if arguments:
            raise UsageError("The arguments are given twice: as a list and through `extra`.")
        data = _argument_buffer(extra)
    elif isinstance(arguments, int):
        data = _gather(kernel, arguments)
    else:
        packed = function.packer.pack(arguments)
        data = bytes(packed.data)
    launch = function.describe(grid, block, data, lds_bytes, device.stack_bytes)
    if is_cooperative:
        _check_cooperative(launch, image.engine)
        stream.submit(lambda: cooperative.run(image, launch, packed.arrays, packed.may_hold_addresses))
    else:
        stream.submit(lambda: image.run(launch, packed.arrays, packed.may_hold_addresses))


def _check_cooperative(launch: Launch, engine: Engine) -> None:
    for holder, resident in (
        (launch.kernel.target, cooperative.resident_blocks),
        (engine.describe(), engine.resident_workgroups),
    ):
        if (most := resident(launch)) is not None and launch.workgroup_count > most:
            raise StatusError(
                C.hipErrorCooperativeLaunchTooLarge,
                f"The grid has {launch.workgroup_count} blocks, and {holder} holds {most}.",
            )


@c_api(
    """hipError_t hipLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block,
    void** arguments, unsigned ldsBytes, hipStream_t stream)""",
    per_thread="5.2",
    is_cooperative=True,
)
@c_api(
    """hipError_t hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
    size_t ldsBytes = 0, hipStream_t stream = 0)""",
    per_thread="5.2",
)
def _launch(
    kernel: int,
    grid: Sizes,
    block: Sizes,
    arguments: Arguments,
    lds_bytes: int,
    stream: Stream,
    *,
    is_cooperative: bool = False,
) -> None:
    """Queue one of the program's kernels. A cooperative grid must fit on the target at once."""
    _submit(kernel, grid, block, arguments, lds_bytes, stream, 0, is_cooperative)


@c_api(
    f"""hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t function, {_SHAPE}, unsigned ldsBytes,
    hipStream_t stream, void** arguments)""",
    since="5.5",
    statuses=_MODULE_ERRORS,
    is_cooperative=True,
)
@c_api(
    f"""hipError_t hipModuleLaunchKernel(hipFunction_t function, {_SHAPE}, unsigned ldsBytes,
    hipStream_t stream, void** arguments, void** extra = 0)""",
    statuses=_MODULE_ERRORS,
)
def _launch_function(function: Function, *rest: Any, is_cooperative: bool = False) -> None:
    """Queue a module's kernel, with a list of pointers to its arguments, or their bytes through `extra`."""
    lds_bytes, stream, arguments, *extra = rest[6:]
    _submit(
        function, rest[:3], rest[3:6], arguments, lds_bytes, stream, extra[0] if extra else 0, is_cooperative
    )


def _submit_between(start: Event | None, stop: Event | None, flags: int, *launch: Any) -> None:
    check_flags(flags, C.hipExtAnyOrderLaunch)
    stream = launch[5]
    if start:
        start.record(stream)
    _submit(*launch)
    if stop:
        stop.record(stream)


@c_api("""hipError_t hipExtLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
    size_t ldsBytes, hipStream_t stream, optional hipEvent_t start, optional hipEvent_t stop,
    int flags)""")
def _launch_timed(*given: Any) -> None:
    """As `hipLaunchKernel`, between two events."""
    _submit_between(*given[6:], *given[:6])


@c_api(
    f"""hipError_t hipExtModuleLaunchKernel(hipFunction_t function, {_SHAPE.replace("grid", "threads")},
    size_t ldsBytes, hipStream_t stream, void** arguments, void** extra,
    optional hipEvent_t start = 0, optional hipEvent_t stop = 0, unsigned flags = 0)""",
    statuses=_MODULE_ERRORS,
)
def _launch_threads(function: Function, *rest: Any) -> None:
    """As `hipModuleLaunchKernel`, between two events, with the grid in threads. It must be whole blocks."""
    threads, block, (lds_bytes, stream, arguments, extra, start, stop, flags) = rest[:3], rest[3:6], rest[6:]
    if 0 in block:
        raise LaunchError(f"A block of {block} has no threads.")
    if any(count % size for count, size in zip(threads, block, strict=True)):
        raise UnsupportedError(
            f"lanewise does not support partial blocks: {threads} threads in blocks of {block}."
        )
    grid = tuple(count // size for count, size in zip(threads, block, strict=True))
    _submit_between(start, stop, flags, function, grid, block, arguments, lds_bytes, stream, extra)


def _asks_for_cooperation(config: Any) -> bool:
    kind = C.hipLaunchAttribute * config.numAttrs
    attributes = (
        kind.from_buffer_copy(process.read(config.attrs, ctypes.sizeof(kind), "attributes"))
        if config.numAttrs
        else []
    )
    for attribute in attributes:
        if attribute.id not in (0, C.hipLaunchAttributeCooperative, C.hipLaunchAttributePriority):
            raise UnsupportedError(f"lanewise does not support the launch attribute {attribute.id}.")
    return any(item.id == C.hipLaunchAttributeCooperative and item.val.cooperative for item in attributes)


@c_api(
    "hipError_t hipLaunchKernelExC(const hipLaunchConfig_t* config, const void* kernel, void** arguments)",
    since="6.5",
)
def _launch_configured(config: Any, kernel: int, arguments: Arguments) -> None:
    """As `hipLaunchKernel`. The attributes may ask for a cooperative launch."""
    grid, block = ((sizes.x, sizes.y, sizes.z) for sizes in (config.gridDim, config.blockDim))
    stream = stream_of(config.stream)
    _submit(kernel, grid, block, arguments, config.dynamicSmemBytes, stream, 0, _asks_for_cooperation(config))


@c_api(
    """hipError_t hipDrvLaunchKernelEx(const HIP_LAUNCH_CONFIG* config, hipFunction_t function,
    void** arguments, void** extra = 0)""",
    since="6.5",
    statuses=_MODULE_ERRORS,
)
def _launch_function_configured(config: Any, function: Function, arguments: Arguments, extra: int) -> None:
    """As `hipModuleLaunchKernel`. The attributes may ask for a cooperative launch."""
    grid = (config.gridDimX, config.gridDimY, config.gridDimZ)
    block = (config.blockDimX, config.blockDimY, config.blockDimZ)
    stream = stream_of(config.hStream)
    _submit(
        function, grid, block, arguments, config.sharedMemBytes, stream, extra, _asks_for_cooperation(config)
    )
