"""Devices, modules and launches: the Python API."""

from lanewise.host.system import require_linux

require_linux()
