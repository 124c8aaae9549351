"""`lanewise gemm`."""

import json
import os
import re
import subprocess
import sys

import pytest
from support.command import lanewise

from lanewise.errors import LanewiseError
from lanewise.gemm import choice
from lanewise.rocm.hipblaslt.bench import command, log

SMALL = "-m 33 -n 18 -k 64 -i 1 -j 0"
COLUMNS = (
    "transA,transB,grouped_gemm,batch_count,m,n,k,alpha,lda,stride_a,beta,ldb,stride_b,ldc,stride_c,ldd,"
    "stride_d,a_type,b_type,c_type,d_type,compute_type,scaleA,scaleB,scaleC,scaleD,amaxD,swizzle_a,swizzle_b,"
    "activation_type,bias_vector,bias_type,aux_type,rotating_buffer,flush,use_gpu_timer,hipblaslt-Gflops,"
    "hipblaslt-GB/s,us,CPU-Gflops,CPU-us,norm_error,atol,rtol"
)
# Each is run with -v, and the line that the library then logs must have the same flags.
FEATURES = [
    "--alpha -0.25 --beta 2.0 --lda 70 --ldd 40 --transA T --batch_count 3 --stride_b 0 --any_stride",
    "--api_method cpp --activation_type gelu --use_e --bias_vector --bias_type f32_r --lde 50 --amaxD",
    "--api_method mix --activation_type clamp --activation_arg1 -0.5 --activation_arg2 0.25",
    "--gradient --activation_type relu --bias_vector --batch_count 2 --bias_stride 40",
    "--gradient --bias_vector --bias_source b --orderA row --orderD row",
    "--a_type f8_r --b_type bf8_r --c_type f8_r --d_type f8_r --scaleA 1 --scaleB 1 --scaleC --scaleD",
    "--a_type f8_r --b_type f8_r --scaleA VEC128_32F --scaleB BLK128x128_32F --transA T --swizzleA",
    "--a_type f4_r --b_type f6_r --scaleA 1001 --scaleB 1001 --transA T --batch_count 2",
    "--a_type i8_r --b_type i8_r --c_type i32_r --d_type i32_r --compute_type i32_r --scaleAlpha_vector",
    "--a_type f32_r --b_type f32_r --c_type f32_r --d_type f32_r --compute_type xf32_r --scaleA 2",
    "--batch_mode 1 --batch_count 2 --beta 1.0 --compute_input_typeA f8_r",
    "--grouped_gemm -m 5 --api_method cpp",
]


def rows(output):
    blocks = re.findall(r"(?m)^\[\d+]:(\S+)\n    (\S+)$", output)
    return [dict(zip(names.split(","), values.split(","), strict=True)) for names, values in blocks]


def log_of(path, lines):
    path.write_text("".join(f"hipblaslt-bench {SMALL} {line}\n" for line in lines))
    return path


@pytest.fixture
def gemm(monkeypatch, capsys):
    """Runs the command in this process, whose engine and target are fixed."""
    monkeypatch.setattr(os, "environ", os.environ.copy())
    return lambda flags: (command.main(flags.split()), *capsys.readouterr())


def test_the_columns_and_their_figures(gemm):
    status, output, _ = gemm(f"{SMALL} -v --batch_count 2 --lda 5 --TRANSB t --alpha -1e-3")
    (row,) = rows(output)
    assert (status, ",".join(row)) == (0, COLUMNS)
    assert [row[name] for name in ("transB", "alpha", "lda", "stride_a", "ldb")] == [
        "T",
        "-0.001",
        "33",
        "2112",
        "18",
    ]
    assert float(row["hipblaslt-Gflops"]) * float(row["us"]) == pytest.approx(4 * 33 * 18 * 64 / 1e3, 1e-4)
    assert float(row["norm_error"]) < 1e-3 >= float(row["rtol"])


