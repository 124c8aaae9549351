"""The host's side of printf, on the records that clang writes."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.errors import TrapError
from lanewise.runtime import printf

SOURCE = r"""
__global__ void numbers(int i, long long wide, double real, int width) {
  printf("%d|%5u|%-6x|%hhd|%lld|%zu|%c|%%|", i, 7u, i, 300, wide, sizeof(long), 'A');
  printf("%f|%+.2e|%g|%*d|%.*f\n", (float)real, real, real, width, 5, width, real);
}
__global__ void strings(const char* given) { printf("[%s] [%8s] [%.2s] %d\n", "constant", given, given, 9); }
__global__ void one_string(const char* text) { printf("%d %*s %d %.1f\n", 1, 7, text, -3, 2.5); }
__global__ void two_strings(const char* a, const char* b) { printf("%s %s\n", a, b); }
__global__ void chosen_format(const char* format, const char* text) { printf(format, 3, text); }
__global__ void each_lane() { printf("%d\n", (int)(blockIdx.x * blockDim.x + threadIdx.x)); }
__global__ void then_trap() {
  printf("last words\n");
  __builtin_trap();
}
"""


@pytest.fixture
def device(engine):
    return lw.Device("gfx942", engine=engine)


def text_on(device, text):
    return device.array(np.frombuffer(text.encode() + b"\0", np.uint8))


def test_numbers_are_formatted_as_in_c(device, capsys):
    device.compile(SOURCE)["numbers"][1, 1](-3, -(2**40), 1234.5, 4)
    integers = f"-3|    7|{2**32 - 3:x}|{300 - 256}|{-(2**40)}|8|A|%|"
    assert capsys.readouterr().out == integers + "1234.500000|+1.23e+03|1234.5|   5|1234.5000\n"


@pytest.mark.parametrize("text", ["", "seven77", "eight888", "100%d é"])
def test_strings_of_any_length_keep_later_arguments_in_place(device, capsys, text):
    device.compile(SOURCE)["strings"][1, 1](text_on(device, text))
    assert capsys.readouterr().out.encode() == b"[constant] [%8s] [%.2s] 9\n" % (text.encode(), text.encode())


def test_a_null_string_keeps_later_arguments_in_place(device, capsys):
    kernels = device.compile(SOURCE)
    kernels["one_string"][1, 1](None)
    kernels["two_strings"][1, 1](None, None)
    assert capsys.readouterr().out == "1  (null) -3 2.5\n(null) (null)\n"


def test_a_null_string_that_could_be_either_is_reported(device, capsys):
    device.compile(SOURCE)["two_strings"][1, 1](None, text_on(device, "text"))
    assert capsys.readouterr() == (
        "",
        "lanewise: printf('%s %s\\n') had a null string or too few arguments.\n",
    )


def test_a_format_may_be_chosen_at_run_time(device, capsys):
    device.compile(SOURCE)["chosen_format"][1, 1](text_on(device, "%03d %s %d%n\n"), text_on(device, "text"))
    assert capsys.readouterr().out == "003 text %d%n\n"


def test_each_lane_prints_once_in_each_launch(device, capsys):
    each_lane = device.compile(SOURCE)["each_lane"]
    for blocks in 3, 1:
        each_lane[blocks, 100]()
        assert sorted(map(int, capsys.readouterr().out.split())) == list(range(100 * blocks))


def test_output_comes_before_a_trap_is_reported(engine, capsys):
    with pytest.raises(TrapError):
        lw.Device("gfx942", engine=engine).compile(SOURCE)["then_trap"][1, 1]()
    assert capsys.readouterr().out == "last words\n"


def test_a_full_buffer_is_reported(device, capsys, monkeypatch):
    monkeypatch.setattr(printf, "BUFFER_BYTES", 8192)
    device.compile(SOURCE)["each_lane"][1, 1000]()
    shown = capsys.readouterr()
    assert 0 < len(shown.out.split()) < 1000
    assert "filled its printf buffer" in shown.err
