"""The cuda engine's own passes over IR. Their results run here on the CPU, against the IR that went in."""

import ctypes
import random

import llvmlite.binding as llvm
import numpy as np
import pytest

from lanewise.engines.cuda.passes import loads, nans, ranges
from lanewise.ir.llvm import host_machine, target_machine

OPERATIONS = [
    "add",
    "sub",
    "mul",
    "and",
    "or",
    "xor",
    "shl",
    "lshr",
    "ashr",
    "udiv",
    "urem",
    "select",
    "narrow",
]
RELATIONS = ["eq", "ne", "ult", "ugt", "ule", "uge", "slt", "sgt", "sle", "sge"]
CONSTANTS = [0, 1, 2, 3, 4, 15, 16, 80, 255, 4096, -1, -16, 2**31 - 1, -(2**31)]
QUIET_NAN, OTHER_NAN = 0x7FC0_0000, 0xFFC1_2345


def run(text, inputs):
    target_machine(host_machine())
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    with llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine) as compiled:
        compiled.finalize_object()
        function = ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_uint32)(compiled.get_function_address("f"))
        return [function(value) for value in inputs]


def random_loop(draw):
    """It returns a hash of every value that it computes in 20 turns."""
    names, lines, hashed = ["%small", "%even", "%a", "%b"], [], "%hash"
    for n in range(25):
        operation, x = draw.choice(OPERATIONS), draw.choice(names)
        y = draw.choice([draw.choice(names), draw.choice(CONSTANTS)])
        if operation == "select":
            arms = draw.sample([x, draw.choice([*names, 0])], 2)
            lines += [f"%c{n} = icmp {draw.choice(RELATIONS)} i32 {x}, {y}"]
            lines += [f"%v{n} = select i1 %c{n}, i32 {arms[0]}, i32 {arms[1]}"]
        elif operation == "narrow":
            lines += [
                f"%c{n} = trunc i32 {x} to i8",
                f"%v{n} = {draw.choice(['sext', 'zext'])} i8 %c{n} to i32",
            ]
        else:
            y = draw.randint(1, 31) if "sh" in operation or operation[0] == "u" else y
            lines += [f"%v{n} = {operation} i32 {x}, {y}"]
        lines += [f"%m{n} = mul i32 {hashed}, 16777619", f"%h{n} = xor i32 %m{n}, %v{n}"]
        names, hashed = [*names, f"%v{n}"], f"%h{n}"
    body = "\n  ".join(lines)
    return f"""define i32 @f(i32 %x) {{
start:
  %small = and i32 %x, 31
  %even = shl i32 %x, 4
  br label %loop
loop:
  %turn = phi i32 [ 0, %start ], [ %next, %loop ]
  %hash = phi i32 [ %x, %start ], [ {hashed}, %loop ]
  %a = phi i32 [ 0, %start ], [ {draw.choice(names[4:])}, %loop ]
  %b = phi i32 [ %small, %start ], [ {draw.choice(names[4:])}, %loop ]
  {body}
  %next = add i32 %turn, 1
  %again = icmp ult i32 %next, 20
  br i1 %again, label %loop, label %end
end:
  ret i32 {hashed}
}}
"""


def test_folding_ranges_changes_no_result():
    draw, folded_lines = random.Random(1), 0
    for _ in range(150):
        text = random_loop(draw)
        folded = ranges.fold(text)
        folded_lines += len(set(folded.splitlines()) - set(text.splitlines()))
        inputs = [*range(33), *(draw.getrandbits(32) for _ in range(30))]
        assert run(folded, inputs) == run(text, inputs), text
    assert folded_lines > 500


def test_an_address_in_one_of_three_buffers_is_known_to_be_inside_and_aligned():
    folded = ranges.fold("""define i32 @f(i32 %x) {
start:
  %lane = and i32 %x, 63
  %row = mul i32 %lane, 80
  br label %loop
loop:
  %stage = phi i32 [ 0, %start ], [ %next, %loop ]
  %base = shl i32 %stage, 13
  %address = add i32 %base, %row
  %inside = icmp ult i32 %address, 24576
  %tight = icmp ult i32 %address, 21424
  %low = and i32 %address, 15
  %after = add i32 %stage, 1
  %fits = icmp slt i32 %after, 3
  %next = select i1 %fits, i32 %after, i32 0
  br label %loop
}
""")
    assert "%inside = add i1 1, 0" in folded and "%low = add i32 0, 0" in folded
    assert "%tight = icmp" in folded


@pytest.mark.parametrize(
    "initial, settles_in_loop, after_no_turn", [("0", False, 0), ("%other", True, OTHER_NAN)]
)
def test_a_sum_is_settled_after_its_loop_unless_other_bits_flow_in(initial, settles_in_loop, after_no_turn):
    relaxed = nans.relax(f"""{nans.DECLARATIONS["settled.f32"]}
define i32 @f(i32 %turns) {{
start:
  %other = add i32 {np.uint32(OTHER_NAN).view(np.int32)}, 0
  %nan = bitcast i32 %other to float
  br label %test
test:
  %turn = phi i32 [ 0, %start ], [ %next, %loop ]
  %sum = phi i32 [ {initial}, %start ], [ %bits, %loop ]
  %again = icmp ult i32 %turn, %turns
  br i1 %again, label %loop, label %end
loop:
  %old = bitcast i32 %sum to float
  %raw = fadd float %old, %nan
  %new = call float @settled.f32(float %raw)
  %bits = bitcast float %new to i32
  %next = add i32 %turn, 1
  br label %test
end:
  ret i32 %sum
}}
""")
    assert run(relaxed, [0, 1, 5]) == [after_no_turn, QUIET_NAN, QUIET_NAN]
    assert ("fcmp uno" in relaxed.partition("\nend:")[0]) == settles_in_loop


@pytest.mark.parametrize(
    "between, moves",
    [
        ("store i32 %first, ptr addrspace(3) %lds, align 4", True),
        ("store i32 %first, ptr addrspace(1) %other, align 4", False),
        ("store volatile i32 %first, ptr addrspace(3) %lds, align 4", False),
        ("call void @llvm.nvvm.barrier.cta.sync.all(i32 0)", False),
        ("%step = add i32 %first, 4", False),
        ("%step = load i32, ptr addrspace(3) %lds, align 4", False),
    ],
)
def test_a_global_load_joins_the_one_before_only_past_what_cannot_affect_it(between, moves):
    first = "%first = load i32, ptr addrspace(1) %base, align 4"
    second = [
        "%next = getelementptr i8, ptr addrspace(1) %base, i32 %step",
        "%second = load i32, ptr addrspace(1) %next, align 4",
    ]

    def function(*lines):
        return "define void @f() {\n" + "".join(f"  {line}\n" for line in (*lines, "ret void")) + "}\n"

    text = function(first, between, *second)
    assert loads.gather(text) == (function(first, *second, between) if moves else text)


def test_an_mma_sees_the_bits_of_its_factors_but_not_of_its_sums():
    relaxed = nans.relax("""define void @f(i32 %a, i32 %c) {
  %factor = xor i32 %a, -2147483648
  %flipped = xor i32 %c, -2147483648
  %sum = bitcast i32 %flipped to float
  %d = tail call { float, float } @llvm.nvvm.mma.m16n8k8.row.col.bf16(i32 %factor, float %sum)
  ret void
}
""")
    assert "%factor = xor" in relaxed and "%minus.flipped = fneg" in relaxed