def test_each_feature_verifies_and_its_logged_line_replays(engine, tmp_path):
    logged = tmp_path / "logged"
    logging = {"HIPBLASLT_LOG_MASK": "255", "HIPBLASLT_LOG_FILE": str(logged)}
    first = lanewise(
        "gemm", "--engine", engine, "-v", "--replay", log_of(tmp_path / "a", FEATURES), env=logging
    )
    assert first.returncode == 0, first.stderr
    for flags, words in zip(FEATURES, log.commands(str(logged)), strict=True):
        for flag in re.split(" (?=--|-m)", flags):
            assert f" {flag} " in f" {' '.join(words)} "
    second = lanewise("gemm", "--engine", engine, "-v", "--replay", logged)
    assert (second.returncode, second.stderr) == (0, "")
    assert "heuristic chose" not in second.stdout
    same = [name for name in COLUMNS.split(",") if not name.endswith(("flops", "GB/s", "us"))]
    for before, after in zip(rows(first.stdout), rows(second.stdout), strict=True):
        assert [before[name] for name in same] == [after[name] for name in same]


def test_the_ways_to_fill_time_and_pass_operands(engine, tmp_path):
    lines = [
        *(f"--initialization {name}" for name in ("rand_int", "trig_float", "special", "norm_dist", "zero")),
        "--initialization uniform_01 --c_equal_d --beta 1 --rotating 1 -i 3 --log_function_name",
        "--use_gpu_timer --flush --sm_count_target 4 --streamk_tile_scheduling auto",
        "--grouped_gemm --use_user_args -m 0 7",
        "--scaleA 1 --amaxScaleA",
    ]
    finished = lanewise("gemm", "--engine", engine, "-v", "--replay", log_of(tmp_path / "log", lines))
    assert finished.returncode == 0, finished.stderr
    found = rows(finished.stdout)
    assert (len(found), found[5]["function"], found[7]["m"]) == (len(lines), "matmul", "33/0/7")
    assert float(found[0]["norm_error"]) == 0 < float(found[6]["us"])


@pytest.mark.parametrize("target, name", [("gfx942", "f8_fnuz_r"), ("gfx950", "f8_r")])
def test_the_target_decides_what_f8_means_in_the_rocm_folders_program(target, name):
    program = f"{lanewise('root').stdout.strip()}/bin/hipblaslt-bench"
    flags = [*SMALL.split(), "--a_type", "f8_r", "--b_type", "e5m2", "--target", target]
    (row,) = rows(subprocess.run([program, *flags], capture_output=True, text=True, check=True).stdout)
    assert (row["a_type"], row["b_type"]) == (name, "bf8_r")


def test_tuning_tries_all_and_the_heuristic_then_follows_the_winner(engine, tmp_path):
    file, flags = tmp_path / "tuned", ("gemm", "--engine", engine, *SMALL.split(), "--print_kernel_info")
    output = lanewise(*flags, "-v", env={"HIPBLASLT_TUNING_FILE": str(file)}).stdout
    *tried, winner = rows(output)
    *names, winning_name = re.findall(r"--Solution name: +(.+)", output)
    assert len(set(names)) == len(tried) > 1
    assert float(winner["us"]) == min(float(row["us"]) for row in tried)
    entry = json.loads(file.read_text())
    assert entry["algorithm"] == winning_name
    file.write_text(json.dumps(entry | {"algorithm": names[-1]}))
    assert (
        f"name:  {names[-1]}\n" in lanewise(*flags, env={"HIPBLASLT_TUNING_OVERRIDE_FILE": str(file)}).stdout
    )


def test_algorithms_are_chosen_by_count_index_and_speed(gemm):
    def indices(flags):
        return re.findall(r"index: (\d+)", gemm(f"{SMALL} --print_kernel_info {flags}")[1].split("Winner")[0])

    every = indices("--algo_method all")
    assert sorted(indices("--requested_solution -1")) == sorted(every)
    assert len(indices("--requested_solution 2")) == 2
    assert indices(f"--algo_method index --solution_index {every[-1]}") == every[-1:]
    assert indices("--algo_method all -j 1 --skip_slow_solution_ratio 1e9") == every[:1]
    assert indices("--function_filter other") == []


@pytest.mark.parametrize("fault", [{"alpha": 1.01}, {"clamp_high": 0.4}, None])
def test_a_wrong_or_unwritten_result_is_unmistakable_and_never_wins(gemm, monkeypatch, fault):
    def faulty(problem, algorithm, right=choice.plan):
        return lambda call: fault and right(problem, algorithm)(call._replace(**fault))

    monkeypatch.setattr(choice, "plan", faulty)
    status, output, errors = gemm(f"{SMALL} -v --activation_type clamp --requested_solution 2")
    assert (status, [row["atol"] for row in rows(output)]) == (1, ["failed"] * 2)
    assert re.search(r"VERIFICATION FAILED for \S+: D\[batch 0, row", errors)
    assert "Winner" not in output


