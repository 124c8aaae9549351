"""Which configurations can be built, and the nearest one that can."""

import difflib
import functools
import math
import numbers
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from lanewise.dispatcher.choice import INPUT_DTYPES, format_on, shape
from lanewise.dispatcher.config import FLAGS, SIZE_KEYS, TILE, WARP_TILE, WAVE, GemmKernelConfig, dtype_fields
from lanewise.dispatcher.config import LAYOUT_LETTERS as LAYOUTS
from lanewise.dispatcher.kernels import instructions
from lanewise.dispatcher.kernels.epilogues import EPILOGUES
from lanewise.dispatcher.kernels.pipelines import PIPELINES, SCHEDULERS
from lanewise.dispatcher.kernels.plan import Shape
from lanewise.dispatcher.kernels.reductions import REDUCTIONS
from lanewise.dispatcher.kernels.variants import VARIANTS
from lanewise.errors import UsageError
from lanewise.runtime.settings import Settings
from lanewise.targets import GFX942, GFX950, GFX1100, GFX1201, GFX1250, TARGETS, Target, find_target

# Composable Kernel's. The Radeon chips are given those of the other target with 32 lanes.
_FOUR_WAVES = ((2, 2, 1), (1, 4, 1), (4, 1, 1))
_CDNA3_WAVES = (*_FOUR_WAVES, (1, 1, 1), (1, 2, 1), (2, 1, 1), (2, 1, 2))
_WAVE32_WAVES = (*_FOUR_WAVES, (2, 4, 1), (4, 2, 1), (1, 8, 1), (8, 1, 1), (2, 1, 1), (1, 2, 2))
WAVES = {
    GFX942: _CDNA3_WAVES,
    GFX950: (*_CDNA3_WAVES, (8, 2, 1), (4, 4, 1)),
    **dict.fromkeys((GFX1100, GFX1201, GFX1250), _WAVE32_WAVES),
}
CHOICES: dict[str, Collection[str]] = {
    "dtype_a": INPUT_DTYPES,
    **dict.fromkeys(("layout_a", "layout_b", "layout_c"), LAYOUTS),
    "pipeline": PIPELINES,
    "scheduler": SCHEDULERS,
    "epilogue": EPILOGUES,
    "variant": VARIANTS,
    "reduction_strategy": REDUCTIONS,
}
MOST_SIZE = 1 << 20
_FIELDS = [field.name for field in fields(GemmKernelConfig)]
_OF_OTHER_VARIANTS = _FIELDS[_FIELDS.index("reduction_strategy") :]
# As good as the defaults, since they are true of a plain product.
_ALSO_IDLE = {"num_a_tensors": 1, "num_b_tensors": 1, "num_d_tensors": 0, "layout_d": "r", "d_layout": "r"}


@dataclass
class ValidationResult:
    is_valid: bool
    errors: list[str]
    warnings: list[str]
    suggested_fixes: dict[str, Any]
    """Values for fields. With all of them, the configuration is valid."""


class Fault(NamedTuple):
    rule: str
    message: str
    fixes: dict[str, Any]


def target_of(config: GemmKernelConfig) -> Target:
    return find_target(str(config.gfx_arch)) if config.gfx_arch else Settings.choose().target


def warp_tiles(target: Target, dtype: str) -> list[Shape]:
    operand, accumulator = format_on(target, dtype), format_on(target, dtype_fields(dtype)["dtype_acc"])
    return instructions.warp_tiles(target, operand, accumulator) if operand else []


def validate(config: GemmKernelConfig) -> ValidationResult:
    """Judge it for its `gfx_arch`, or else for LANEWISE_TARGET."""
    if not isinstance(config, GemmKernelConfig):
        raise UsageError(f"This takes a GemmKernelConfig, not {type(config).__name__}.")
    errors, fixed = [], config
    for check in _SPELLINGS:
        for fault in check(fixed):
            errors.append(fault.message)
            fixed = replace(fixed, **fault.fixes)
    # One fix may call for another, which is no error of the caller's.
    errors += [fault.message for rule in _RULES for fault in rule(fixed)]
    for rule in _RULES:
        for fault in rule(fixed):
            fixed = replace(fixed, **fault.fixes)
    changed = [name for name in _FIELDS if repr(getattr(fixed, name)) != repr(getattr(config, name))]
    warnings = [] if errors else list(_warnings(config))
    return ValidationResult(not errors, errors, warnings, {name: getattr(fixed, name) for name in changed})


