"""Gemm and GroupedGemm in Python. programs/library.hip has them in C++."""

import numpy as np
import pytest
from support.hipblaslt_faces import Matrix, integers, pinned

from lanewise.errors import StatusError
from lanewise.rocm import hip
from lanewise.rocm import hipblaslt as lt
from lanewise.rocm.hipblaslt import GemmEpilogue, GemmInputs, GemmProblem, GemmProblemType

pytestmark = pytest.mark.usefixtures("on_engine")
TYPES = GemmProblemType("N", "N", "f32", "f32", "f32", "f32")


def started(kind, problem, types=TYPES):
    gemm = kind(lt.Handle(), types)
    gemm.set_problem(problem)
    gemm.initialize(gemm.heuristic()[0])
    return gemm


def member(m, n, k, **inputs):
    a, b, d = Matrix(integers(m, k)), Matrix(integers(k, n)), Matrix(integers(m, n))
    return GemmProblem(m, n, k, GemmInputs(a.data, b.data, d.data, d.data, **inputs)), a.values @ b.values, d


def test_every_input_has_its_effect():
    m, n, k, batch = 6, 5, 4, 2
    a, b, c = integers(batch, m, k), integers(batch, k, n), integers(batch, m, n)
    d, aux, amax = Matrix(0 * c), Matrix(0 * c, "f16", padding=1), pinned([0], "f4")
    bias, alphas, down, across = integers(m), integers(m, seed=1), integers(m, seed=2), integers(n)
    inputs = GemmInputs(
        *(Matrix(x).data for x in (a.swapaxes(1, 2), b, c)), d.data, alpha=2, beta=3, bias=pinned(bias, "f2"),
        scale_a=pinned(down, "f4"), scale_b=pinned(across, "f4"), scale_c=pinned([2], "f4"),
        scale_d=pinned([4], "f4"), scale_aux=pinned([0.5], "f4"), scale_alpha_vec=pinned(alphas, "f4"),
        aux=aux.data, amax_d=amax,
    )  # fmt: skip
    epilogue = GemmEpilogue(
        "clamp_aux_bias", "f16", "f16", m + 1, 0, "outer_vec_32f", "outer_vec_32f", -20, 30
    )
    types = GemmProblemType("T", "N", "f32", "f32", "f32", "f32")
    started(lt.Gemm, GemmProblem(m, n, k, inputs, epilogue, batch), types).run()
    x = 2 * np.outer(alphas * down, across) * (a @ b) + 6 * c + bias[:, None]
    assert (d.values == 4 * x.clip(-20, 30)).all()
    assert (aux.values == x / 2).all()
    assert amax[0] == 30


def test_leading_dimensions_and_strides():
    a, b, d = (
        Matrix(integers(2, *shape), padding=pad) for pad, shape in enumerate([(3, 4), (4, 5), (3, 5)], 1)
    )
    strides = [x.layout.ld for x in (a, b, d, d)] + [a.layout.strided_batch_offset, 0, None, None]
    started(
        lt.Gemm, GemmProblem(3, 5, 4, GemmInputs(a.data, b.data, d.data, d.data), None, 2, *strides)
    ).run()
    assert (d.values == a.values @ b.values[0]).all()


def test_zero_alpha_needs_no_a_or_b():
    problem, _, d = member(4, 3, 2, alpha=0, beta=2)
    problem.inputs.a = problem.inputs.b = None
    started(lt.Gemm, problem).run(hip.hipStreamCreate())
    assert (d.values == 2 * integers(4, 3)).all()


def test_descriptors_are_copied_when_the_problem_is_set():
    a, b, d, desc = (
        Matrix(integers(3, 4)),
        Matrix(integers(4, 2)),
        Matrix(integers(3, 2)),
        lt.MatmulDesc(epilogue="relu"),
    )
    gemm = started(lt.Gemm, (desc, 1, *a, *b, 0, *d, *d), None)
    desc.epilogue, a.layout.rows = "default", 1
    gemm.run()
    assert (d.values == np.maximum(a.values @ b.values, 0)).all()
    assert gemm.problem_types == [GemmProblemType(111, 111, 0, 0, 0, 0, 2)]


def test_the_steps_come_in_order():
    gemm = lt.Gemm(lt.Handle(), TYPES)
    with pytest.raises(StatusError, match="No problem is set"):
        gemm.heuristic()
    gemm = started(lt.Gemm, member(2, 2, 2)[0])
    gemm.set_problem(member(3, 3, 3)[0])
    with pytest.raises(StatusError, match="Call initialize"):
        gemm.run()


