"""The product of two arrays, or of two lists of them."""

import sys
from typing import Any

from lanewise.errors import LanewiseError, UsageError
from lanewise.formats.quantized import Quantized
from lanewise.gemm.matmul import memory, tracing
from lanewise.gemm.matmul.job import Job
from lanewise.gemm.matmul.request import Request

_SEQUENCES = (list, tuple)


def matmul(
    a: Any,
    b: Any,
    *,
    out: Any = None,
    out_dtype: object = None,
    out_scale: Any = None,
    alpha: Any = 1.0,
    c: Any = None,
    beta: Any = None,
    c_scale: Any = None,
    bias: Any = None,
    activation: Any = None,
    aux: Any = None,
    aux_scale: Any = None,
    amax: Any = None,
    bias_gradient: Any = None,
    bias_source: str = "d",
    compute_dtype: object = None,
    precision: str = "promoted",
    algorithm: str | int | None = None,
) -> Any:
    """activation(alpha × a @ b + beta × c_scale × c + bias) × out_scale, where the operands are.

    `a` and `b` are arrays or Quantized tensors, shaped as for numpy's matmul. Lists of them are a group of
    products, which gives a list. The other inputs broadcast to the result. `beta` is 1 if `c` is given.
    `activation` is "relu", "gelu", "sigmoid", "swish" or ("clamp", low, high). With "relu_gradient" or
    "gelu_gradient", the result is multiplied by that slope at `aux` instead.

    These are arrays to fill: `out`; `aux`, with the activation's input × `aux_scale`; `amax`, with the
    largest magnitude before `out_scale`; and `bias_gradient`, with the sums of "a", "b" or "d", the result.

    `compute_dtype` is a format that both operands are rounded to first, or a pair of them. `precision` is how
    a GPU sums fp8: "promoted", "fast" or "strict". `algorithm` is a name, an index, or "tune", which times
    them all unless a winner is on record.
    """
    arguments = (
        a, b, out, c, c_scale, bias, bias_gradient, aux, aux_scale, amax, out_scale, alpha, beta, activation,
        bias_source, out_dtype, compute_dtype, precision, algorithm,
    )  # fmt: skip
    if (torch := sys.modules.get("torch")) is not None:
        if torch.compiler.is_dynamo_compiling():
            return torch.compiler.disable(_product)(arguments)
        tracing.check_untraced(torch, arguments)
    return _product(arguments)


def _product(arguments: tuple[Any, ...]) -> Any:
    request = tuple.__new__(Request, arguments)  # The usual constructor is slow.
    a, b = arguments[:2]
    if (isinstance(a, _SEQUENCES) or isinstance(b, _SEQUENCES)) and (_is_group(a) or _is_group(b)):
        return _grouped(request)
    job = Job(request)
    if job.recipe.outputs:
        job.check_apart()
    return _tracked(job, request) if job.recipe.has_gradient and _wants_gradient(job) else job.run()


def _is_group(value: Any) -> bool:
    """Lists of numbers are arrays."""
    return isinstance(value, _SEQUENCES) and all(
        isinstance(item, Quantized) or hasattr(item, "__dlpack__") for item in value
    )


def _grouped(request: Request) -> list[Any]:
    lists = {
        name: value
        for name, value in request._asdict().items()
        if _is_group(value) or (isinstance(value, list) and name not in ("a", "b"))
    }
    (first, count), *rest = ((name, len(values)) for name, values in lists.items())
    for name, length in rest:
        if length != count:
            raise UsageError(
                f"In a group, a list has an item for each product: {first} has {count}, {name} {length}."
            )
    requests = [
        request._replace(**{name: values[index] for name, values in lists.items()}) for index in range(count)
    ]
    jobs = []
    for index, each in enumerate(requests):
        try:
            jobs.append(Job(each))
        except LanewiseError as error:
            error.args = (f"In product {index} of the group: {error}",)
            raise
    memory.check_apart(
        use._replace(name=f"{use.name}[{index}]") for index, job in enumerate(jobs) for use in job.uses()
    )
    tracked = [_wants_gradient(job) for job in jobs]
    return [
        _tracked(job, each) if wanted else job.run()
        for job, each, wanted in zip(jobs, requests, tracked, strict=True)
    ]


def _wants_gradient(job: Job) -> bool:
    if not (job.recipe.has_gradient and sys.modules["torch"].is_grad_enabled()):
        return False
    for name in job.recipe.outputs:
        if name == "out" or getattr(job.arrays[name], "requires_grad", False):
            raise UsageError(f"A tensor requires a gradient, which {name}= would lose. Use torch.no_grad().")
    return True


def _tracked(job: Job, request: Request) -> Any:
    from lanewise.gemm.matmul import gradients

    held = {name: job.arrays[name] for name in "ab" if not isinstance(getattr(request, name), Quantized)}
    return gradients.track(job.run, request._replace(**held))