def first_fault(config: GemmKernelConfig) -> Fault | None:
    """Quicker than `validate`, for the fields that a sweep file sets, with the right Python types."""
    return next((fault for rule in (_names, _types, *_RULES) for fault in rule(config)), None)


def _either(options: Collection[Any]) -> str:
    *others, last = (each if isinstance(each, str) else "x".join(map(str, each)) for each in options)
    return f"{', '.join(others)} or {last}" if others else last


@functools.lru_cache(maxsize=256)
def _closest(value: str, known: tuple[str, ...]) -> str:
    return (difflib.get_close_matches(value.strip().lower(), known, 1) or known)[0]


def _architecture(config: GemmKernelConfig) -> Iterator[Fault]:
    if config.gfx_arch:
        try:
            target_of(config)
        except UsageError as error:
            nearest = _closest(str(config.gfx_arch), tuple(map(str, TARGETS)))
            yield Fault("gfx_arch", f"gfx_arch: {error}", {"gfx_arch": nearest})


def _names(config: GemmKernelConfig) -> Iterator[Fault]:
    for field, known in CHOICES.items():
        value = getattr(config, field)
        if not isinstance(value, str) or value not in known:
            message = f"{field} {value!r} is not supported. Use {_either(known)}."
            yield Fault(message, message, {field: _closest(str(value), tuple(known))})


def _numbers(config: GemmKernelConfig) -> Iterator[Fault]:
    for field in SIZE_KEYS.values():
        value = getattr(config, field)
        if (
            isinstance(value, bool)
            or not isinstance(value, numbers.Integral)
            or not 0 < int(value) <= MOST_SIZE
        ):
            message = f"{field} is {value!r}, and must be a whole number from 1 to {MOST_SIZE}."
            yield Fault(field, message, {field: getattr(GemmKernelConfig, field)})
    for field in FLAGS:
        value = getattr(config, field)
        if not isinstance(value, bool | np.bool_):
            meant = str(value).lower() in ("true", "1")
            yield Fault(field, f"{field} is {value!r}, and must be True or False.", {field: meant})


def _types(config: GemmKernelConfig) -> Iterator[Fault]:
    dtype, target = config.dtype_a, target_of(config)
    if not warp_tiles(target, dtype):
        others = _either([str(other) for other in TARGETS if warp_tiles(other, dtype)])
        message = f"{target} has no matrix instruction for {dtype}. Build for {others}."
        yield Fault("dtype_a", message, dtype_fields("fp16"))
        return
    for field, wanted in dtype_fields(dtype).items():
        if (value := getattr(config, field)) != wanted:
            yield Fault(field, f"{field} is {value!r}, and must be {wanted} for {dtype}.", {field: wanted})


def _unused(config: GemmKernelConfig) -> Iterator[Fault]:
    """A kernel that left out an element-wise operation would give other numbers than were asked for."""
    for field in _OF_OTHER_VARIANTS[config.variant == "stream_k" :]:
        value, default = getattr(config, field), getattr(GemmKernelConfig, field)
        if value not in (default, _ALSO_IDLE.get(field, default)):
            message = f"{field} is {value!r}, and the {config.variant} variant has no such choice."
            yield Fault(field, message, {field: default})


def _scheduler(config: GemmKernelConfig) -> Iterator[Fault]:
    offered = PIPELINES[config.pipeline].schedulers
    if config.scheduler not in offered:
        message = f"The {config.pipeline} pipeline takes {_either(offered)}, not {config.scheduler}."
        yield Fault("scheduler", message, {"scheduler": offered[0]})


@functools.lru_cache(maxsize=1024)
def _unlisted(what: str, names: tuple[str, ...], given: Shape, offered: tuple[Any, ...]) -> Fault:
    """Cached, since most of a large sweep ends here."""
    nearest = min(
        offered, key=lambda each: sum(abs(math.log2(a / b)) for a, b in zip(each, given, strict=True))
    )
    message = f"{what} {_either(offered)}, not {_either([given])}."
    return Fault(names[0], message, dict(zip(names, nearest, strict=True)))


