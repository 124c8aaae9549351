"""Validation, ranking and tuning files."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import lanewise as lw
from lanewise.errors import UnsupportedError, UsageError
from lanewise.formats.rows import E2M1, E8M0, F32, F64, I32
from lanewise.gemm import choice, tuning, validation
from lanewise.gemm.matmul import job
from lanewise.gemm.matmul.request import Request
from lanewise.gemm.problem import (
    Activation,
    BiasGradient,
    Call,
    Epilogue,
    Layout,
    Operand,
    Problem,
    Scales,
)

SQUARE, NUMBER = Layout(F32, 0, 4 * 32, 32), Layout(F32)
PROBLEM = Problem(1, 4, 4, 4, Operand(SQUARE), Operand(SQUARE), SQUARE)


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_TUNING_FILE", str(path := tmp_path / "new folder" / "winners"))
    return path


@pytest.mark.parametrize(
    "change, error, message",
    [
        ({"m": -1}, UsageError, "m is -1"),
        ({"k": 1 << 31}, UnsupportedError, "the limit"),
        ({"batch": 2}, UsageError, "D's strides"),
        ({"accumulator": I32}, UnsupportedError, "A is f32, and with an i32"),
        ({"b": Operand(Layout(F64))}, UnsupportedError, "B is f64"),
        ({"d": Layout(E2M1, 0, 16, 4)}, UnsupportedError, "D is e2m1"),
        ({"a": Operand(Layout(F32, 0, 16, 32))}, UsageError, "A has a stride"),
        ({"a": Operand(SQUARE, Scales(NUMBER, 0, 1))}, UsageError, "A's scales"),
        ({"b": Operand(SQUARE, Scales(Layout(E8M0), 1, 16, True))}, UnsupportedError, "swizzled"),
        ({"epilogue": Epilogue(activation=Activation.SWISH, gradient=True)}, UnsupportedError, "swish"),
        ({"epilogue": Epilogue(amax=SQUARE)}, UsageError, "amax is one number"),
        ({"epilogue": Epilogue(bias=NUMBER, bias_gradient=BiasGradient.A)}, UsageError, "each row"),
    ],
)
def test_a_bad_problem_is_named(change, error, message):
    with pytest.raises(error, match=message):
        choice.ranked(replace(PROBLEM, **change), "cpu")


def test_a_null_is_refused_only_where_data_is_needed():
    problem = replace(PROBLEM, epilogue=Epilogue(c=SQUARE))
    validation.check_call(problem, Call(d=8, alpha=0))
    validation.check_call(replace(problem, k=0), Call(d=8))
    validation.check_call(replace(problem, m=0), Call(beta=1))
    for name, call in {"D": Call(8, 8), "B": Call(8, 0, 8), "C": Call(8, 8, 8, beta=1)}.items():
        with pytest.raises(UsageError, match=f"{name} is null"):
            validation.check_call(problem, call)


def test_a_bias_gradient_needs_its_memory_even_if_d_is_empty():
    sums = Epilogue(bias=SQUARE._replace(column=0), bias_gradient=BiasGradient.A)
    validation.check_call(replace(PROBLEM, m=0, epilogue=sums), Call())
    for name, call in {"bias": Call(a=8), "A": Call(bias=8)}.items():
        with pytest.raises(UsageError, match=f"{name} is null"):
            validation.check_call(replace(PROBLEM, n=0, epilogue=sums), call)


def test_the_last_winner_leads_and_a_named_file_leads_it(file, tmp_path):
    first, *_, last = choice.ranked(PROBLEM, "cpu")
    tuning.record(PROBLEM, "cpu", "from a later release", 1)
    assert choice.ranked(PROBLEM, "cpu")[0] is first
    tuning.record(PROBLEM, "cpu", last.name, 2)
    assert choice.ranked(PROBLEM, "cpu")[0] is last
    assert choice.ranked(replace(PROBLEM, k=3), "cpu")[0] is first
    tuning.record(PROBLEM, "cpu", first.name, 1, tmp_path / "override")
    assert choice.ranked(PROBLEM, "cpu", tuning_file=tmp_path / "override")[:2] == [first, last]


def test_matmul_takes_the_recorded_winner(file, monkeypatch):
    monkeypatch.setattr(job, "_recipes", {})
    a = np.ones((4, 4), "f4")
    last = choice.ranked(PROBLEM, "cpu")[-1]
    tuning.record(PROBLEM, "cpu", last.name, 1)
    assert job.Job(Request(a, a.T)).recipe.plan is choice.plan(PROBLEM, last)
    assert (lw.matmul(a, a.T) == 4).all()


def test_a_file_of_version_1_as_an_editor_saves_it(file):
    entry = {
        "version": 1,
        "engine": "cpu",
        "hardware": tuning._hardware("cpu"),
        "problem": "batch=1 m=4 n=4 k=4 a=f32,rows b=f32,rows d=f32,rows sum=f32,promoted",
        "algorithm": "mine",
    }
    elsewhere = json.dumps(entry | {"hardware": "another", "algorithm": "theirs"})
    file.parent.mkdir()
    file.write_bytes(f"\ufeff\r\n  {json.dumps(entry)} \r\n\r\n{elsewhere}".encode())
    tuning.record(replace(PROBLEM, k=3), "cpu", "added", 1)
    assert [tuning.winner(replace(PROBLEM, k=k), "cpu") for k in (4, 3, 2)] == ["mine", "added", None]


def test_lines_that_cannot_be_read_are_reported_and_the_rest_count(file):
    tuning.record(PROBLEM, "cpu", "mine", 1)
    file.write_text(f'{file.read_text()}Git Version: abc\n{{"version": 2}}\n[]\n')
    with pytest.warns(UserWarning, match="3 lines.*from line 2"):
        assert tuning.winner(PROBLEM, "cpu") == "mine"


def test_parallel_writers_lose_nothing(file):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda k: tuning.record(replace(PROBLEM, k=k), "cpu", str(k), 1), range(100)))
    assert [tuning.winner(replace(PROBLEM, k=k), "cpu") for k in range(100)] == [*map(str, range(100))]


def test_a_file_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(UsageError, match="cannot be written"):
        tuning.record(PROBLEM, "cpu", "mine", 1, tmp_path)
