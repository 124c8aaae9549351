"""PyTorch's tracers cannot see a native kernel. They would record an empty result, or lose a tangent."""

from typing import Any

from lanewise.errors import UnsupportedError


def check_untraced(torch: Any, arguments: tuple[Any, ...]) -> None:
    """Every product comes this way once PyTorch is imported, so the usual case is three quick questions."""
    forward_mode = torch.autograd.forward_ad
    if not (
        torch._C._is_tracing() or torch._C._len_torch_dispatch_stack() or forward_mode._current_level >= 0
    ):
        return
    if torch._C._is_tracing() or torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY):
        raise UnsupportedError("A trace cannot record lw.matmul. Use torch.compile or a CUDA graph.")
    for argument in arguments:
        for item in argument if isinstance(argument, list | tuple) else (argument,):
            if torch.is_tensor(item) and forward_mode.unpack_dual(item).tangent is not None:
                raise UnsupportedError("lw.matmul has no forward-mode gradient. Use the backward mode.")
