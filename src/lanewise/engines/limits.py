"""What stops a kernel from outside."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from lanewise.errors import KernelError, KernelTimeoutError


@dataclass
class Limits:
    timeout: float | None
    """In seconds, for each kernel."""
    halted: bool = False
    """Set it to stop the kernels that are running, and all later ones."""
    waited_seconds: Callable[[], float] = lambda: math.inf
    """For how long the host has been waiting for the device, and so giving it nothing new."""

    def check(self, seconds: float, where: Callable[[], str]) -> None:
        if self.halted:
            raise KernelError(f"The engine was halted.\n  {where()}")
        if self.timeout is not None and seconds > self.timeout:
            raise KernelTimeoutError(f"Stopped after {self.timeout:g} s.\n  {where()}")
