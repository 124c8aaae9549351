import struct
from dataclasses import replace

import pytest
from support.sample_object import sample_bytes

from lanewise.errors import LaunchError
from lanewise.isa.code_object import CodeObject
from lanewise.isa.launch import Launch
from lanewise.targets import GFX942, GFX1201

ARGUMENTS = bytes(range(1, 25))


def launch(name="scale_rows", target=GFX942, version=6, **changes):
    kernel = CodeObject.read(sample_bytes(target, version)).kernel(name)
    return Launch(kernel, 0, **{"grid": (5, 6, 7), "block": (13, 3, 2), "arguments": ARGUMENTS} | changes)


def test_sizes_follow_from_the_shape():
    found = launch(dynamic_lds_bytes=16)
    assert (found.threads_per_workgroup, found.waves_per_workgroup, found.workgroup_count) == (78, 2, 210)
    assert found.lds_bytes == 416


@pytest.mark.parametrize("version", [5, 6])
def test_hidden_arguments_lie_where_the_abi_puts_them(version):
    segment = launch(version=version, hidden={"hidden_global_offset_y": 99}).kernarg_segment()
    assert segment.startswith(ARGUMENTS)
    assert struct.unpack_from("<3I6H16x3QH", segment, 24) == (5, 6, 7, 13, 3, 2, 0, 0, 0, 0, 99, 0, 3)


def test_bytes_past_the_last_argument_do_not_reach_the_hidden_ones():
    assert launch(arguments=ARGUMENTS + b"\xff" * 200).kernarg_segment() == launch().kernarg_segment()


def test_the_widest_scalar_load_of_the_last_argument_stays_inside():
    found = launch(version=4)
    assert len(found.kernarg_segment()) >= found.kernel.kernarg_bytes + 60


def test_the_dispatch_packet_counts_the_grid_in_threads():
    packet = launch().dispatch_packet(0x1234_5678_9ABC)
    assert len(packet) == 64
    assert struct.unpack_from("<4H2x5I8xQ", packet, 2) == (3, 13, 3, 2, 65, 18, 14, 0, 400, 0x1234_5678_9ABC)


def test_only_an_unbounded_stack_gets_the_allowance():
    assert launch(stack_bytes=1000).scratch_bytes == 0
    found = launch("through_pointer", stack_bytes=1000)
    assert found.scratch_bytes == found.kernel.descriptor.scratch_bytes + 1000


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"grid": (0, 1, 1)}, r"grid is \(0, 1, 1\)"),
        ({"block": (-1, -1, 1)}, r"block is \(-1, -1, 1\)"),
        ({"block": (129, 1, 1)}, "129 threads.*at most 128"),
        ({"grid": (1 << 26, 1, 1), "block": (64, 1, 1)}, "4294967296 threads along x"),
        ({"grid": (1 << 22,) * 3}, "blocks in all"),
        ({"grid": (1, 65537, 1), "target": GFX1201}, "65536 along y"),
        ({"dynamic_lds_bytes": 65137}, "65537 bytes of LDS.*65536"),
        ({"dynamic_lds_bytes": -4}, "-4 bytes"),
        ({"name": "through_pointer", "stack_bytes": 1 << 30}, "scratch"),
        ({"arguments": bytes(16)}, "take 24 bytes, and 16"),
    ],
)
def test_an_impossible_launch_is_refused_with_its_values(changes, message):
    with pytest.raises(LaunchError, match=message):
        launch(**changes)


def test_a_required_block_is_enforced():
    allowed = launch()
    with pytest.raises(LaunchError, match=r"requires \(64, 1, 1\)"):
        replace(allowed, kernel=replace(allowed.kernel, required_block=(64, 1, 1)))


def test_a_grid_of_clusters_has_a_lower_limit():
    plain = launch(grid=(1 << 16, 1 << 13, 1))
    clustered = replace(plain.kernel, descriptor=replace(plain.kernel.descriptor, cluster=(2, 1, 1)))
    with pytest.raises(LaunchError, match="the limit is 268435456 blocks"):
        replace(plain, kernel=clustered)
