"""PyTorch's Linear, with a quantised weight."""

import inspect
import json
from collections.abc import Callable
from typing import Any

import torch

from lanewise.errors import UsageError
from lanewise.formats import operands, quantized, schemes
from lanewise.formats.quantization import quantize
from lanewise.formats.quantized import Parts, Quantized
from lanewise.formats.rows import U8
from lanewise.gemm.matmul import gradients
from lanewise.gemm.matmul.api import matmul
from lanewise.gemm.matmul.request import Request
from lanewise.host import arrays

STATE_VERSION = 1
_BUFFERS = Parts("weight_codes", "weight_scales", "weight_tensor_scale")


def _linear(x: Any, transposed: Quantized, bias: Any, activations: object) -> Any:
    features = transposed.shape[0]
    if not torch.is_tensor(x) or not x.is_floating_point() or x.shape[-1:] != (features,):
        found = f"{x.dtype} of shape {tuple(x.shape)}" if torch.is_tensor(x) else type(x).__name__
        raise UsageError(f"The input is a float tensor with {features} features, not {found}.")
    if activations is None:
        return matmul(x, transposed, bias=bias, out_dtype=x.dtype)

    def run() -> Any:
        narrow = quantize(x, activations, block=None if schemes.find_scheme(activations).block else "row")
        return matmul(narrow, transposed, bias=bias, out_dtype=x.dtype)

    return gradients.track(run, Request(x, transposed, bias=bias)) if torch.is_grad_enabled() else run()


class _Weight(Quantized):
    """PyTorch's attention and transformer layers take a Linear's weight, instead of calling it.

    They leave their fused paths when they meet a `__torch_function__`.
    """

    _activations: object

    @classmethod
    def __torch_function__(cls, function: Any, _: object, values: Any = (), named: Any = None) -> Any:
        if function is torch.nn.functional.linear:
            given = dict(zip(("input", "weight", "bias"), values, strict=False)) | (named or {})
            if isinstance(weight := given["weight"], cls):
                return _linear(given["input"], weight.T, given.get("bias"), weight._activations)
        elif function is torch.nn.functional.multi_head_attention_forward:
            call = inspect.signature(function).bind(*values, **named or {})
            given = call.arguments
            if isinstance(weight := given["out_proj_weight"], cls):
                query, bias = given["query"], given["out_proj_bias"]
                identity = torch.eye(query.shape[-1], dtype=query.dtype, device=query.device)
                given.update(out_proj_weight=identity, out_proj_bias=None)  # It cannot leave out this step.
                heads, attention = function(*call.args, **call.kwargs)
                return _linear(heads, weight.T, bias, weight._activations), attention
        raise UsageError(f"{function.__name__} cannot take a Quantized weight. Use its .dequantize().")


