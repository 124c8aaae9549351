"""Runs device expressions on arrays, and compares each with what it should give."""

from pathlib import Path

import numpy as np

import lanewise
from lanewise.compiler import compile_device

KERNELS = Path(__file__).parents[1] / "headers/kernels"
TARGETS = ("gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250")
BLOCK = 128
_C_TYPES = {np.float64: "double", np.uint64: "unsigned long long"}


def module(name, target, engine, options=()):
    # Device.compile adds debug information, which is slow for long kernels.
    code = compile_device((KERNELS / name).read_text(), target, options)
    return lanewise.Device(target, engine=engine).load(code)


def evaluate(target, engine, c_type, inputs, expressions, out=np.float64, options=()):
    """A row for each expression of a, b and c, which are `inputs` read as `c_type`."""
    rows = " ".join(f"ROW({expression})" for expression in expressions)
    defines = [f"-DIN={c_type}", f"-DOUT={_C_TYPES[out]}", f"-DROWS={rows}", *options]
    count = len(inputs[0])
    results = np.zeros((len(expressions), count), out)
    interleaved = np.stack(inputs, axis=1).view(np.uint8)
    module("evaluate.hip", target, engine, defines)["evaluate"][count // BLOCK, BLOCK](results, interleaved)
    return results


def check(target, engine, c_type, inputs, expected, out=np.float64, options=()):
    """`expected` maps each expression to its values. A masked value is not compared."""
    results = evaluate(target, engine, c_type, inputs, expected, out, options)
    faults = []
    for (expression, values), found in zip(expected.items(), results, strict=True):
        wanted = np.broadcast_to(np.ma.getdata(values), found.shape).astype(out)
        same = (found.view(np.uint64) == wanted.view(np.uint64)) | (np.isnan(found) & np.isnan(wanted))
        for i in np.flatnonzero(~same & ~np.ma.getmask(values))[:1]:
            faults.append(f"{expression} of {[x[i] for x in inputs]} is {found[i]}, not {wanted[i]}")
    assert not faults, "\n".join(faults)
