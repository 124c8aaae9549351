"""Autograd makes gradients in C++, on the host. Each goes to its tensor's device where Python meets it."""

import functools
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.utils import checkpoint

from lanewise.rocm.pytorch import devices, memory
from lanewise.rocm.pytorch.devices import Place
from lanewise.rocm.pytorch.mode import Arguments, Function, Keywords, call_in_mode, handles

_OUTPUT_PLACES = "_lanewise_places"

handles(Tensor.backward, torch.autograd.backward)(call_in_mode)


def _placed(gradient: Any, place: Place) -> Any:
    if place is not None and isinstance(gradient, Tensor) and memory.place_of(gradient) is None:
        devices.check_ready(place)
        memory.adopt(gradient, place)
    return gradient


def _place_of(value: object) -> Place:
    return memory.place_of(value) if isinstance(value, Tensor) else None


@handles(Tensor.grad.__get__, Tensor._grad.__get__)
def _gradient(function: Function, arguments: Arguments, keywords: Keywords) -> Any:
    return _placed(function(*arguments), _place_of(arguments[0]))


@handles(torch.autograd.grad)
def _gradients(function: Function, arguments: Arguments, keywords: Keywords) -> Any:
    gradients, inputs = call_in_mode(function, arguments, keywords), arguments[1]
    return tuple(map(_placed, gradients, map(_place_of, inputs)))


@handles(Tensor.register_hook)
def _register_hook(function: Function, arguments: Arguments, keywords: Keywords) -> Any:
    tensor, hook = *arguments, *keywords.values()
    place = _place_of(tensor)
    return function(tensor, hook if place is None else lambda gradient: hook(_placed(gradient, place)))


def install() -> None:
    _follow_custom_functions()
    # Tensors are saved from within an operation, where all are on the host, and compared outside it.
    checkpoint._allowed_determinism_checks_to_fns["default"] = lambda x: {"shape": x.shape, "dtype": x.dtype}


def _follow_custom_functions() -> None:
    """A custom function's `backward` gets each gradient where its `forward` put the output."""
    forward, backward = torch.autograd.Function.apply.__func__, BackwardCFunction.apply

    @functools.wraps(forward)
    def apply_forward(cls: type, *arguments: Any, **keywords: Any) -> Any:
        result = forward(cls, *arguments, **keywords)
        outputs = result if isinstance(result, tuple) else (result,)
        for output in outputs:
            if _place_of(output) is not None and isinstance(output.grad_fn, BackwardCFunction):
                vars(output.grad_fn).setdefault(_OUTPUT_PLACES, list(map(_place_of, outputs)))
        return result

    @functools.wraps(backward)
    def apply_backward(context: Any, *gradients: Any) -> Any:
        for gradient, place in zip(gradients, getattr(context, _OUTPUT_PLACES, ()), strict=False):
            _placed(gradient, place)
        return backward(context, *gradients)

    torch.autograd.Function.apply = classmethod(apply_forward)
    BackwardCFunction.apply = apply_backward
