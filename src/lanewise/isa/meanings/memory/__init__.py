"""Loads, stores and atomics. Where an instruction points is kept apart from what it does there."""
