"""Atomics on global memory and LDS, under each generation's names."""

from functools import partial

from lanewise.ir import Int, u32
from lanewise.isa.forms import meaning
from lanewise.isa.forms.kinds import join, split
from lanewise.isa.forms.registry import allow_only
from lanewise.isa.instruction import Instruction, Operand
from lanewise.isa.meanings.memory import updates
from lanewise.isa.meanings.memory.addressing import lds_address_in_m0
from lanewise.isa.meanings.memory.transfers import Delivery, LdsPair, addressing, pair_names
from lanewise.isa.meanings.memory.updates import FLOAT, INTEGER, Operation
from lanewise.isa.wave import Access, Lanes, Space, Wave


def _read(lanes: Lanes, register: Operand) -> list[u32]:
    return [lanes.read(register, dword) for dword in range(register.dwords)]


def _data(lanes: Lanes, instruction: Instruction) -> list[Int]:
    """A comparison's data comes in the order new value, expected value."""
    operands = instruction.operands
    dwords = _read(lanes, operands["data"])
    if "data1" in operands:
        both = [join(dwords), join(_read(lanes, operands["data1"]))]
        return both[::-1] if "_cmpst_" in instruction.mnemonic else both
    if "cmpswap" in instruction.mnemonic:
        return [join(dwords[: len(dwords) // 2]), join(dwords[len(dwords) // 2 :])]
    return [join(dwords)]


def _declare(operation: Operation, *mnemonics: str) -> None:
    @meaning(*mnemonics)
    def atomic(wave: Wave, instruction: Instruction) -> None:
        memory, deliver = addressing(wave, instruction), Delivery(wave, instruction)
        for lanes in wave.lanes():
            old = memory.atomic(lanes, partial(operation, instruction.mode), _data(lanes, instruction))
            if "dst" in instruction.operands:
                deliver(lanes, split(old))


def _in_memory(*names: str) -> list[str]:
    return [f"{family}_atomic_{name}" for family in ("global", "flat", "buffer") for name in names]


def _in_lds(*names: str) -> list[str]:
    """`add_u32` gives ds_add_u32 and ds_add_rtn_u32."""
    parts = [name.rpartition("_") for name in names]
    return [f"ds_{stem}{returning}_{type}" for stem, _, type in parts for returning in ("", "_rtn")]


def _both_sizes(*stems: str) -> list[str]:
    return [f"{stem}{bits}" for stem in stems for bits in (32, 64)]


# gfx9 names an operation on memory as INTEGER does. LDS, and RDNA throughout, add a type.
_TYPED_NAMES = {
    "swap": "swap_b", "cmpswap": "cmpswap_b", "add": "add_u", "sub": "sub_u", "smin": "min_i",
    "smax": "max_i", "umin": "min_u", "umax": "max_u", "and": "and_b", "or": "or_b", "xor": "xor_b",
    "inc": "inc_u", "dec": "dec_u",
}  # fmt: skip
_LDS_STEMS = {"swap": ("wrxchg", "storexchg"), "cmpswap": ("cmpst", "cmpstore")}


def _everywhere(*names: str) -> list[str]:
    parts = [name.partition("_") for name in names]
    in_lds = [f"{other}_{rest}" for stem, _, rest in parts for other in _LDS_STEMS.get(stem, [stem])]
    return _in_memory(*names) + _in_lds(*in_lds)


for _name, _operation in INTEGER.items():
    _declare(_operation, *_in_memory(_name, f"{_name}_x2"), *_everywhere(*_both_sizes(_TYPED_NAMES[_name])))
for _name, _operation in FLOAT.items():
    _declare(_operation, *_everywhere(_name))
_declare(updates.CLAMPED_SUBTRACT, *_in_memory("csub_u32"), *_everywhere("sub_clamp_u32"))
_declare(updates.CONDITIONAL_SUBTRACT, *_everywhere("cond_sub_u32"))
_declare(updates.REVERSED_SUBTRACT, *_in_lds(*_both_sizes("rsub_u")))
_declare(updates.MASKED_OR, *_in_lds(*_both_sizes("mskor_b")))
_declare(updates.WRAP, "ds_wrap_rtn_b32")
_declare(updates.EXCHANGE_MARKED_DWORDS, "ds_condxchg32_rtn_b64")


@meaning(*pair_names("storexchg", "wrxchg", "_rtn"))
def exchange_pair(wave: Wave, instruction: Instruction) -> None:
    places, deliver = LdsPair(wave, instruction), Delivery(wave, instruction)
    swap = INTEGER["swap"](instruction.mode, Space.LDS)
    for lanes in wave.lanes():
        pairs = zip(places(lanes), _data(lanes, instruction), strict=True)
        deliver(lanes, [dword for access, data in pairs for dword in split(lanes.atomic(access, swap, data))])


@meaning("ds_append", "ds_consume")
def count_active_lanes(wave: Wave, instruction: Instruction) -> None:
    """A counter in LDS moves by the number of active lanes, and they all get its old value."""
    allow_only(instruction, ())
    address = lds_address_in_m0(wave) + wave.read(instruction.operands["offset"])
    count, old = wave.read_wide(wave.exec).count_ones().to(u32), wave.temporary()
    update = INTEGER["add" if instruction.mnemonic == "ds_append" else "sub"](instruction.mode, Space.LDS)
    for lanes in wave.lanes(everyone=True):
        access = Access(Space.LDS, address, 4, valid=(lanes.id == 0) & (count != 0))
        lanes.write(old, lanes.atomic(access, update, count).to(u32))
    value = wave.read_lane(old, u32(0))
    for lanes in wave.lanes():
        lanes.write(instruction.operands["dst"], value)
