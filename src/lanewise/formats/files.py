"""Tensors in safetensors files."""

import json
import math
import mmap
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from lanewise.errors import UnsupportedError, UsageError
from lanewise.formats import checkpoints, quantized
from lanewise.formats.checkpoints import Stored
from lanewise.formats.operands import Array, format_of, read
from lanewise.formats.quantized import Quantized
from lanewise.formats.rows import find_format
from lanewise.host import arrays

FILE_VERSION = 1
_METADATA_KEY = "lanewise"
_SCALES, _TENSOR_SCALE = "_scale", "_scale_2"
_OTHER_DTYPES = {"BOOL": "bool", "C64": "complex64"}


def save(path: str | os.PathLike[str], tensors: Mapping[str, Any]) -> None:
    """Write arrays and Quantized tensors by name. An existing file is replaced only by a complete one."""
    if not isinstance(tensors, Mapping):
        raise UsageError("Tensors are saved by name, as in lw.save(path, {'weight': w}).")
    stored: dict[str, Array] = {}
    notes: dict[str, dict[str, Any]] = {}
    for name, tensor in tensors.items():
        if not isinstance(name, str) or name == "__metadata__":
            raise UsageError(f"A tensor cannot be named {name!r}.")
        parts, note = _parts(tensor)
        for suffix, part in parts.items():
            if suffix and name + suffix in tensors:
                raise UsageError(f"The scales of {name!r} are stored as {name + suffix!r}, which is taken.")
            stored[name + suffix] = np.asarray(part, order="C")
        if note:
            notes[name] = note
    metadata = {_METADATA_KEY: json.dumps({"version": FILE_VERSION, "tensors": notes})}
    # The old file may be mapped, even by these tensors, so it is never written over.
    target = Path(path).expanduser().resolve()
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.touch()
        mode = (target if target.exists() else partial).stat().st_mode
        safetensors.numpy.save_file(stored, partial, metadata)
        partial.chmod(mode)
        partial.replace(target)
    except (OSError, safetensors.SafetensorError) as error:
        raise UsageError(f"Cannot write {path}: {getattr(error, 'strerror', None) or error}.") from error
    finally:
        if partial.exists():
            partial.unlink()


def _parts(tensor: Any) -> tuple[dict[str, Array], dict[str, Any]]:
    """Arrays by the suffix of their names, and what the file's own types do not say about them."""
    if not isinstance(tensor, Quantized):
        tensor = arrays.to_host(tensor)
        values = arrays.to_numpy(tensor)
        if values.dtype.name in _OTHER_DTYPES.values():
            return {"": values}, {}
        values, format = read(tensor)
        return (
            ({"": values}, {}) if format.bits >= 8 else ({"": values.view(np.uint8)}, {"format": format.name})
        )
    codes, scales, tensor_scale = quantized.on_host(tensor)
    parts = {
        "": codes.view(tensor.format.dtype) if tensor.format.bits == 8 else codes,
        _SCALES: scales.reshape(()) if scales.size == 1 else scales,
    }
    if tensor_scale is not None:
        parts[_TENSOR_SCALE] = tensor_scale.reshape(()) if tensor_scale.size == 1 else tensor_scale
    return parts, {
        "format": tensor.format.name,
        "scale_format": tensor.scale_format.name,
        "block": tensor.block,
        "columns": quantized.stored_shape(tensor)[-1],
        "transposed": tensor.transposed,
        "has_tensor_scale": tensor_scale is not None,
    }


def load(path: str | os.PathLike[str], *, raw: bool = False) -> dict[str, Any]:
    """The tensors of a safetensors file, or of a checkpoint's index or folder, memory-mapped and read-only.

    Codes and their scales come as one Quantized, and everything else as numpy arrays.
    `raw` gives every tensor as it is stored.
    """
    tensors: dict[str, Any] = {}
    foreign: dict[str, Stored] = {}
    for file in _files(Path(path).expanduser()):
        stored, notes = _read_file(file)
        if repeated := stored.keys() & (tensors.keys() | foreign.keys()):
            raise UsageError(f"{min(repeated)!r} is in {file} and in another file of {path}. Name one file.")
        if raw:
            tensors |= {name: entry.array for name, entry in stored.items()}
        elif notes is None:
            foreign |= stored
        else:
            tensors |= _restore(file, {name: entry.array for name, entry in stored.items()}, notes)
    return tensors | checkpoints.assemble(foreign)


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        found = sorted(path.glob("[!.]*.safetensors.index.json"))
        if len(found) > 1:
            raise UsageError(f"{path} has several checkpoints: {', '.join(f.name for f in found)}. Name one.")
        files = _files(found[0]) if found else sorted(path.glob("[!.]*.safetensors"))
        if not files:
            raise UsageError(f"{path} has no .safetensors file.")
        return files
    if path.suffix.lower() != ".json":
        return [path]
    try:
        return [
            path.parent / name for name in sorted(set(json.loads(path.read_bytes())["weight_map"].values()))
        ]
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} is not a checkpoint's index, JSON with a weight_map: {error}.") from error


def _read_file(path: Path) -> tuple[dict[str, Stored], str | None]:
    """The library checks the file. Its own numpy reader copies, and knows no fp8."""
    try:
        with path.open("rb") as file:
            if file.peek().startswith(b"version https://git-lfs"):
                raise UsageError(f"{path} is a Git LFS pointer, not the tensors. Run `git lfs pull`.")
            with safetensors.safe_open(path, "numpy"):
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}.") from error
    except safetensors.SafetensorError as error:
        raise UsageError(f"{path} is not a whole safetensors file. {error}.") from error
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    metadata = header.pop("__metadata__", None) or {}
    for_comfyui = checkpoints.is_for_comfyui(header, metadata)
    stored = {}
    for name, entry in header.items():
        kind, shape = entry["dtype"], entry["shape"]
        packed = kind == "F4"
        if kind.startswith("F6_") or (packed and shape[-1] % 2):
            raise UnsupportedError(f"{name!r} in {path} is {kind} of shape {shape}, which cannot be read.")
        if packed:
            shape[-1] //= 2
        dtype = "uint8" if packed else _OTHER_DTYPES.get(kind) or find_format(kind.removeprefix("F8_")).dtype
        array = np.frombuffer(data, dtype, math.prod(shape), start + entry["data_offsets"][0])
        stored[name] = Stored(array.reshape(shape), packed, for_comfyui)
    return stored, metadata.get(_METADATA_KEY)


def _restore(path: Path, tensors: dict[str, Any], notes: str) -> dict[str, Any]:
    try:
        contents = json.loads(notes)
        if contents["version"] != FILE_VERSION:
            raise UnsupportedError(
                f"{path} is in version {contents['version']} of lanewise's layout, and this release reads "
                f"version {FILE_VERSION}. Upgrade lanewise, or pass raw=True."
            )
        for name, note in contents["tensors"].items():
            if "block" not in note:
                values, format = tensors[name], find_format(note["format"])
                if format_of(values.dtype).bits != 8:
                    raise TypeError(f"{name} is not bytes")
                tensors[name] = values.view(format.dtype)
                continue
            tensor = Quantized(
                tensors[name],
                tensors.pop(name + _SCALES),
                note["format"],
                block=note["block"],
                scale_format=note["scale_format"],
                tensor_scale=tensors.pop(name + _TENSOR_SCALE) if note["has_tensor_scale"] else None,
                columns=note["columns"],
            )
            tensors[name] = tensor.T if note["transposed"] else tensor
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(
            f"The metadata of {path} does not match its tensors ({error}). raw=True reads them as stored."
        ) from error
    return tensors
