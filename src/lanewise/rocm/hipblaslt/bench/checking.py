"""`--verify`: every output element against the float64 reference."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lanewise.gemm import reference
from lanewise.rocm.hip.api import system
from lanewise.rocm.hipblaslt.bench.data import DeviceData, HostData

_TOLERANCES = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)


class Check(NamedTuple):
    failure: str | None
    """The reference's bounds decide this. The figures below only describe D."""
    norm_error: float
    atol: float
    rtol: float


class Checker:
    def __init__(self, hosts: Sequence[HostData]) -> None:
        self._hosts, self._expected = hosts, []
        began = time.perf_counter()
        for product in (host.product() for host in hosts):
            narrow_sum = None if system().shares_host_memory else reference.tensor_core_sum(product.problem)
            self._expected.append(reference.evaluate(product.problem, product.call, narrow_sum))
        self.seconds = time.perf_counter() - began

    def check(self, devices: Sequence[DeviceData]) -> Check:
        failures, actual, wanted = [], [], []
        for place, (host, device, expected) in enumerate(
            zip(self._hosts, devices, self._expected, strict=True)
        ):
            outputs = device.read_outputs()
            product = host.product(outputs)
            problem, d = product.problem, product.problem.d
            if not product.is_empty and (failure := reference.check(problem, product.call, expected).failure):
                failures.append(f"In product {place}: {failure}" if len(devices) > 1 else failure)
            offsets = reference.layout_offsets(d, (problem.batch, problem.m, problem.n))
            actual.append(reference.read(product.call.d, d.format, offsets).ravel())
            wanted.append(reference.rounded(expected.d.value, d.format).ravel())
        return Check("\n".join(failures) or None, *_figures(np.concatenate(actual), np.concatenate(wanted)))


def _figures(actual: reference.Array, wanted: reference.Array) -> tuple[float, float, float]:
    """Against the reference rounded to D's type, as hipblaslt-bench has them."""
    counts = np.isfinite(wanted)
    error, size = abs(actual[counts] - wanted[counts]), abs(wanted[counts])
    norm_error = float(np.linalg.norm(error) / (np.linalg.norm(size) or 1))
    needed = {rtol: (error - rtol * size).max(initial=0) for rtol in _TOLERANCES}
    passing = [(atol, rtol) for atol in _TOLERANCES for rtol in _TOLERANCES if needed[rtol] <= atol]
    return norm_error, *min(passing, key=sum, default=(math.inf, math.inf))
