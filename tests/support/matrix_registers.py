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


FIRST = {"a": 0, "b": 32, "c": 64, "d": 96, "a_scale": 128, "b_scale": 130, "index": 132}


def assembly(op, text="", **replaced):
    roles = ["d", "a", "b", "index"] if op.index else ["d", "a", "b", "c", "a_scale", "b_scale"]
    operands = [
        replaced.get(role) or span(FIRST[role], op.operands[role]) for role in roles if role in op.operands
    ]
    return f"{op.name} {', '.join(operands)} {text}"
