"""Devices, modules and launches: the Python API."""
