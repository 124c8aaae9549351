"""The functions that ask where a tensor is, or move it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from lanewise.rocm.pytorch import devices, memory
from lanewise.rocm.pytorch.mode import (
    Arguments,
    Function,
    Keywords,
    call_in_mode,
    compute,
    compute_for,
    handles,
)

_ANSWERS_ON_DEVICE: dict[object, Callable[[int], object]] = {
    Tensor.device.__get__: lambda place: torch.device("cuda", place),
    Tensor.is_cuda.__get__: lambda _: True,
    Tensor.is_cpu.__get__: lambda _: False,
    Tensor.get_device: int,
    torch.get_device: int,
}
_METADATA = (
    *("size", "stride", "dim", "numel", "element_size", "data_ptr", "storage_offset", "untyped_storage"),
    *("is_contiguous", "is_floating_point", "is_complex", "__len__", "__reduce_ex__", "requires_grad_"),
)

handles(Tensor.__repr__, Tensor.__format__)(call_in_mode)


@handles(*(getattr(Tensor, name) for name in _METADATA))
def _describe(function: Function, arguments: Arguments, keywords: Keywords) -> Any:
    return function(*arguments, **keywords)


@handles(*_ANSWERS_ON_DEVICE)
def _locate(function: Function, arguments: Arguments, keywords: Keywords) -> Any:
    place = memory.place_of(arguments[0])
    return function(*arguments) if place is None else _ANSWERS_ON_DEVICE[function](place)


@handles(torch.device, torch._C._nn._parse_to)
def _name_device(function: Function, arguments: Arguments, keywords: Keywords) -> Any:
    """A bare number means the build's accelerator, and a CPU build has none."""

    def spelled(value: Any) -> Any:
        return f"cuda:{value}" if type(value) is int else value

    if "device" in keywords:
        return function(*arguments, **{**keywords, "device": spelled(keywords["device"])})
    result = function(*map(spelled, arguments[:1]), *arguments[1:], **keywords)
    if (
        arguments
        and isinstance(arguments[0], Tensor)
        and (place := memory.place_of(arguments[0])) is not None
    ):
        return (torch.device("cuda", place), *result[1:])
    return result


@handles(Tensor.to, Tensor.type_as)
def _to(function: Function, arguments: Arguments, keywords: Keywords) -> Any:
    tensor, *rest = arguments
    wanted = rest[0] if rest else keywords.get("other", keywords.get("tensor"))
    if isinstance(wanted, Tensor):
        return compute_for(memory.place_of(wanted), function, arguments, keywords)
    if not isinstance(wanted, str | int | torch.device):
        return compute(function, arguments, keywords)
    place = devices.place_named(wanted)
    return compute_for(place, function, arguments if place is None else (tensor, "cpu", *rest[1:]), keywords)


@handles(Tensor.cpu)
def _cpu(function: Function, arguments: Arguments, keywords: Keywords) -> Any:
    return compute_for(None, function, arguments, keywords)


@handles(Tensor.cuda)
def _cuda(_: Function, arguments: Arguments, keywords: Keywords) -> Any:
    def move(tensor: Any, device: Any = None, non_blocking: bool = False, **layout: Any) -> Any:
        return compute_for(devices.number(device), Tensor.cpu, (tensor,), layout)

    return move(*arguments, **keywords)


@handles(Tensor.type)
def _type(function: Function, arguments: Arguments, keywords: Keywords) -> Any:
    tensor = arguments[0]
    wanted = arguments[1] if len(arguments) > 1 else keywords.get("dtype")
    if wanted is None:
        name = function(tensor)
        return name if memory.place_of(tensor) is None else name.replace("torch.", "torch.cuda.")
    if isinstance(wanted, torch.dtype):
        return compute(function, arguments, keywords)
    name = wanted if isinstance(wanted, str) else f"{wanted.__module__}.{wanted.__name__}"
    place = devices.current() if ".cuda." in name else None
    return compute_for(place, function, (tensor, name.replace(".cuda.", ".")), {})


@handles(Tensor.numpy, Tensor.__array__)
def _numpy(function: Function, arguments: Arguments, keywords: Keywords) -> Any:
    if (place := memory.place_of(arguments[0])) is None:
        return function(*arguments, **keywords)
    if not keywords.get("force"):
        raise TypeError(
            f"can't convert cuda:{place} device type tensor to numpy. "
            "Use Tensor.cpu() to copy the tensor to host memory first."
        )
    return function(_cpu(Tensor.cpu, arguments, {}), **keywords)


@handles(Tensor.resize_, Tensor.resize_as_)
def _resize(function: Function, arguments: Arguments, keywords: Keywords) -> Any:
    tensor, *shape = arguments
    if memory.place_of(tensor) is not None:
        elements = function(torch.empty(0, device="meta"), *shape, **keywords).numel()
        if (tensor.storage_offset() + elements) * tensor.element_size() > tensor.untyped_storage().nbytes():
            memory.let_grow(tensor)
    return compute(function, arguments, keywords)


@handles(Tensor.pin_memory)
def _pin(_: Function, arguments: Arguments, keywords: Keywords) -> Any:
    tensor = arguments[0]
    if memory.place_of(tensor) is not None:
        raise RuntimeError("Only dense CPU tensors can be pinned")
    if not memory.is_pinned(tensor):
        memory.pin(tensor := tensor.clone())
    return tensor


@handles(Tensor.is_pinned)
def _is_pinned(_: Function, arguments: Arguments, keywords: Keywords) -> Any:
    return memory.is_pinned(arguments[0])


@handles(Tensor.share_memory_)
def _share(function: Function, arguments: Arguments, keywords: Keywords) -> Any:
    """As on a GPU, a device's tensor stays where it is."""
    return function(*arguments) if memory.place_of(arguments[0]) is None else arguments[0]


def _record_stream(tensor: Any, stream: Any) -> None:
    """There is nothing to note, since no stream has work left that could outlive the tensor."""
    if memory.place_of(tensor) is None:
        raise NotImplementedError("record_stream needs a cuda tensor.")


def install() -> None:
    # PyTorch's own would reject our streams before any mode saw the call.
    Tensor.record_stream = _record_stream
