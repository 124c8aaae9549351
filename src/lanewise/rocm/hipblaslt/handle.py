"""The library's handle, through which products are chosen and run."""

import functools
from collections.abc import Sequence
from typing import Any, Self

from lanewise.errors import StatusError
from lanewise.gemm.algorithm import Algorithm
from lanewise.gemm.problem import Problem
from lanewise.rocm.hip.api import current_device, refuse_during_capture
from lanewise.rocm.hipblaslt import algorithms, logs, pointers, records, transforms, translation, work
from lanewise.rocm.hipblaslt.algorithms import Algo
from lanewise.rocm.hipblaslt.api import expect, with_status
from lanewise.rocm.hipblaslt.descriptors import (
    SM_COUNT,
    MatmulDesc,
    MatmulPreference,
    MatrixLayout,
    MatrixTransformDesc,
)
from lanewise.rocm.hipblaslt.enums import LogLayer, Status
from lanewise.rocm.hipblaslt.numerics import NanCheck
from lanewise.rocm.hipblaslt.pointers import Pointer
from lanewise.rocm.hipblaslt.products import Product, Scan
from lanewise.rocm.hipblaslt.translation import Layouts
from lanewise.runtime.streams import Stream


class Handle:
    """It uses HIP's current device and streams. Close it, or use it in a `with` block, for its reports."""

    @with_status
    def __init__(self) -> None:
        self._scheduler = current_device().scheduler
        self._nan_check = NanCheck()
        self._sm_count_target = 0
        self._best = functools.lru_cache(algorithms.KEPT)(algorithms.best)
        self._is_open = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Handle of device {self._scheduler.ordinal}>"

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._drain()
            records.write_profile()

    @property
    def sm_count_target(self) -> int:
        return self._sm_count_target

    @sm_count_target.setter
    @with_status
    def sm_count_target(self, count: int) -> None:
        self._sm_count_target = SM_COUNT.convert("sm_count_target", count)

    @with_status
    def check_numerics_drain(self) -> int:
        """Wait for the device. Returns the id of the first matmul that gave a NaN, or 0."""
        self._check_open()
        if self._nan_check.settings.mode:
            refuse_during_capture("Draining the NaN check")
        return self._drain()

    @with_status
    def heuristic(
        self,
        desc: MatmulDesc,
        a: MatrixLayout,
        b: MatrixLayout,
        c: MatrixLayout,
        d: MatrixLayout,
        preference: MatmulPreference | None = None,
        count: int = 1,
    ) -> list[Algo]:
        """Up to `count` algorithms, best first. There is always one, or else the problem is refused."""
        problem, preference = self._problem(desc, a, b, c, d), preference or MatmulPreference()
        expect(MatmulPreference, preference)
        found = algorithms.heuristic([problem], preference.max_workspace_bytes, count)
        records.measure(problem, desc.sm_count_target or preference.sm_count_target or self.sm_count_target)
        logs.write(LogLayer.INFO, "hipblasLtMatmulAlgoGetHeuristic", f"{desc} D={d} found={found}")
        return found

    @with_status
    def check_algo(
        self,
        desc: MatmulDesc,
        a: MatrixLayout,
        b: MatrixLayout,
        c: MatrixLayout,
        d: MatrixLayout,
        algo: Algo | int,
    ) -> Algo:
        """The algorithm with the workspace that it needs. Raises if it does not solve the problem."""
        problems = [self._problem(desc, a, b, c, d)]
        return algorithms.described(algorithms.checked(algo, problems), problems)

    @with_status
    def is_tuned(
        self, desc: MatmulDesc, a: MatrixLayout, b: MatrixLayout, c: MatrixLayout, d: MatrixLayout
    ) -> bool:
        """Whether a tuning file has a winner for the problem."""
        return algorithms.is_tuned(self._problem(desc, a, b, c, d))

    @with_status
    def matmul(
        self,
        desc: MatmulDesc,
        alpha: Any,
        a: Pointer,
        a_layout: MatrixLayout,
        b: Pointer,
        b_layout: MatrixLayout,
        beta: Any,
        c: Pointer,
        c_layout: MatrixLayout,
        d: Pointer,
        d_layout: MatrixLayout,
        algo: Algo | int | None = None,
        workspace: Pointer = None,
        workspace_size: int | None = None,
        stream: Stream | int | None = None,
    ) -> None:
        """`alpha` and `beta` are numbers, or pointers where the pointer mode says so."""
        layouts = self._layouts(desc, a_layout, b_layout, c_layout, d_layout)
        product, queue = Product.of(desc, layouts, alpha, beta, (a, b, c, d)), work.as_stream(stream)
        if product.is_empty:
            return
        address = pointers.address("The workspace", workspace)
        size = getattr(address, "size", 0) if workspace_size is None else workspace_size
        size = pointers.whole_number("The workspace's size", size) if address else 0
        problem = product.problem
        algorithm = self._best(problem, size) if algo is None else algorithms.checked(algo, [problem])
        prepared = product.prepare(algorithm, address, size)
        prepared.submit(queue, self._begin_call([product], algorithm, queue))

    @with_status
    def matrix_transform(
        self,
        desc: MatrixTransformDesc,
        alpha: Any,
        a: Pointer,
        a_layout: MatrixLayout | None,
        beta: Any,
        b: Pointer,
        b_layout: MatrixLayout | None,
        c: Pointer,
        c_layout: MatrixLayout,
        stream: Stream | int | None = None,
    ) -> None:
        """C = alpha × op(A) + beta × op(B). A matrix may be None, with its layout."""
        self._check_open()
        expect(MatrixTransformDesc, desc)
        expect(MatrixLayout, c_layout, *(layout for layout in (a_layout, b_layout) if layout is not None))
        transforms.transform(
            desc, (alpha, a, a_layout), (beta, b, b_layout), c, c_layout, work.as_stream(stream)
        )

    def _begin_call(self, products: Sequence[Product], algorithm: Algorithm, stream: Stream) -> Scan | None:
        records.write_matmul(products, algorithm, self.sm_count_target)
        return self._nan_check.begin_call(is_captured=stream.branch is not None)

    def _drain(self) -> int:
        if self._nan_check.settings.mode:
            self._scheduler.drain()
        return self._nan_check.drain()

    def _check_open(self) -> None:
        if not self._is_open:
            raise StatusError(Status.NOT_INITIALIZED, "The handle is closed.")

    def _layouts(self, desc: MatmulDesc, *layouts: MatrixLayout) -> Layouts:
        self._check_open()
        expect(MatmulDesc, desc)
        expect(MatrixLayout, *layouts)
        return Layouts(*layouts)

    def _problem(self, desc: MatmulDesc, *layouts: MatrixLayout) -> Problem:
        return translation.problem_of(desc, self._layouts(desc, *layouts))
