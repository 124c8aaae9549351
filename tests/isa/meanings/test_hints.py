"""Waits, prefetches, cache control and other instructions that must change no register and no memory."""

import random
import re

import numpy as np
import pytest
from support.random_instructions import samples

from lanewise.targets import TARGETS

HINTS = re.compile(
    r"[sv]_nop|ds_nop|s_(delay_alu|clause|setprio|version|wakeup$|wait(?!_event)|sleep|monitor_sleep|ttrace)"
    r"|s_(...perflevel|atc_probe|[id]cache_|gl1_inv)|.*prefetch|(buffer|global)_(wb|inv|gl._inv)"
)


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_a_hint_changes_nothing(wave, target):
    encoded = dict(samples(target, target.wave_size, random.Random(0), HINTS))
    assert len(encoded) > 20
    lines = [f".byte {', '.join(map(str, data))}" for data in encoded.values()]
    given = {"v0": 5, "s0": 6, "vcc": 7, "m0": 8, "scc": 1, "exec": 9}
    snippet = "\n".join(["s_mov_b32 s0, s0", *lines, "v_mov_b32 v0, v0"])
    after = wave.run(snippet, target=target, memory=np.arange(64), **given)
    assert {name: np.unique(getattr(after, name)).item() for name in given} == given
    assert after.memory.tolist() == list(range(64))


def test_giving_up_vgprs_leaves_scalars_alone(wave):
    assert wave.run("s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)\ns_mov_b32 s1, s0", target="gfx1100", s0=3).s1 == 3
