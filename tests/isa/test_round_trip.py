"""Every opcode, with random fields, against LLVM's assembler."""

import random

import pytest
from support.machine_code import assemble_lines
from support.random_instructions import samples

from lanewise.errors import CodeObjectError
from lanewise.isa.decoding import decode, mnemonics, text
from lanewise.targets import GFX942, GFX950, GFX1100, GFX1201, GFX1250, TARGETS

WAVES = [(target, wave_size) for target in TARGETS for wave_size in target.wave_sizes]


def meaning(instruction):
    return instruction and (
        instruction.mnemonic,
        instruction.operands,
        instruction.modifiers,
        meaning(instruction.pair),
    )


@pytest.mark.parametrize("target, wave_size", WAVES, ids=str)
def test_the_assembler_turns_every_opcodes_text_back_into_its_bytes(target, wave_size):
    rows, encoded = zip(*samples(target, wave_size, random.Random(1)), strict=True)
    decoded = [decode(data, 0, target, wave_size) for data in encoded]
    lines = [text(instruction, target, wave_size) for instruction in decoded]
    results = assemble_lines(lines, target, wave_size)
    assert len(set(rows)) > 1300
    for data, instruction, line, result in zip(encoded, decoded, lines, results, strict=True):
        assert instruction.size == len(data) == len(result), line
        # The assembler sets some unused bits. None may be lost, and those added must mean nothing.
        assert int.from_bytes(data) & ~int.from_bytes(result) == 0, line
        assert meaning(decode(result, 0, target, wave_size)) == meaning(instruction), line


@pytest.mark.parametrize("target, wave_size", WAVES, ids=str)
def test_random_bytes_are_decoded_and_shown_or_else_refused(target, wave_size):
    draw = random.Random(2)
    decoded = 0
    for _ in range(5000):
        data = bytearray(
            a & b if draw.random() < 0.5 else a
            for a, b in zip(draw.randbytes(16), draw.randbytes(16), strict=True)
        )
        data[3] = draw.randrange(0x70, 0x100)
        try:
            instruction = decode(bytes(data), 0, target, wave_size)
        except CodeObjectError as error:
            assert data[:4].hex(" ") in str(error)
        else:
            assert instruction.mnemonic in text(instruction, target, wave_size)
            decoded += 1
    assert decoded > 1000


@pytest.mark.parametrize(
    "mnemonic, targets",
    [
        ("v_mfma_f32_16x16x16_f16", {GFX942, GFX950}),
        ("v_mfma_f32_16x16x8_xf32", {GFX942}),
        ("v_mfma_scale_f32_32x32x64_f8f6f4", {GFX950}),
        ("v_dual_mov_b32", {GFX1100, GFX1201, GFX1250}),
        ("image_sample", {GFX1100, GFX1201}),
        ("s_add_f32", {GFX1201, GFX1250}),
        ("v_wmma_scale16_f32_32x16x128_f4", {GFX1250}),
    ],
)
def test_a_mnemonic_belongs_to_the_targets_that_have_it(mnemonic, targets):
    assert {target for target in TARGETS if mnemonic in mnemonics(target)} == targets