@pytest.mark.parametrize(
    "flags, words",
    [
        ("--tranA T", "no flag --tranA. Did you mean --transA"),
        ("--yaml x", "does not support --yaml"),
        ("--HMM", "does not support --HMM"),
        ("--alphai 1", "complex"),
        ("-r f32_c", "complex"),
        ("--alpha 1,5", "--alpha: '1,5' is not a number"),
        ("-m -3", "'-3' is not a whole number"),
        ("-m 1 2", "needs --grouped_gemm"),
        ("--grouped_gemm -m 1 2 -n 1 2 3", "--sizem has 2 values, and the group has 3"),
        ("--use_user_args", "needs --grouped_gemm"),
        ("--a_type f9_r", "--a_type: 'f9_r' is none of"),
        (
            "--activation_type sigmoid --bias_vector",
            "no epilogue for --activation_type sigmoid --bias_vector",
        ),
        ("--activation_type relu --activation_arg1 0.1", "need --activation_type clamp"),
        ("--gradient", "no epilogue"),
        ("--c_equal_d --ldc 200", "needs one layout"),
        ("--wgm 4", "--wgm"),
        ("-k 8192 --splitk 4 --workspace 0", "--splitk needs a --workspace"),
        ("--solution_index 71234", "indices for this problem are"),
        ("--api_method cpp --bias_vector --bias_stride 128", "no place for --bias_stride"),
        ("--device 63", "no device 63"),
        ("-m 2000000 -n 2000000", "GiB of host memory"),
        ("--replay /nowhere/log", "Cannot read /nowhere/log"),
        (f"--replay {os.devnull}", "no hipblaslt-bench line"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(gemm, flags, words):
    with pytest.raises(LanewiseError, match=words):
        gemm(flags)


def test_a_log_as_amds_library_and_people_write_it(gemm, tmp_path):
    amd = (
        "hipblaslt-bench --api_method c -m 33 -n 18 -k 64 --lda 64 --ldb 64 --ldc 33 --ldd 33  --stride_a 0 "
        "--stride_b 0 --stride_c 0 --stride_d 0  --alpha 1.000000 --beta 0.000000 --transA T --transB N "
        "--batch_count 1 --scaleA 1 --scaleB 1 --scaleC  --scaleD   --a_type f8_r --b_type f8_r "
        "--c_type bf16_r --d_type bf16_r --scale_type f32_r --bias_type non-supported type  --wgm 8 "
        "--compute_type c_f32_fast_f16_r --algo_method index --solution_index -71234 "
        "--activation_type none "
        "--any_stride --rotating 0 --cold_iters 0 --iters 0"
    )
    lines = [
        f"\ufeff[rank0]: \x1b[32m{amd}\x1b[0m",
        "",
        "step 1: loss 'é\" 0.3",
        "hipblaslt-bench -m 33 -n",
        f"      7 {amd}  ",
        "# hipblaslt-bench -m 1",
        "./HIPBLASLT-BENCH -M 33 -N 18 \\",
        '\t-K 64 --A_TYPE "BF16_R"  # typed',
    ]
    (tmp_path / "log").write_bytes("\r\n".join(lines).encode() + b"\r\n\xff")
    status, output, errors = gemm(f"--replay {tmp_path / 'log'} -v -n 7")
    assert [(row["a_type"], row["n"], row["scaleD"]) for row in rows(output)] == [
        ("f8_fnuz_r", "7", "1"),
        ("bf16_r", "7", "0"),
    ]
    assert "Line 1, and 1 more like it:" in output
    assert "Ran 2 of 3 distinct commands.\nThe heuristic chose for 1 " in output
    assert status == 2
    assert errors.startswith("Line 4 was not run: -n/--sizen: expected at least one argument")


def test_a_terminal_gets_a_progress_bar():
    line = f"hipblaslt-bench {SMALL}"
    finished = lanewise("gemm", "--replay", "-", input=line, env={"TTY_COMPATIBLE": "1", "TERM": "xterm"})
    assert "1/1" in finished.stderr
    assert len(rows(finished.stdout)) == 1


def test_other_commands_do_not_import_it():
    code = "import sys, lanewise.cli.commands; sys.exit(any('hipblaslt' in name for name in sys.modules))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
