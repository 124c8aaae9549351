"""The classes and functions of `hipblaslt_ext`."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise.errors import UnsupportedError, UsageError
from lanewise.gemm import choice
from lanewise.gemm.algorithm import Algorithm
from lanewise.gemm.problem import Problem
from lanewise.rocm.hipblaslt import algorithms, ext_values, pointers, user_arguments, work
from lanewise.rocm.hipblaslt.algorithms import Algo
from lanewise.rocm.hipblaslt.api import expect, with_status
from lanewise.rocm.hipblaslt.descriptors import MatmulDesc, MatmulPreference, MatrixLayout
from lanewise.rocm.hipblaslt.ext_values import GemmInputs, GemmProblem, GemmProblemType
from lanewise.rocm.hipblaslt.handle import Handle
from lanewise.rocm.hipblaslt.pointers import Pointer, Span
from lanewise.rocm.hipblaslt.products import Prepared, Product, Scan
from lanewise.rocm.hipblaslt.translation import Layouts
from lanewise.rocm.hipblaslt.user_arguments import USER_ARGUMENTS
from lanewise.runtime.streams import Stream

Operands = tuple[
    MatmulDesc, Any, Pointer, MatrixLayout, Pointer, MatrixLayout,
    Any, Pointer, MatrixLayout, Pointer, MatrixLayout,
]  # fmt: skip
"""The first eleven arguments of `Handle.matmul`."""


class _Instance:
    @with_status
    def __init__(self, handle: Handle, types: GemmProblemType | None = None) -> None:
        expect(Handle, handle)
        self._handle, self._types = handle, types
        self._products: list[Product] = []
        self._algorithm: Algorithm | None = None
        self._workspace = self._workspace_size = 0
        self.max_workspace_bytes: int | None = None
        """The size of the workspace that `initialize` gets, if it is known."""

    @property
    def problem_types(self) -> list[GemmProblemType]:
        return [ext_values.type_of(product) for product in self._products]

    @property
    def algo(self) -> Algo | None:
        """As `initialize` chose it."""
        return algorithms.described(self._algorithm, self._problems()) if self._algorithm else None

    @with_status
    def heuristic(self, preference: MatmulPreference | None = None, count: int = 1) -> list[Algo]:
        expect(MatmulPreference, preference := preference or MatmulPreference())
        return algorithms.heuristic(self._problems(), preference.max_workspace_bytes, count)

    @with_status
    def check_algo(self, algo: Algo | int, split_k: int = 0) -> Algo:
        """What `initialize` would choose, with its workspace. Raises if it does not solve every problem."""
        return algorithms.described(algorithms.checked(algo, self._problems(), split_k), self._problems())

    @with_status
    def initialize(self, algo: Algo | int, workspace: Pointer = None, split_k: int = 0) -> None:
        """Choose the algorithm, and compile it. Call it again after the problem changes."""
        algorithm = algorithms.checked(algo, self._problems(), split_k)
        address = pointers.address("The workspace", workspace)
        size = algorithms.described(algorithm, self._problems()).workspace_size
        if self.max_workspace_bytes is not None and size > self.max_workspace_bytes:
            raise UsageError(
                f"{algorithm.name} needs {size} bytes of workspace, not {self.max_workspace_bytes}."
            )
        Span("the workspace", address, size).check()
        for problem in self._problems():
            choice.plan(problem, algorithm)
        self._algorithm, self._workspace, self._workspace_size = algorithm, address, size

    @with_status
    def run(self, stream: Stream | int | None = None) -> None:
        queue, algorithm = work.as_stream(stream), self._initialized()
        if prepared := self._prepare(self._products, algorithm, self._workspace, self._workspace_size):
            scan = self._handle._begin_call(self._products, algorithm, queue)
            for member in prepared:
                member.submit(queue, scan)

    def _set(self, members: Sequence[GemmProblem | Operands], types: GemmProblemType | None) -> None:
        self._products, self._algorithm, products = [], None, []
        self._types = types or self._types
        if not members:
            raise UsageError("A group needs at least one problem.")
        for index, member in enumerate(members):
            with _naming(index, len(members)):
                products.append(self._product(member))
        self._products, self._types = products, ext_values.type_of(products[0])

    def _product(self, member: GemmProblem | Operands) -> Product:
        if isinstance(member, GemmProblem):
            if self._types is None:
                raise UsageError(
                    "A GemmProblem needs a GemmProblemType. Give one here or to the constructor."
                )
            return ext_values.product_of(self._types, member)
        if not isinstance(member, tuple) or len(member) != 11:
            raise UsageError("A problem is a GemmProblem, or a tuple of the first 11 arguments of matmul.")
        desc, alpha, a, a_layout, b, b_layout, beta, c, c_layout, d, d_layout = member
        layouts = self._handle._layouts(desc, a_layout, b_layout, c_layout, d_layout)
        layouts = Layouts(*(layout.copy() for layout in layouts))
        product = Product.of(desc.copy(), layouts, alpha, beta, (a, b, c, d))
        return dataclasses.replace(product, api_method="mix")

    def _problems(self) -> list[Problem]:
        self._handle._check_open()
        if not self._products:
            raise UsageError("No problem is set.")
        return [product.problem for product in self._products]

    def _initialized(self) -> Algorithm:
        self._problems()
        if self._algorithm is None:
            raise UsageError("No algorithm is chosen. Call initialize after the problem is set.")
        return self._algorithm

    @staticmethod
    def _prepare(
        products: Sequence[Product], algorithm: Algorithm, workspace: int, size: int
    ) -> list[Prepared]:
        """All are checked before any runs. If user arguments outgrow the algorithm, another is found."""
        prepared = []
        for index, product in enumerate(products):
            if not product.is_empty:
                with _naming(index, len(products)):
                    fits = algorithms.fits(algorithm, product.problem, size)
                    chosen = algorithm if fits else algorithms.best(product.problem, size)
                    prepared.append(product.prepare(chosen, workspace, size))
        return prepared


class Gemm(_Instance):
    @with_status
    def set_problem(self, problem: GemmProblem | Operands, types: GemmProblemType | None = None) -> None:
        """Alpha and beta are read now, if they are on the host."""
        self._set([problem], types)


class GroupedGemm(_Instance):
    """Its problems run one after another, with one algorithm and one workspace."""

    @with_status
    def set_problem(
        self, problems: Sequence[GemmProblem | Operands], types: GemmProblemType | None = None
    ) -> None:
        self._set(problems, types)

    @with_status
    def default_user_arguments(self) -> NDArray[np.void]:
        """A record for each problem, as it was set."""
        self._problems()
        return np.array([user_arguments.record_of(product) for product in self._products], USER_ARGUMENTS)

    @with_status
    def run_with(self, arguments: Pointer, stream: Stream | int | None = None) -> None:
        """Take sizes and operands from records in device memory, as they are when the stream gets here."""
        queue, algorithm, products = work.as_stream(stream), self._initialized(), self._products
        name, workspace = "the user arguments", (self._workspace, self._workspace_size)
        span = Span(name, pointers.address(name, arguments), len(products) * USER_ARGUMENTS.itemsize)
        span.check()

        def perform(scan: Scan | None) -> None:
            span.check()
            changed = []
            for index, record in enumerate(work.read(span.address, span.size).view(USER_ARGUMENTS)):
                with _naming(index, len(products)):
                    changed.append(user_arguments.product_with(products[index], record))
            for member in self._prepare(changed, algorithm, *workspace):
                member.perform(scan)

        scan = self._handle._begin_call(products, algorithm, queue)
        work.in_order(queue, lambda: perform(scan))


@contextlib.contextmanager
def _naming(index: int, count: int) -> Iterator[None]:
    try:
        yield
    except (UsageError, UnsupportedError) as error:
        if count > 1:
            error.args = (f"In problem {index}: {error}",)
        raise


@with_status
def all_algos(types: GemmProblemType | None = None) -> list[Algo]:
    """The engine's algorithms, whatever the sizes. There are none for types that no problem can have."""
    if types:
        try:
            algorithms.ranked(
                [ext_values.product_of(types, GemmProblem(1, 1, 1, GemmInputs())).problem], None
            )
        except UnsupportedError:
            return []
    return list(map(algorithms.described, algorithms.every()))
