"""A product in PyTorch's autograd. One whose gradient is not implemented says so in the backward pass."""

from collections.abc import Callable
from typing import Any

import torch

from lanewise.errors import UnsupportedError
from lanewise.formats.quantized import Quantized
from lanewise.gemm.matmul.api import matmul
from lanewise.gemm.matmul.request import NUMBERS, Request


def track(run: Callable[[], Any], request: Request) -> Any:
    """The result of `run`, with the gradients of `request`."""
    return _Product.apply(run, *request)


class _Product(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, run: Callable[[], Any], *arguments: Any) -> Any:
        request, wanted = Request(*arguments), Request(*context.needs_input_grad[1:])
        # Each operand is needed only for the other's gradient.
        kept = request.a if wanted.b else None, request.b if wanted.a else None
        context.save_for_backward(*(operand if torch.is_tensor(operand) else None for operand in kept))
        context.others = [None if torch.is_tensor(operand) else operand for operand in kept]
        context.shapes = Request(*(getattr(argument, "shape", None) for argument in arguments))
        context.obstacle = _obstacle(request)
        context.in_f64 = any(torch.is_tensor(x) and x.dtype is torch.float64 for x in request[:2])
        if context.obstacle is None:
            context.alpha, context.beta = request.alpha, 1 if request.beta is None else request.beta
        return run()

    @staticmethod
    def backward(context: Any, gradient: Any) -> tuple[Any, ...]:
        if context.obstacle:
            raise UnsupportedError(
                f"lw.matmul has no gradient through {context.obstacle}. Apply that with PyTorch instead."
            )
        wanted, shapes = Request(*context.needs_input_grad[1:]), context.shapes
        a, b = (
            other if saved is None else saved
            for saved, other in zip(context.saved_tensors, context.others, strict=True)
        )
        found = {}
        if wanted.bias:
            found["bias"] = gradient.sum_to_size(shapes.bias)
        if wanted.c:
            found["c"] = (gradient * context.beta).sum_to_size(shapes.c)
        # A vector a is a row, and a vector b a column.
        gradient = (gradient if context.in_f64 else _at_most_f32(gradient)).contiguous()
        gradient = gradient.unsqueeze(-1) if len(shapes.b) == 1 else gradient
        gradient = gradient.unsqueeze(-2) if len(shapes.a) == 1 else gradient
        if wanted.a:
            right = b[None] if len(shapes.b) == 1 else _transposed(b)
            found["a"] = matmul(gradient, right, alpha=context.alpha).sum_to_size(shapes.a)
        if wanted.b:
            left = a[None] if len(shapes.a) == 1 else a
            if len(shapes.b) <= 2 and not isinstance(left, Quantized):  # One long sum, and no batch of them.
                left, gradient = left.reshape(-1, left.shape[-1]), gradient.flatten(end_dim=-2)
            product = matmul(_transposed(left), gradient, alpha=context.alpha)
            found["b"] = (product.squeeze(-1) if len(shapes.b) == 1 else product).sum_to_size(shapes.b)
        return None, *(found.get(name) for name in Request._fields)


def _at_most_f32(gradient: Any) -> Any:
    return gradient.float() if gradient.dtype is torch.float64 else gradient


def _transposed(operand: Any) -> Any:
    return operand.T if isinstance(operand, Quantized) else operand.mT


def _obstacle(request: Request) -> str | None:
    for name in "activation", "c_scale", "out_scale":
        if getattr(request, name) is not None:
            return name
    for name in "alpha", "beta":
        if not isinstance(getattr(request, name), (*NUMBERS, type(None))):
            return f"an array as {name}"
    for operand in request.a, request.b:
        if isinstance(operand, Quantized) and operand.ndim == 1:
            return "a Quantized vector"
    return None
