"""Queueing a recipe on a stream."""

import ctypes
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lanewise.gemm.cuda import hopper
from lanewise.gemm.cuda.layers import ROW_BYTES
from lanewise.gemm.cuda.product import ALIGNMENT_BITS, round_up
from lanewise.gemm.cuda.recipes import WORKSPACE_ALIGNMENT, Circumstances
from lanewise.gemm.cuda.steps import ADDRESSES, CALL_ARGUMENTS, Boxes, Card, Recipe
from lanewise.gemm.problem import Call
from lanewise.host.cuda import gpu
from lanewise.host.nvrtc import CudaKernel, compile_cuda

_ALIGNMENT = ALIGNMENT_BITS // 8
_MAP_BYTES = 128
# Enough for the weights of one shape in all of a model's layers.
_MAPS_KEPT = 512
_POOL_KEEPS_BYTES = 1 << 30


@functools.cache
def this_card() -> Card:
    names = "MULTIPROCESSOR_COUNT", "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"
    return Card(gpu().architecture, *map(gpu().attribute, names))


def architecture_name(card: Card) -> str:
    return f"{card.architecture}{'a' * (card.architecture == hopper.ARCHITECTURE)}"


class CudaPlan:
    """Compiles when first called, and again for other alignments."""

    def __init__(self, recipe_for: Callable[[Circumstances], Recipe]) -> None:
        self._recipe_for = recipe_for
        self._loaded: dict[tuple[bool, ...], _Loaded] = {}

    def __call__(self, call: Call) -> None:
        # A null is never read. `check_call` refuses one unless the host's alpha is zero.
        key = (
            call.a % _ALIGNMENT != 0,
            call.b % _ALIGNMENT != 0,
            call.d % _ALIGNMENT != 0,
            bool(call.alpha and call.a and call.b),
        )
        if (loaded := self._loaded.get(key)) is None:
            misaligned = frozenset(name for name, odd in zip("abd", key, strict=False) if odd)
            loaded = self._loaded[key] = _Loaded(self._recipe_for(Circumstances(misaligned, key[-1])))
        loaded.queue(call)


class _Loaded:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._gpu, architecture = recipe, gpu(), architecture_name(recipe.card)
        self._launches = [
            (
                step,
                _kernel(step.source, architecture, step.choices, step.shared_bytes).launch,
                [_map_maker(boxes) for boxes in step.maps],
            )
            for step in recipe.steps
        ]

    def queue(self, call: Call) -> None:
        self._gpu.enter()
        size = self._recipe.scratch_bytes
        if not size or call.allocate:
            self._launch(call, call.allocate(size) if size and call.allocate else 0)
            return
        scratch = self._gpu.call("cuMemAllocFromPoolAsync", size, _pool(), call.stream)
        try:
            self._launch(call, int(scratch))
        finally:
            self._gpu.driver.cuMemFreeAsync(scratch, call.stream)

    def _launch(self, call: Call, scratch: int) -> None:
        recipe = self._recipe
        given: tuple[Any, ...] = call[: len(ADDRESSES) - 2]
        addresses = (*given, round_up(call.workspace, WORKSPACE_ALIGNMENT), scratch)
        common = CALL_ARGUMENTS.pack(
            *addresses, call.alpha * recipe.gain, call.beta, call.clamp_low, call.clamp_high
        )
        if recipe.cleared:
            size = recipe.cleared.layout.format.bits // 8
            self._gpu.call("cuMemsetD8Async", scratch + recipe.cleared.offset_bytes, 0, size, call.stream)
        for step, launch, makers in self._launches:
            parameters = [common + step.arguments]
            if makers:
                parameters.append(b"".join([make(addresses[place]) for make, place in makers]))
            launch(step.blocks, step.threads, call.stream, parameters)


@functools.cache
def _kernel(source: Path, architecture: str, choices: str, shared_bytes: int) -> CudaKernel:
    return CudaKernel(
        compile_cuda(source, architecture, choices), source.stem, shared_bytes, awaits_turn=True
    )


def _map_maker(boxes: Boxes | None) -> tuple[Callable[[int], bytes], int]:
    """From an address to the tensor map, and which of the addresses that is."""
    if boxes is None:
        return lambda _: bytes(_MAP_BYTES), 0
    make = functools.lru_cache(_MAPS_KEPT)(functools.partial(_tensor_map, boxes))
    return make, ADDRESSES.index(boxes.region.address)


def _tensor_map(boxes: Boxes, address: int) -> bytes:
    driver, layout = gpu().driver, boxes.region.layout
    (_, rows, columns), bits = boxes.shape, layout.format.bits
    # An axis of one element may have any stride, and CUDA wants an ordinary one.
    row = layout.row if rows > 1 else round_up(columns * bits, ALIGNMENT_BITS)
    tensor_map = gpu().call(
        "cuTensorMapEncodeTiled",
        getattr(driver.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_UINT{bits}"),
        3,
        address + boxes.region.offset_bytes,
        [driver.cuuint64_t(extent) for extent in reversed(boxes.shape)],
        [driver.cuuint64_t(stride // 8) for stride in (row, layout.batch or row)],
        [driver.cuuint32_t(extent) for extent in (ROW_BYTES * 8 // bits, boxes.box_rows, 1)],
        [driver.cuuint32_t(1)] * 3,
        driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        driver.CUtensorMapSwizzle.CU_TENSOR_MAP_SWIZZLE_128B,
        driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
        driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )
    return ctypes.string_at(tensor_map.getPtr(), _MAP_BYTES)


@functools.cache
def _pool() -> Any:
    """The default pool gives its memory back at each wait, and getting it again takes milliseconds."""
    driver = gpu().driver
    properties = driver.CUmemPoolProps()
    properties.allocType = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    with gpu().outside_capture():
        pool = gpu().call("cuMemPoolCreate", properties)
        threshold = driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
        gpu().call("cuMemPoolSetAttribute", pool, threshold, driver.cuuint64_t(_POOL_KEEPS_BYTES))
    return pool
