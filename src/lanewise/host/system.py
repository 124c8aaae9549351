"""Which operating systems and processors can build and run kernels."""

import platform
import sys

from lanewise.errors import EngineUnavailableError

_MACHINES = ("x86_64", "aarch64")


def require_linux() -> None:
    """Layers that use Linux's calls check this as they are imported, before any of those can fail."""
    if sys.platform != "linux" or platform.machine() not in _MACHINES:
        raise EngineUnavailableError(
            f"Building and running kernels needs Linux on {' or '.join(_MACHINES)}, and this is "
            f"{sys.platform} on {platform.machine()}. Use a Linux container, or WSL 2 on Windows. "
            "Number formats, matrix layouts and matmul on the CPU do not need Linux."
        )
