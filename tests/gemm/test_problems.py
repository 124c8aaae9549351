"""Seeded random problems, through every algorithm that is offered for them."""

import pytest
from support.gemm_random import random_case
from support.gemm_running import algorithms, run

SEEDS = 60


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_ranked_algorithm_agrees_with_the_reference(engine, seed):
    case = random_case(seed, extremes=engine == "cpu")
    ranked = algorithms(engine).ranked(case.problem)
    assert ranked, case
    for algorithm in ranked:
        run(case, engine, algorithm)