class Linear(torch.nn.Module):  # type: ignore[misc]
    """x @ weight.T + bias, in x's dtype. `weight` is (out_features, in_features), and is not trained.

    `activations` is a scheme that x is quantised to at each call, with a scale for each row if it is only a
    format. Its rounding is ignored in the gradient.
    """

    def __init__(self, weight: Quantized, bias: Any = None, *, activations: object = None) -> None:
        super().__init__()
        if not isinstance(weight, Quantized) or weight.ndim != 2:
            raise UsageError("The weight is a Quantized matrix. Use lw.quantize, or Linear.from_linear.")
        self.out_features, self.in_features = weight.shape
        self.activations = activations
        if activations is not None:
            schemes.find_scheme(activations)
        weight = weight.to(weight.device)
        codes, scales, tensor_scale = quantized.stored(weight)
        # Every serialiser takes bytes, and few take e8m0 or FNUZ.
        scales = operands.typed(scales, U8) if weight.scale_format.bits == 8 else scales
        for name, part in zip(_BUFFERS, (codes, scales, tensor_scale), strict=True):
            if part is not None:
                part = (part.float() if part is tensor_scale else part).contiguous()
            self.register_buffer(name, part)
        self._coding = weight.format, weight.scale_format, weight.block, quantized.stored_shape(weight)[-1]
        self._transposed = weight.transposed
        self._operand: tuple[list[Any], Quantized] | None = None

        if bias is not None and not isinstance(bias, torch.nn.Parameter):
            held = bias if arrays.is_torch(bias) else arrays.to_torch(arrays.to_numpy(bias), weight.device)
            bias = torch.nn.Parameter(held, requires_grad=held.requires_grad)
        if bias is not None and bias.shape != (self.out_features,):
            raise UsageError(f"The bias is {tuple(bias.shape)}, and the weight has {self.out_features} rows.")
        self.register_parameter("bias", bias)

    @classmethod
    def from_linear(
        cls, module: Any, scheme: object, *, activations: object = None, **options: Any
    ) -> "Linear":
        """Quantise a torch.nn.Linear's weight, with `lw.quantize`'s options. The bias is copied."""
        if not isinstance(module, torch.nn.Linear):
            raise UsageError(f"from_linear takes a torch.nn.Linear, not a {type(module).__name__}.")
        bias = module.bias
        if bias is not None:
            bias = torch.nn.Parameter(bias.detach().clone(), bias.requires_grad)
        made: Linear = cls(quantize(module.weight, scheme, **options), bias, activations=activations)
        made.train(module.training)
        return made

    @property
    def weight(self) -> Quantized:
        """On the memory of the module's buffers."""
        weight = object.__new__(_Weight)
        vars(weight).update(vars(self._transposed_weight().T), _activations=self.activations)
        return weight

    def forward(self, input: Any) -> Any:
        if torch.compiler.is_compiling():
            return torch.compiler.disable(self._product)(input)
        return self._product(input)

    def _product(self, x: Any) -> Any:
        return _linear(x, self._transposed_weight(), self.bias, self.activations)

    def _transposed_weight(self) -> Quantized:
        """Built again whenever a buffer has been replaced."""
        codes, scales, tensor_scale = parts = [self._buffers[name] for name in _BUFFERS]
        addresses = [part.data_ptr() for part in parts if part is not None]
        if self._operand is None or self._operand[0] != addresses:
            format, scale_format, block, columns = self._coding
            weight = Quantized(
                codes,
                scales,
                format,
                block=block,
                scale_format=scale_format,
                tensor_scale=tensor_scale,
                columns=columns,
            )
            self._operand = addresses, weight if self._transposed else weight.T
        return self._operand[1]

    def _apply(self, convert: Callable[[Any], Any], *arguments: Any, **options: Any) -> Any:
        """`.to()`, `.half()` and their kin move the weight, and leave its bits as they are."""
        protected = {id(self._buffers[name]) for name in _BUFFERS}

        def keep_bits(tensor: Any) -> Any:
            if id(tensor) not in protected:
                return convert(tensor)
            bits = arrays.as_integers(tensor)
            moved = convert(bits)
            return (moved if moved.dtype == bits.dtype else bits.to(moved.device)).view(tensor.dtype)

        self._operand = None
        return super()._apply(keep_bits, *arguments, **options)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_operand": None}

    def get_extra_state(self) -> Any:
        """What the codes mean, as JSON in a tensor, since a safetensors file holds nothing else."""
        return torch.tensor(list(self._description().encode()), dtype=torch.uint8, device="cpu")

    def set_extra_state(self, state: Any) -> None:
        """It has been compared with this module's own, before anything was copied."""

    def _description(self) -> str:
        format, scale_format, block, columns = self._coding
        coding = {
            "format": format.name,
            "scale_format": scale_format.name,
            "block": block,
            "columns": columns,
        }
        return json.dumps({"version": STATE_VERSION, **coding, "transposed": self._transposed})

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *arguments: Any) -> None:
        """PyTorch would copy codes of any format into these, and convert any dtype."""
        layer = f"The layer {prefix.removesuffix('.')!r}" if prefix else "The layer"
        if (stored := state.get(prefix + "_extra_state")) is not None:
            found = bytes(stored.to(torch.uint8).tolist()).decode(errors="replace")
            if found != self._description():
                raise UsageError(f"{layer} holds {self._description()}, and the state holds {found}.")
        for name in _BUFFERS:
            own, new = self._buffers[name], state.get(prefix + name)
            if own is not None and new is not None and new.dtype != own.dtype:
                raise UsageError(f"{layer} has {name} of {own.dtype}, and the state has {new.dtype}.")
        super()._load_from_state_dict(state, prefix, *arguments)

    def extra_repr(self) -> str:
        format, scale_format, (rows, columns), _ = self._coding
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"bias={self.bias is not None}, "
            f"weight={format} with {scale_format} scales for {rows}×{columns}, activations={self.activations}"
        )
