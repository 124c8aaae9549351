"""Custom operators. The dispatcher sees only CPU tensors, so it would never choose their CUDA kernels."""

import functools
import warnings
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from lanewise.rocm.pytorch import devices, memory

_routed: dict[str, Any] = {}
"""A registration lasts as long as its library."""


def route_by_device(operator: Any) -> None:
    """If it has a CUDA kernel, give it a CPU kernel that calls that one for tensors on a device."""
    if not devices.is_open():
        return
    if isinstance(operator, torch._ops.OpOverloadPacket):
        for overload in operator.overloads():
            route_by_device(getattr(operator, overload))
        return
    name = operator.name()
    if (
        name in _routed
        or not torch._C._dispatch_has_kernel(name)
        or not operator.has_kernel_for_dispatch_key("CUDA")
    ):
        return
    has_host_kernel = torch._C._dispatch_has_computed_kernel_for_dispatch_key(name, "CPU")
    on_host = torch.library.get_kernel(operator, "CPU") if has_host_kernel else None
    _routed[name] = library = torch.library.Library(operator.namespace, "IMPL")
    with warnings.catch_warnings(action="ignore"):
        choose = functools.partial(_call, operator, on_host)
        library.impl(operator, choose, "CPU", with_keyset=True, allow_override=True)


def _call(operator: Any, on_host: Any, keys: Any, /, *arguments: Any, **keywords: Any) -> Any:
    tensors = (leaf for leaf in tree_leaves((arguments, keywords)) if isinstance(leaf, torch.Tensor))
    on_device = any(memory.place_of(tensor) is not None for tensor in tensors)
    kernel = torch.library.get_kernel(operator, "CUDA") if on_device else on_host
    if kernel is None:
        raise NotImplementedError(f"Could not run '{operator.name()}' with arguments from the 'CPU' backend.")
    return kernel.call_boxed(keys, *arguments, **keywords)
