"""The rule for all of PyTorch's functions: the CPU computes, and results go where the operands are."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack, redispatch_function
from torch.utils._device import DeviceContext, _device_constructors

from lanewise.rocm.pytorch import devices, memory, operators
from lanewise.rocm.pytorch.devices import Place

Function = Callable[..., Any]
Arguments = tuple[Any, ...]
Keywords = dict[str, Any]
Handler = Callable[[Function, Arguments, Keywords], Any]

_handlers: dict[object, Handler] = {}
_OPERATORS = (torch._ops.OpOverload, torch._ops.OpOverloadPacket)
_CONVERTERS = (torch.tensor, torch.as_tensor, torch.asarray)
_UNINITIALIZED = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
# These take tensors from anywhere, and their results go where the first is.
_FOLLOW_FIRST = {
    *("copy_", "_foreach_copy_", "module_load", "new_tensor", "__getitem__", "__setitem__", "index"),
    *("index_put", "index_put_", "view_as", "reshape_as", "expand_as", "resize_as_", "tensor_split"),
    *("is_same_size", "is_set_to", "result_type", "_has_compatible_shallow_copy_type", "ctc_loss"),
    *("lstm", "gru", "rnn_tanh", "rnn_relu"),
}


def handles(*functions: object) -> Callable[[Handler], Handler]:
    """Declare an exception to the rule. The mode is off while a handler runs."""

    def declare(handler: Handler) -> Handler:
        _handlers.update(dict.fromkeys(functions, handler))
        return handler

    return declare


class _Mode(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Function, types: object, arguments: Arguments = (), keywords: Keywords | None = None
    ) -> Any:
        keywords = keywords or {}
        if handler := _handlers.get(function):
            return handler(function, arguments, keywords)
        if getattr(function, "__name__", "") in ("__get__", "__set__", "__delete__"):
            return function(*arguments)
        if isinstance(function, _OPERATORS) and not str(function).startswith("aten."):
            operators.route_by_device(function)
            return call_in_mode(function, arguments, keywords)
        return compute(function, arguments, keywords)


MODE = _Mode()


def call_in_mode(function: Function, arguments: Arguments, keywords: Keywords) -> Any:
    """For a function that runs Python code which should see the device."""
    with MODE:
        return redispatch_function(function, (), arguments, keywords)


def compute(function: Function, arguments: Arguments, keywords: Keywords) -> Any:
    is_factory = function in _device_constructors()
    if keywords.get("pin_memory"):
        return _make_pinned(function, arguments, keywords)
    device = keywords.get("device")
    if device is None and is_factory:
        device = _default_device()
    if device is not None and (place := devices.place_named(device)) is not None:
        return compute_for(place, function, arguments, {**keywords, "device": "cpu"})
    if not devices.is_open():
        return function(*arguments, **keywords)
    name = getattr(function, "__name__", "").partition(".")[0]
    if device is not None or (is_factory and function not in _CONVERTERS):
        place = None
    elif is_factory or name in _FOLLOW_FIRST:
        first = arguments[0] if arguments else None
        place = memory.place_of(first) if isinstance(first, Tensor) else None
    else:
        place = _common_place(name, _tensors_in((*arguments, *keywords.values())))
        if place is None:
            return function(*arguments, **keywords)
    return compute_for(place, function, arguments, keywords, may_move=device is not None)


def compute_for(
    place: Place, function: Function, arguments: Arguments, keywords: Keywords, *, may_move: bool = True
) -> Any:
    """Call with the results in `place`. One that is an operand from elsewhere is copied, if it `may_move`."""
    storages = [memory.storage_of(tensor) for tensor in _tensors_in((*arguments, *keywords.values()))]
    for involved in {place, *map(memory.storage_place, storages)}:
        if involved is not None:
            devices.check_ready(involved)
    result = function(*arguments, **keywords)
    keep_values = getattr(function, "__name__", "") not in _UNINITIALIZED
    operands = {id(storage) for storage in storages if storage is not None}
    for tensor in _tensors_in((result,)):
        storage = memory.storage_of(tensor)
        if id(storage) in operands and memory.storage_place(storage) != place:
            if may_move and tensor is result:
                return _copy_to(place, tensor)
        elif place is not None:
            memory.adopt(tensor, place, keep_values=keep_values)
    return result


def _copy_to(place: Place, tensor: Any) -> Any:
    copy = tensor.clone()
    if place is not None:
        memory.adopt(copy, place)
    if copy.grad_fn is not None:
        copy.grad_fn.register_prehook(_copy_gradients)
    return copy


def _copy_gradients(gradients: Arguments) -> Arguments:
    """The two sides of a move must not share a gradient's storage."""
    with torch._C.DisableTorchFunction():
        return tuple(gradient if gradient is None else gradient.clone() for gradient in gradients)


def _make_pinned(function: Function, arguments: Arguments, keywords: Keywords) -> Any:
    tensor = compute(function, arguments, {**keywords, "pin_memory": False})
    if memory.place_of(tensor) is not None:
        raise RuntimeError("Only dense CPU tensors can be pinned")
    memory.pin(tensor)
    return tensor


def _tensors_in(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, tuple) or (isinstance(value, list) and not _starts_with_number(value)):
            yield from _tensors_in(value)


def _starts_with_number(values: list[Any]) -> bool:
    """Such a list is data, and may be long."""
    return bool(values) and isinstance(values[0], int | float)


def _common_place(name: str, tensors: Iterable[Any]) -> Place:
    placed = [(memory.place_of(tensor), tensor) for tensor in tensors]
    places: set[Place] = {place for place, _ in placed if place is not None}
    if places and any(place is None and _is_host_data(tensor) for place, tensor in placed):
        places.add(None)
    if len(places) > 1:
        names = sorted("cpu" if place is None else f"cuda:{place}" for place in places)
        raise RuntimeError(
            "Expected all tensors to be on the same device, "
            f"but found at least two devices, {names[-1]} and {names[0]}! (in {name})"
        )
    return places.pop() if places else None


def _is_host_data(tensor: Any) -> bool:
    """A GPU takes the host's tensors of no dimensions as numbers, and `cat` skips its empty ones."""
    return bool(tensor.dim() and tensor.numel()) and memory.storage_of(tensor) is not None


def _default_device() -> Any:
    """`set_default_device` puts its mode below all others, so ours has the call first."""
    lowest = torch._C._get_function_stack_at(0) if torch._C._len_torch_function_stack() else None
    return lowest.device if isinstance(lowest, DeviceContext) else None


def install() -> None:
    fill_in_device = DeviceContext.__torch_function__

    def fill_in_if_understood(
        context: Any, function: Function, types: object, arguments: Arguments = (), keywords: Any = None
    ) -> Any:
        if context.device.type == "cuda" and MODE not in _get_current_function_mode_stack():
            return function(*arguments, **(keywords or {}))
        return fill_in_device(context, function, types, arguments, keywords)

    DeviceContext.__torch_function__ = fill_in_if_understood
    MODE.__enter__()
