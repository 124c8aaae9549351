"""Finding codes and their scales in other tools' checkpoints, by their names, types and shapes."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from lanewise.errors import UsageError
from lanewise.formats import operands, schemes
from lanewise.formats.casting import convert
from lanewise.formats.codes import unpack
from lanewise.formats.operands import Array
from lanewise.formats.quantized import Quantized
from lanewise.formats.rows import E2M1, E4M3, E8M0, F64, I8, U8, Format


class Stored(NamedTuple):
    array: Array
    is_fp4: bool
    """Whether the file's own type says that these bytes are fp4 pairs."""
    for_comfyui: bool
    """Such files have ModelOpt's names and shapes, but tiled block scales, and int8 that may be rotated."""


class Layout(NamedTuple):
    """Endings of names that share a stem."""

    codes: str
    scales: str
    result: str
    multiplier: str | None = None
    divisor: str | None = None


# fmt: off
LAYOUTS = (
    Layout("",        "_scale_inv",    ""),                           # DeepSeek, Qwen. It multiplies.
    Layout("",        "_scale",        "", multiplier="_scale_2"),    # Quark, ModelOpt, compressed-tensors
    Layout("",        "_weight_scale", "", multiplier="_weight_scale_2"),  # ModelOpt's stacked experts
    Layout("_packed", "_scale",        "", divisor="_global_scale"),  # compressed-tensors, for fp4
    Layout("_blocks", "_scales",       ""),                           # gpt-oss
    Layout(".blocks", ".scales",       ""),
    Layout("weight",  "scale",         "weight"),                     # DeepSeek's inference code
    Layout("weight",  "scale_weight",  "weight"),                     # ComfyUI
    Layout("weight",  "qscale_weight", "weight"),                     # Mistral
)
# fmt: on
# With one of these, the values are not simply codes times scales.
_OTHER_PARTS = ("_zero_point", "_g_idx")
_USUAL_BLOCKS = ((128, 128), (1, 128), (1, 32))


def is_for_comfyui(names: Iterable[str], metadata: Mapping[str, str]) -> bool:
    return "_quantization_metadata" in metadata or any(name.endswith("comfy_quant") for name in names)


def assemble(stored: dict[str, Stored]) -> dict[str, Any]:
    """Join each tensor of codes with its scales. The rest stay arrays."""
    tensors: dict[str, Any] = {name: entry.array for name, entry in stored.items()}
    for name, entry in stored.items():
        if name not in tensors or entry.array.itemsize != 1 or entry.array.dtype == np.bool_:
            continue
        matches = [
            (layout, stem)
            for layout in LAYOUTS
            if name.endswith(layout.codes)
            and (stem := name.removesuffix(layout.codes)) + layout.scales in tensors
        ]
        try:
            if len(matches) > 1:
                raise UsageError(
                    f"It has several: {', '.join(stem + layout.scales for layout, stem in matches)}."
                )
            joined = bool(matches) and _join(tensors, entry, *matches[0])
        except UsageError as error:
            raise UsageError(
                f"Cannot join {name!r} with its scales. {error} "
                "Load with raw=True, and describe the tensor to lw.Quantized."
            ) from error
        if entry.is_fp4 and not joined:
            tensors[name] = unpack(entry.array, E2M1)
    return tensors


def _join(tensors: dict[str, Any], codes: Stored, layout: Layout, stem: str) -> bool:
    name, result, scales = stem + layout.codes, stem + layout.result, tensors[stem + layout.scales]
    if codes.array.ndim == 0 or any(np.any(tensors.get(result + part, 0)) for part in _OTHER_PARTS):
        return False
    format, scale_format = operands.format_of(codes.array.dtype), operands.format_of(scales.dtype)
    scale_format = E8M0 if scale_format is U8 else scale_format
    if codes.for_comfyui and (format.is_integer or scale_format.bits == 8):
        raise UsageError(
            "ComfyUI's files reorder or rotate all but plain fp8, and lanewise does not undo it."
        )
    data, block, transposed = codes.array, None, False
    if format in (U8, I8) and scale_format in (E8M0, E4M3) and not codes.is_fp4:
        block = (1, 32 if scale_format is E8M0 else 16)
        format = E2M1
        # Llama 4's experts are stored (in, out), so their pairs and blocks run down the columns.
        transposed = data.ndim == scales.ndim == 3 and data.shape[-1] == scales.shape[-1]
        if transposed:
            data, scales = data.swapaxes(-1, -2), scales.swapaxes(-1, -2)
        # Bytes that hold anything but fp4 fail the check of shapes, except when a row is this short.
        if 2 * data.shape[-1] % block[1]:
            raise UsageError(f"Rows of {data.shape[-1]} bytes are not whole blocks of fp4.")
    elif codes.is_fp4:
        format = E2M1
    elif not format.signed or (format is I8 and layout.codes == "_packed"):
        return False
    elif data.ndim == 3 and scales.ndim == 2 and data.shape[1] == data.shape[2] == scales.shape[1] > 1:
        raise UsageError("Its matrices are square, so the scales could be the rows' or the columns'.")
    block = block or _usual_block(data.shape, format, scales.shape)
    if result != name and result in tensors:
        raise UsageError(f"There is also a tensor named {result!r}.")

    tensor_scale = tensors.pop(stem + layout.multiplier, None) if layout.multiplier else None
    if layout.divisor and stem + layout.divisor in tensors:
        tensor_scale = 1 / convert(*operands.read(tensors.pop(stem + layout.divisor)), F64)
    if stem + "_global_scale" in tensors or stem + "_scale_2" in tensors:
        raise UsageError("It has a second scale, in a layout that does not say how to apply one.")
    del tensors[stem + layout.scales]
    if result != name:
        del tensors[name]
    tensor = Quantized(
        data, scales, format, block=block, scale_format=scale_format, tensor_scale=tensor_scale
    )
    tensors[result] = tensor.T if transposed else tensor
    return True


def _usual_block(shape: tuple[int, ...], format: Format, grid: tuple[int, ...]) -> tuple[int, int] | None:
    """In a checkpoint, two scales along 192 elements mean 128 and 64."""
    shape = (*shape[:-1], shape[-1] * 8 // format.bits)
    return next((block for block in _USUAL_BLOCKS if schemes.grid_shape(block, shape) == grid), None)