def _listed(what: str, names: tuple[str, ...], given: Shape, offered: Collection[Any]) -> Iterator[Fault]:
    if given not in offered:
        yield _unlisted(what, names, given, tuple(offered))


def _waves(config: GemmKernelConfig) -> Iterator[Fault]:
    target = target_of(config)
    return _listed(f"The waves on {target} are", WAVE, shape(config, WAVE), WAVES[target])


def _warp_tile(config: GemmKernelConfig) -> Iterator[Fault]:
    target, dtype = target_of(config), config.dtype_a
    what = f"The warp tile for {dtype} on {target} is"
    return _listed(what, WARP_TILE, shape(config, WARP_TILE), warp_tiles(target, dtype))


def _units(config: GemmKernelConfig) -> Shape:
    return Shape(*(a * b for a, b in zip(shape(config, WAVE), shape(config, WARP_TILE), strict=True)))


def _multiples(config: GemmKernelConfig) -> Iterator[Fault]:
    for axis, size, unit in zip("mnk", shape(config, TILE), _units(config), strict=True):
        if size % unit:
            message = (
                f"tile_{axis} is {size}, and must be a multiple of wave_{axis} × warp_tile_{axis} = {unit}."
            )
            yield Fault("tile", message, {f"tile_{axis}": max(size // unit, 1) * unit})


def _shrunk(config: GemmKernelConfig, axes: str, fits: Callable[[Shape], bool]) -> dict[str, Any]:
    """Halve the longest of these axes until the tile fits."""
    sizes, units = shape(config, TILE)._asdict(), _units(config)._asdict()
    while not fits(Shape(**sizes)) and (long := [axis for axis in axes if sizes[axis] > units[axis]]):
        axis = max(long, key=sizes.__getitem__)
        sizes[axis] = max(sizes[axis] // units[axis] // 2, 1) * units[axis]
    return {f"tile_{axis}": size for axis, size in sizes.items()}


def _registers(config: GemmKernelConfig) -> Iterator[Fault]:
    target = target_of(config)
    lanes, most = int(config.wave_m) * int(config.wave_n) * target.wave_size, target.addressable_vgprs
    if (needed := math.prod(shape(config, TILE)[:2]) // lanes) > most:
        message = (
            f"A {config.tile_str} tile on {config.wave_str} waves gives each lane {needed} sums, "
            f"and {target} has registers for {most}."
        )
        yield Fault("registers", message, _shrunk(config, "mn", lambda t: t.m * t.n // lanes <= most))


def _lds(config: GemmKernelConfig) -> Iterator[Fault]:
    target = target_of(config)
    element = format_on(target, config.dtype_a)
    assert element is not None
    room = target.lds_bytes // PIPELINES[config.pipeline].lds_buffers

    def size(block: Shape) -> int:
        return (block.m + block.n) * block.k * element.bits // 8

    if (needed := size(shape(config, TILE))) > room:
        message = (
            f"A {config.tile_str} tile of {config.dtype_a} needs {needed} bytes of LDS, "
            f"and {config.pipeline} has {room} for it on {target}."
        )
        shallower = replace(config, **_shrunk(config, "k", lambda block: size(block) <= room))
        yield Fault("lds", message, _shrunk(shallower, "mn", lambda block: size(block) <= room))


def _warnings(config: GemmKernelConfig) -> Iterator[str]:
    for axis, size, unit, each in zip(
        "mn", shape(config, TILE), _units(config), shape(config, WARP_TILE), strict=False
    ):
        if config.epilogue == "cshuffle" and each == 32 and size > unit and size // unit % 2:
            yield (
                f"Each wave has {size // unit} warp tiles along {axis}. The kernel is right here, "
                "but Composable Kernel refuses an odd count with cshuffle."
            )


# Each check may rely on those before it.
_SPELLINGS = (_architecture, _names, _numbers, _types, _unused)
_RULES = (_scheduler, _waves, _warp_tile, _multiples, _registers, _lds)
