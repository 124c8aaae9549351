"""Matrices in the registers of `wave.run`."""

import numpy as np


def span(first, operand, file="v"):
    return f"{file}[{first}:{first + operand.registers - 1}]" if operand.registers > 1 else f"{file}{first}"


def given(first, operand, values, file="v"):
    return {f"{file}{first + n}": row for n, row in enumerate(operand.pack(values))}


def found(after, first, operand, file="v"):
    return operand.unpack(
        np.stack([getattr(after, f"{file}{first + n}") for n in range(operand.registers)], axis=-2)
    )
