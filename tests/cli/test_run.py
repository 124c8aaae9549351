import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.command import COMMAND, lanewise

from lanewise.compiler import compile_device, zig

ENDINGS = Path(__file__).parents[1] / "rocm/programs/endings.hip"
needs_compiler = pytest.mark.skipif(not zig.is_installed(), reason="needs ziglang")


@pytest.fixture(scope="module", params=["source", pytest.param("executable", marks=needs_compiler)])
def program(request, tmp_path_factory):
    """The same program, loaded into Python and with Python embedded."""
    if request.param == "source":
        return ENDINGS
    executable = tmp_path_factory.mktemp("native") / "endings"
    built = lanewise("hipcc", "--offload-arch=gfx942", ENDINGS, "-o", executable)
    assert built.returncode == 0, built.stderr
    return executable


def test_the_program_gets_its_arguments_and_gives_the_status(program):
    finished = lanewise("run", program, "arguments", "--target", "a b", "-h", "é")
    assert (finished.stdout, finished.returncode) == ("hello [--target] [a b] [-h] [é]", 7)


def test_a_source_runs_as_windows_saves_it(tmp_path):
    source = tmp_path / "Größe.HIP"
    source.write_bytes("\r\n// größe\r\nint main() { return 7; }\r\n".encode("utf-8-sig"))
    finished = lanewise("run", "--target", "GFX942", source)
    assert (finished.stderr, finished.returncode) == ("", 7)


def test_exit_runs_handlers_that_call_hip_and_flushes(program):
    finished = lanewise("run", program, "exit")
    assert (finished.stdout, finished.stderr, finished.returncode) == ("unfinished line freed 0.", "", 9)


def test_queued_work_completes_before_exit_and_is_profiled(program):
    finished = lanewise("run", "--profile", program, "queued")
    assert (finished.stdout, finished.returncode) == ("stored 1", 0)
    assert "global_store_dword" in finished.stderr


def test_an_ignored_fault_is_shown_and_fails_the_run(program):
    finished = lanewise("run", program, "ignored")
    assert (finished.stdout, finished.returncode) == (".", 1)
    assert "0x10" in finished.stderr and "store+0x" in finished.stderr


def test_a_fault_stays_until_the_device_is_reset():
    finished = lanewise("run", ENDINGS, "checked")
    assert finished.stdout == "hipErrorIllegalAddress hipErrorIllegalAddress hipSuccess"
    assert finished.returncode == 5
    assert finished.stderr.count("lanewise:") == 1


def test_an_unknown_instruction_fails_the_run():
    finished = lanewise("run", ENDINGS, "unimplemented")
    assert finished.returncode == 1
    assert "ff ff ff ff" in finished.stderr and "Traceback" not in finished.stderr


def test_a_timeout_stops_the_kernel():
    finished = lanewise("run", "--timeout", 0.2, ENDINGS, "spin")
    assert (finished.stdout, finished.returncode) == ("spinning\nhipErrorLaunchTimeOut\n", 1)


def interrupted(*command):
    """What a program prints after Ctrl-C, which comes once it says that its kernel is spinning."""
    with subprocess.Popen(
        [*COMMAND, "run", *command],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as running:
        try:
            assert running.stdout.readline() == b"spinning\n"
            time.sleep(1)  # Only a kernel that has run for a while says where it is.
            running.send_signal(signal.SIGINT)
            printed = running.communicate(timeout=30)
        finally:
            running.terminate()
    assert running.returncode in (-signal.SIGINT, 128 + signal.SIGINT)
    return printed


def test_ctrl_c_stops_a_kernel_and_the_program(program):
    output, errors = interrupted(program, "spin")
    assert output == b"" and errors.startswith(b"lanewise: Interrupted.\n  kernel spin, workgroup (0, 0, 0)")


def test_ctrl_c_reaches_a_python_program_that_waits_in_the_c_library():
    output, errors = interrupted(sys.executable, ENDINGS.with_name("spin_through_ctypes.py"))
    assert output == b"" and b"\nKeyboardInterrupt\n" in errors and b"kernel spin, workgroup" in errors


@needs_compiler
def test_a_per_thread_default_stream_does_not_wait_for_others(tmp_path):
    lanewise("hipcc", "-fgpu-default-stream=per-thread", ENDINGS, "-o", tmp_path / "own")
    assert lanewise("run", tmp_path / "own", "default stream").stdout == "1"


def test_build_options_reach_the_compiler():
    assert lanewise("run", '-DGREETING="hi"', "-O1", "-g", ENDINGS, "arguments").stdout == "hi"


@needs_compiler
def test_a_compile_error_shows_clangs_message(tmp_path):
    (tmp_path / "broken.hip").write_text("int main() { return missing; }\n")
    finished = lanewise("run", "broken.hip", cwd=tmp_path)
    assert finished.returncode == 2
    assert finished.stderr.startswith("broken.hip:1:21: error: use of undeclared identifier 'missing'")


@pytest.mark.parametrize(
    "arguments, reason",
    [
        (["run", "absent.hip"], "Cannot read absent.hip"),
        (["run", "no-such-command"], "Cannot run no-such-command"),
        (["run", "--target", "gfx90a", ENDINGS], "no target 'gfx90a'"),
        (["run", "--threads", "0", ENDINGS], "threads is 0"),
        (["run", "-O2", "true"], "is a command"),
        (["run", "--engine", "cuda", ENDINGS], "cuda engine"),
        (["disasm", ENDINGS], "neither an ELF code object nor an offload bundle"),
    ],
)
def test_a_usage_error_is_one_line(arguments, reason):
    finished = lanewise(*arguments, env={"CUDA_VISIBLE_DEVICES": ""})
    assert finished.returncode == 2
    assert reason in finished.stderr and finished.stderr.count("\n") == 1


def test_a_command_gets_the_root_and_the_settings():
    script = "echo $ROCM_PATH $(command -v hipcc) $LANEWISE_TARGET"
    root = lanewise("root").stdout.strip()
    finished = lanewise("run", "--target", "gfx1201", "sh", "-c", script)
    assert finished.stdout.split() == [root, f"{root}/bin/hipcc", "gfx1201"]


def test_disasm_lists_instructions(tmp_path):
    file = tmp_path / "kernel.hsaco"
    file.write_bytes(compile_device('extern "C" __global__ void one(int* x) { *x = 1; }', "gfx1201"))
    listing = lanewise("disasm", file).stdout
    assert "one:" in listing and "global_store_b32" in listing and "s_endpgm" in listing
