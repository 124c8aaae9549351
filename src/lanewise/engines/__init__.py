"""The engines that run a launch."""

from lanewise.host.system import require_linux

require_linux()
