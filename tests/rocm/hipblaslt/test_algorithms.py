"""The heuristic, workspaces and tuning files."""

import numpy as np
import pytest
from support.hipblaslt_faces import CHandle, Matrix, call, create, integers, mirror, pinned

from lanewise.errors import StatusError
from lanewise.gemm import tuning
from lanewise.rocm import hipblaslt as lt
from lanewise.rocm.hipblaslt import MatmulDesc, MatmulPreference, MatrixLayout, Status, translation

M, N, K = 16, 8, 8192
ROOMY = MatmulPreference(128 << 20)
LAYOUTS = [MatrixLayout("f16", rows, cols, rows) for rows, cols in ((M, K), (K, N), (M, N), (M, N))]


@pytest.mark.parametrize("epilogue", lt.Epilogue)
def test_one_is_found_with_no_workspace_and_no_pointer_set(handle, epilogue):
    (algo,) = handle.heuristic(MatmulDesc(epilogue=epilogue), *LAYOUTS)
    assert algo.workspace_size == 0


def test_each_one_is_distinct_and_right_and_refuses_a_short_workspace(handle):
    a, b = Matrix(integers(M, K, limit=1), "f16"), Matrix(integers(K, N, limit=1), "f16")
    algos = handle.heuristic(MatmulDesc(), *LAYOUTS, ROOMY, 1000)
    assert len({algo.index for algo in algos}) == len(algos) > 1
    assert any(algo.workspace_size for algo in algos)
    for algo in algos:
        d, workspace = Matrix(np.zeros((M, N)), "f16"), pinned(np.full(algo.workspace_size, 0xFF, np.uint8))
        if algo.workspace_size:
            for short in workspace[:1], None:
                with pytest.raises(StatusError) as raised:
                    handle.matmul(MatmulDesc(), 1, *a, *b, 0, *d, *d, algo, short)
                assert raised.value.status == Status.INVALID_VALUE
            assert not d.values.any()
        handle.matmul(MatmulDesc(), 1, *a, *b, 0, *d, *d, algo, workspace)
        assert (d.values == a.values @ b.values).all(), algo
        assert not algo.workspace_size or (workspace != 0xFF).any()


def test_the_preference_bounds_the_workspace(handle):
    largest = max(algo.workspace_size for algo in handle.heuristic(MatmulDesc(), *LAYOUTS, ROOMY, 1000))
    algos = handle.heuristic(MatmulDesc(), *LAYOUTS, MatmulPreference(largest - 1), 1000)
    assert 0 <= max(algo.workspace_size for algo in algos) < largest


def test_bad_arguments(handle):
    with pytest.raises(StatusError) as raised:
        handle.heuristic(MatmulDesc(), *LAYOUTS, count=0)
    assert raised.value.status == Status.INVALID_VALUE


def test_each_null_object_is_not_initialized():
    objects = [create(""), *map(mirror, (MatmulDesc(), *LAYOUTS, ROOMY))]
    for place in range(len(objects)):
        holed = [*objects[:place], None, *objects[place + 1 :]]
        assert call("MatmulAlgoGetHeuristic", *holed, 1, np.zeros(7), np.zeros(1)) == Status.NOT_INITIALIZED


def test_an_unsupported_mix_is_no_algorithm_in_c_and_an_error_in_python(on_engine, capfd):
    layouts = [LAYOUTS[0].copy(type="u16"), *LAYOUTS[1:]]
    assert CHandle().heuristic(MatmulDesc(), *layouts) == []
    assert "A is u16" in capfd.readouterr().err
    with pytest.raises(StatusError, match="A is u16") as raised:
        lt.Handle().heuristic(MatmulDesc(), *layouts)
    assert raised.value.status is Status.NOT_SUPPORTED


def test_the_override_files_winner_comes_first(handle, on_engine, tmp_path, monkeypatch):
    own, desc, file = lt.Handle(), MatmulDesc(), tmp_path / "tuned.jsonl"
    last = own.heuristic(desc, *LAYOUTS, ROOMY, 1000)[-1]
    tuning.record(
        translation.problem_of(desc, translation.Layouts(*LAYOUTS)), on_engine, last.name, 1e-6, file
    )
    assert not own.is_tuned(desc, *LAYOUTS)
    assert handle.heuristic(desc, *LAYOUTS, ROOMY)[0].index != last.index
    monkeypatch.setenv("HIPBLASLT_TUNING_OVERRIDE_FILE", str(file))
    assert own.is_tuned(desc, *LAYOUTS)
    assert handle.heuristic(desc, *LAYOUTS, ROOMY)[0].index == last.index


def test_all_algos_cover_the_heuristics_and_can_be_checked(on_engine):
    handle, types = lt.Handle(), lt.GemmProblemType("N", "N", "f16", "f16", "f16", "f16")
    listed = {algo.index: algo.name for algo in lt.all_algos(types)}
    for algo in handle.heuristic(MatmulDesc(), *LAYOUTS, ROOMY, 1000):
        assert listed[algo.index] == algo.name
        assert handle.check_algo(MatmulDesc(), *LAYOUTS, algo.index) == algo
    types.type_a = "u16"
    assert lt.all_algos(types) == []
