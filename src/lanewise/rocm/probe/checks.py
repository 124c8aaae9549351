"""The checks. They know matrices as rows and columns, and nothing of which lane holds what."""

from ctypes import c_size_t, c_uint, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise.rocm.probe.library import Library
from lanewise.rocm.probe.result import Result, label

SWAP_KERNEL = "d4r_wmma_swap_test"
MODES = {
    "raw": "d4r_wmma_gfx1201",
    "legacy_adapter": "d4r_wmma_legacy_contract",
    "upstream_layout": "d4r_wmma_upstream_contract",
}
TOLERANCE = 1e-4
_SHAPE = (16, 16)


def operands(iteration: int) -> tuple[NDArray[Any], ...]:
    """A as [row][k], B as [column][k], and C. Every sum of them is exact, even in f16."""
    line, k = np.indices(_SHAPE)
    a = (3 * line + 5 * k + iteration) % 7 - 3
    b = (5 * line + 2 * k + 3 * iteration) % 7 - 3
    c = ((11 * line + 3 * k + iteration) % 17 - 8) / 8
    return a.astype(np.float16), b.astype(np.float16), c.astype(np.float32)


class Probe:
    """A loaded module's kernels, with their buffers."""

    def __init__(self, hip: Library, module: c_void_p, architecture: str, lanes: int) -> None:
        self._hip, self._architecture, self._lanes = hip, architecture, lanes
        self._kernels = {
            role: hip.make("hipModuleGetFunction", name, module, name.encode())
            for role, name in {**MODES, "swap": SWAP_KERNEL}.items()
        }
        sizes = {role: array.nbytes for role, array in zip("ABC", operands(0), strict=True)}
        self._inputs = {role: hip.make("hipMalloc", role, c_size_t(size)) for role, size in sizes.items()}
        self._output = hip.make("hipMalloc", "output", c_size_t(sizes["C"]))

    def check(self, iterations: int) -> Result:
        wrong_lane = self._wrong_lane()
        return Result.mismatch(self._architecture, wrong_lane) if wrong_lane else self._products(iterations)

    def _wrong_lane(self) -> str | None:
        swapped, counted = self._run("swap", self._output).reshape(-1, self._lanes)[:2]
        for lane in range(self._lanes):
            partner = lane ^ self._lanes // 2
            if swapped[lane] != partner:
                return f"swap lane={lane} expected={partner} actual={swapped[lane]:g}"
            if counted[lane] != lane:
                return f"lane-id lane={lane} mbcnt={counted[lane]:g}"
        return None

    def _products(self, iterations: int) -> Result:
        max_abs = max_rel = 0.0
        for iteration in range(iterations):
            steps = 1 + iteration % 2
            a, b, c = matrices = operands(iteration)
            expected = (c + steps * (a.astype(int) @ b.astype(int).T)).astype(np.float32)
            for (role, pointer), matrix in zip(self._inputs.items(), matrices, strict=True):
                self._hip.upload(role, pointer, matrix)
            for mode in MODES:
                actual = self._run(mode, *self._inputs.values(), self._output, c_uint(steps))
                with np.errstate(invalid="ignore"):  # A signalling NaN is just one more wrong value.
                    errors = np.abs(actual - expected)
                for row, column in np.argwhere(~(errors <= TOLERANCE))[:1]:
                    return Result.mismatch(
                        self._architecture,
                        f"mode={mode} iteration={iteration} row={row} col={column} steps={steps} "
                        f"expected={expected[row, column]:.9g} actual={actual[row, column]:.9g} "
                        f"abs={errors[row, column]:.9g}",
                    )
                max_abs = max(max_abs, float(errors.max()))
                max_rel = max(max_rel, float((errors / np.maximum(1, np.abs(expected))).max()))
        line = (
            f"PASS {label(self._architecture)} architecture={self._architecture} modes={','.join(MODES)} "
            f"iterations={iterations} max_abs={max_abs:.9g} max_rel={max_rel:.9g}"
        )
        return Result(0, line, self._architecture, max_abs, max_rel)

    def _run(self, role: str, *arguments: Any) -> NDArray[np.float32]:
        """The output starts as NaN, so that an element which the kernel skips cannot pass."""
        output = np.full(_SHAPE, np.nan, np.float32)
        self._hip.upload("output sentinel", self._output, output)
        self._hip.run_wave(role, self._kernels[role], self._lanes, *arguments)
        self._hip.download("output", self._output, output)
        return output
