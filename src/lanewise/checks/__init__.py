"""Observers of the CPU engine."""
