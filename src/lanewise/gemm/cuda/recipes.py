"""All the launches of a problem: the product, the parts of a split K, and the epilogue's reductions."""

from dataclasses import replace
from typing import NamedTuple

from lanewise.formats.rows import F32, F64
from lanewise.gemm.cuda.kernel import Kernel
from lanewise.gemm.cuda.product import Product, Region, Side, divide_up, product_of, region_of, round_up
from lanewise.gemm.cuda.steps import Card, Choices, Recipe
from lanewise.gemm.problem import Activation, BiasGradient, Layout, Problem

WORKSPACE_ALIGNMENT = 256
PART_STEP = 128
"""A multiple of every kernel's step along K."""
_FINISHING_THREADS = 256


class Circumstances(NamedTuple):
    """What only a call shows."""

    misaligned: frozenset[str] = frozenset()
    multiplies: bool = True


def split(product: Product, most_parts: int) -> Product:
    """The product whose D is the workspace, if K is long enough to be cut."""
    if most_parts == 1 or product.k <= PART_STEP:
        return product
    depth, sums = round_up(divide_up(product.k, most_parts), PART_STEP), product.accumulator
    row = round_up(product.n, 4) * sums.bits
    views = {"D": Region("workspace", Layout(sums, product.m * row, row, sums.bits))}
    parts = divide_up(product.k, depth)
    return replace(
        product, views=views, activation=Activation.NONE, parts=parts, part_depth=depth, partial=True
    )


def workspace_bytes(parts: Product) -> int:
    if not parts.partial:
        return 0
    return parts.parts * parts.batch * parts.views["D"].layout.batch // 8 + WORKSPACE_ALIGNMENT


def recipe_for(problem: Problem, kernel: Kernel, most_parts: int, card: Card, given: Circumstances) -> Recipe:
    recipe, product = Recipe(card), product_of(problem, given.misaligned)
    epilogue, real = problem.epilogue, F32 if problem.accumulator is F32 else F64
    views = dict(product.views)
    if epilogue.amax:
        views["Largest"] = recipe.cleared = recipe.reserve(real, 1, 1, 1)
    if epilogue.bias_gradient is BiasGradient.D:
        views["Unrounded"] = recipe.reserve(real, problem.batch, problem.m, problem.n, run=4)
    product = replace(product, views=views)

    if problem.batch and problem.m and problem.n:
        if given.multiplies and problem.k:
            _add_product(recipe, product.along_d(), kernel, most_parts)
        else:
            a, b = (Side(side.rows, side.elements) for side in (product.a, product.b))
            _add_finish(recipe, replace(product, a=a, b=b).along_d())

    if epilogue.amax:
        largest = Side(1, views["Largest"])
        _add_row_sums(
            recipe, Product(1, 1, largest, largest, accumulator=real), Region("amax", epilogue.amax)
        )
    if epilogue.bias and epilogue.bias_gradient:
        bias, kind = region_of(problem, "bias", epilogue.bias), epilogue.bias_gradient
        if kind is BiasGradient.B or (kind is BiasGradient.D and epilogue.bias.column):
            product, bias = product.transposed(), bias.transposed()
        if kind is BiasGradient.D:
            product = replace(product, a=Side(product.m, product.views["Unrounded"]), k=product.n)
        _add_row_sums(recipe, replace(product, accumulator=real), bias)
    return recipe


def _add_product(recipe: Recipe, product: Product, kernel: Kernel, most_parts: int) -> None:
    parts = split(product, most_parts)
    done = kernel.add_steps(recipe, parts)
    if parts.partial:
        sums = parts.views["D"]
        done = done if done.views["D"] == sums else done.transposed()
        views = {**product.views, "PartialSums": sums}
        _add_finish(recipe, replace(product, a=done.a, b=done.b, views=views, parts=parts.parts))


def _add_finish(recipe: Recipe, product: Product) -> None:
    choices = Choices(product)
    choices.epilogue()
    blocks = product.batch * divide_up(product.m * product.n, _FINISHING_THREADS)
    recipe.steps.append(choices.step("finish", min(blocks, 1 << 16), _FINISHING_THREADS))


def _add_row_sums(recipe: Recipe, product: Product, sums: Region) -> None:
    choices = Choices(product)
    choices.types(D=choices.view(sums))
    choices.constants(ACROSS_BATCHES=sums.shared)
    if blocks := (1 if sums.shared else product.batch) * divide_up(product.m, 32):
        recipe.steps.append(choices.step("row_sums", blocks, 32 * 32))