@pytest.mark.parametrize("parts", [2, 255])
def test_split_k_makes_any_algorithm_one_that_cuts_k_and_1_undoes_that(parts):
    problem, expected, d = member(16, 8, 8192)
    gemm = started(lt.Gemm, problem)
    whole, split = gemm.algo, gemm.check_algo(gemm.algo, split_k=parts)
    assert gemm.check_algo(whole, split_k=1) == whole
    assert (
        whole.workspace_size == gemm.check_algo(split, split_k=1).workspace_size == 0 < split.workspace_size
    )
    with pytest.raises(StatusError, match="workspace is null"):
        gemm.initialize(whole, split_k=parts)
    gemm.initialize(whole, workspace := pinned(np.zeros(split.workspace_size, "u1")), split_k=parts)
    gemm.run()
    assert (gemm.algo, workspace.any()) == (split, True)
    assert (d.values == expected).all()


def test_a_group_has_its_own_sizes_and_epilogues():
    problems, products, outputs = zip(member(5, 3, 4), member(0, 3, 4), member(2, 9, 7, alpha=2), strict=True)
    problems[2].epilogue = GemmEpilogue("relu")
    started(lt.GroupedGemm, problems).run()
    assert (outputs[0].values == products[0]).all()
    assert (outputs[2].values == np.maximum(2 * products[2], 0)).all()


def test_a_bad_member_stops_the_whole_group():
    (good, _, d), (bad, _, _) = member(5, 3, 4), member(2, 9, 7)
    bad.inputs.b = None
    with pytest.raises(StatusError, match="In problem 1: B is null"):
        started(lt.GroupedGemm, [good, bad]).run()
    assert (d.values == integers(5, 3)).all()


def test_user_arguments_have_amds_offsets():
    offsets = {name: lt.USER_ARGUMENTS.fields[name][1] for name in lt.USER_ARGUMENTS.names}
    wanted = {
        "k": 12,
        "d": 16,
        "strideD1": 48,
        "alpha": 80,
        "beta": 96,
        "scaleA": 112,
        "biasType": 160,
        "e": 168,
    }
    assert (wanted | {"strideE1": 176, "act0": 184, "activationType": 192}).items() <= offsets.items()
    assert lt.USER_ARGUMENTS.itemsize == 196


def test_a_graph_reads_user_arguments_at_each_launch():
    (first, product, d), (second, other_product, other) = member(5, 6, 4), member(3, 2, 7, alpha=2)
    gemm, stream = started(lt.GroupedGemm, [first, second]), hip.hipStreamCreate()
    arguments = pinned(gemm.default_user_arguments())
    assert (list(arguments["m"]), list(arguments["strideB1"])) == ([5, 3], [4, 7])
    hip.hipStreamBeginCapture(stream, hip.hipStreamCaptureModeGlobal)
    gemm.run_with(arguments.ctypes.data, stream)
    graph = hip.hipGraphInstantiateWithFlags(hip.hipStreamEndCapture(stream), 0)
    arguments["n"][0], arguments["activationType"][1] = 2, 5
    arguments["alpha"].view("f4")[0, 0], arguments["scaleD"][1] = 3, pinned([0.5], "f4").ctypes.data
    hip.hipGraphLaunch(graph, stream)
    hip.hipStreamSynchronize(stream)
    assert (d.values == np.c_[3 * product[:, :2], integers(5, 6)[:, 2:]]).all()
    assert (other.values == np.maximum(other_product, 0)).all()


def test_a_member_that_starts_empty_keeps_its_alpha_and_beta():
    problem, product, d = member(5, 6, 4, alpha=2, beta=3)
    problem.n = 0
    gemm = started(lt.GroupedGemm, [problem])
    arguments = gemm.default_user_arguments()
    arguments["n"] = 6
    gemm.run_with(arguments)
    assert (d.values == 2 * product + 3 * integers(5, 6)).all()


@pytest.mark.parametrize(
    "field, value, reason",
    [("n", 7, "D has 120 bytes"), ("activationType", 4, "activationType is 4"), ("a", 0, "A is null")],
)
def test_bad_user_arguments(field, value, reason):
    problem, _, d = member(5, 6, 4)
    gemm = started(lt.GroupedGemm, [problem])
    arguments = gemm.default_user_arguments()
    arguments[field] = value
    with pytest.raises(StatusError, match=reason):
        gemm.run_with(arguments)
    assert (d.values == integers(5, 6)).all()
