"""The runtime, as PyTorch uses it, and PyTorch's ways of naming a device."""

import functools
from typing import TYPE_CHECKING, Any

import torch

from lanewise.errors import StatusError, UnsupportedError
from lanewise.runtime.settings import Settings

if TYPE_CHECKING:
    from lanewise.runtime.system import System

Place = int | None
"""A device's number, or None for the host."""


@functools.cache
def system() -> "System":
    """From the first call on, work is complete when the call that queues it returns.

    PyTorch's own code, C++ included, reads and frees memory on the host's thread, and asks no stream first.
    """
    if (engine := Settings.choose().engine) != "cpu":
        raise UnsupportedError(
            f'PyTorch\'s "cuda" device needs the cpu engine, and the engine is {engine}: '
            "a CPU build of PyTorch cannot compute on a GPU's memory. Use --engine cpu."
        )
    from lanewise.rocm.hip import api

    opened = api.system()
    for device in opened.devices:
        device.scheduler.is_immediate = True
    opened.drain()
    return opened


def is_open() -> bool:
    return system.cache_info().currsize > 0


def hip(function: str, *arguments: object) -> Any:
    """Call the HIP API, and fail as PyTorch does."""
    system()
    from lanewise.rocm import hip as api

    try:
        return getattr(api, function)(*arguments)
    except StatusError as error:
        raise torch.AcceleratorError(f"HIP error: {error}") from error.__cause__


def count() -> int:
    return Settings.choose().devices


def current() -> int:
    system()
    from lanewise.rocm.hip.api import thread

    return thread.device


def place_named(device: Any) -> Place:
    """Where a `device` argument points."""
    if not isinstance(device, int):
        with torch._C.DisableTorchFunction():
            named = torch.device(device)
        if named.type != "cuda":
            return None
        device = current() if named.index is None else named.index
    if not 0 <= device < len(system().devices):
        raise torch.AcceleratorError(
            f"HIP error: invalid device ordinal {device}. The count is {count()} (lanewise run --devices)."
        )
    return int(device)


def number(device: Any = None) -> int:
    """As `place_named`, for the functions of torch.cuda, which default to the current device."""
    place = current() if device is None else place_named(device)
    if place is None:
        raise ValueError(f"Expected a cuda device, but got: {device}")
    return place


def check_ready(place: int) -> None:
    """Raise unless an operation that runs at once on the host means what it would on this device."""
    scheduler = system().devices[place].scheduler
    if scheduler.fault is not None:
        raise torch.AcceleratorError(f"HIP error: {scheduler.fault}") from scheduler.fault
    if scheduler.capturing:
        raise UnsupportedError("lanewise cannot capture PyTorch's operations in a graph.")
    if torch._C._is_any_autocast_enabled():
        raise UnsupportedError("lanewise does not support autocast on cuda tensors. Convert them with .to().")
