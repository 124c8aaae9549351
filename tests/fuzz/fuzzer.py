"""`fuzzer.py SUBJECT FIRST LAST` tries one mutated input for each seed, and counts how they ended."""

import collections
import faulthandler
import functools
import io
import json
import random
import resource
import signal
import struct
import sys
import tempfile
import traceback
import zlib
from hashlib import md5
from pathlib import Path

import msgpack
import numpy as np
from elftools.elf.elffile import ELFFile

import lanewise as lw
from lanewise.compiler import compile_device
from lanewise.errors import CodeObjectError, LanewiseError
from lanewise.isa.bundle import write_bundle
from lanewise.isa.code_object import CodeObject
from lanewise.isa.decoding import decode, disassemble, text
from lanewise.isa.decoding.tables import table
from lanewise.targets import GFX942, GFX1250, TARGETS

MOST_CPU_SECONDS = 5
MOST_GROWTH_KIB = 256 << 10
KERNELS = ("calls", "sums", "sorts", "room")
EDGES = [0, 1, 2, 63, 64, 127, 128, 255, 256, 1024, 2**15, 2**16 - 1, 2**24, 2**31 - 1, 2**31, 2**32 - 1]
EDGES += [2**32, 2**63 - 1, 2**63, 2**64 - 1]
ODD_VALUES = [*EDGES, -1, -(2**63), 1.5, 1e308, float("nan"), True, None, "", "x", "é\0", [], {}, [[1]]]


class Hang(BaseException):
    """No `except Exception` may hide it."""


@functools.cache
def seed_object(target):
    return compile_device(Path(__file__).with_name("seeds.hip").read_text(), target, ["-O2", "-g"])


@functools.cache
def parts(target):
    """The bytes of each section and table, by name."""
    file = ELFFile(io.BytesIO(seed_object(target)))
    found = {each.name: (each["sh_offset"], each["sh_size"]) for each in file.iter_sections()}
    found |= {"header": (0, 64), "segments": (file["e_phoff"], 56 * file["e_phnum"])}
    found["sections"] = (file["e_shoff"], 64 * file["e_shnum"])
    return {name: range(at, at + size) for name, (at, size) in found.items() if size and "bss" not in name}


def spoil(draw, data, places):
    data = bytearray(data)
    for _ in range(draw.choice([1, 1, 2, 8])):
        at, width = draw.choice(places), draw.choice([1, 2, 4, 8])
        if draw.random() < 0.5:
            data[at] ^= 1 << draw.randrange(8)
        else:
            at -= at % width
            data[at : at + width] = draw.choice(EDGES).to_bytes(8, "little")[:width]
    return bytes(data)


def spoil_tree(draw, tree):
    """Replace, delete or wrap one value somewhere in JSON or MessagePack."""
    while True:
        place = draw.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
        if not (isinstance(tree[place], dict | list) and tree[place] and draw.random() < 0.85):
            break
        tree = tree[place]
    if draw.random() < 0.15:
        del tree[place]
    else:
        tree[place] = json.loads(json.dumps(draw.choice([*ODD_VALUES, [tree[place]], [tree[place]] * 3])))


def spoil_metadata(draw, target):
    data, note = seed_object(target), parts(target)[".note"]
    start, (size,) = note.start + 20, struct.unpack_from("<I", data, note.start + 4)
    tree = msgpack.unpackb(data[start : start + size])
    for row in tree["amdhsa.kernels"]:
        del row[".sgpr_spill_count"], row[".vgpr_spill_count"]  # To make room.
    extra = {".reqd_workgroup_size": [128, 1, 1], ".cluster_dims": [2, 1, 1]}
    draw.choice(tree["amdhsa.kernels"]).update(extra)
    tree["amdhsa.printf"] = ["0:0:1f,%d"]
    spoil_tree(draw, tree)
    packed = msgpack.packb(tree)[:size]
    spoiled = data[:start] + packed.ljust(size, b"\0") + data[start + size :]
    return spoiled[: note.start + 4] + struct.pack("<I", len(packed)) + spoiled[note.start + 8 :]


def random_instruction(draw, target, wave_size):
    """A real opcode with any fields, the edges of their ranges among them."""
    row = draw.choice(rows(target, wave_size))
    layout, sparse = row.form.layout, draw.random() < 0.8
    operands = {slot.field for slot in row.form.slots}
    fields = {
        name: draw.choice([0, 2, 4, 256, 258, -1, -2, -4, draw.getrandbits(32)]) & mask
        for name, (_, mask) in layout.fields.items()
        if name in operands or not sparse or draw.random() < 0.15
    }
    bits = layout.pack(fields | ({"op": row.number} if "op" in layout.fields else {}))
    return (bits.to_bytes(4 * layout.dwords, "little") + draw.randbytes(12))[:16]


@functools.cache
def rows(target, wave_size):
    return list(table(target, wave_size))


@functools.cache
def device(target, check=False):
    return lw.Device(target, engine="cpu", threads=1, timeout=0.05, check=check, exact=False)


def launch(draw, module, name, target):
    arrays = [device(target).array(np.arange(1024, dtype=np.int32)) for _ in range(2)]
    module[name][2, draw.choice([128, 128, 7])](*arrays)


def reader(draw):
    target = draw.choice([GFX942, GFX1250])
    data, kind = seed_object(target), draw.random()
    if kind < 0.3:
        data = spoil_metadata(draw, target)
    elif kind < 0.85:
        names = [name for name in parts(target) if not name.startswith((".debug", ".text", ".comment"))]
        data = spoil(draw, data, parts(target)[draw.choice([*names, "segments", "sections"])])
    else:
        data = spoil(draw, write_bundle({target: data}), range(160))
        if kind > 0.95:
            stream, digest = zlib.compress(data, 1), md5(data).digest()[:8]
            header = struct.pack("<4sHHQQ", b"CCOB", 3, 0, 32 + len(stream), len(data))
            data = spoil(draw, header + digest + stream, range(40))
    if draw.random() < 0.05:
        data = data[: draw.randrange(len(data))]
    module = device(target).load(data)
    if draw.random() < 0.1:
        list(disassemble(CodeObject.read(data)))
    launch(draw, module, draw.choice(module.kernel_names or KERNELS), target)


def debug_information(draw):
    names = [name for name in parts(GFX942) if name.startswith(".debug") and "loc" not in name]
    places = parts(GFX942)[draw.choice([*names, ".debug_line", ".debug_info", "sections"])]
    data = spoil(draw, seed_object(GFX942), draw.choice([places, places[:100]]))
    code_object = CodeObject.read(data)
    for symbol in code_object.functions.values():
        code_object.lines.own_line(symbol.address + 4 * draw.randrange(symbol.size // 4 % 1000 + 1))
    launch(draw, device(GFX942).load(data), "room", GFX942)


def decoder(draw):
    target = draw.choice(TARGETS)
    wave_size = draw.choice(target.wave_sizes)
    data = random_instruction(draw, target, wave_size)
    data = draw.choice([data, spoil(draw, data, range(16)), data[: draw.randrange(16)], draw.randbytes(16)])
    instruction = decode(data, 0, target, wave_size)
    assert 0 < instruction.size <= len(data)
    assert text(instruction, target, wave_size)


def kernels(draw):
    target, name, kind = draw.choice(TARGETS), draw.choice(KERNELS), draw.random()
    data = seed_object(target)
    if kind < 0.5:
        name, new = "room", b""
        room = data.index(struct.pack("<I", 0xBF800003) * 12)
        for _ in range(draw.choice([1, 1, 3])):
            candidate = random_instruction(draw, target, target.wave_size)
            try:
                new += candidate[: decode(candidate, 0, target, target.wave_size).size]
            except CodeObjectError:
                continue
        data = data[:room] + new + data[room + len(new) :]
    else:
        code_object = CodeObject.read(data)
        address, size = code_object.functions[name] if kind < 0.9 else code_object.variable(f"{name}.kd")
        start = data.index(code_object.code[address : address + size])
        data = spoil(draw, data, range(start, start + size))
    checked = device(target, check=draw.random() < 0.2)
    checked.findings.clear()
    launch(draw, checked.load(data), name, target)


def sweeps(draw):
    from lanewise.dispatcher import expand_sweep

    sizes = {"tile_m": 64, "tile_n": 64, "tile_k": 32, "warp_m": 2, "warp_n": 2, "warp_k": 1}
    sizes |= {"warp_tile_m": 16, "warp_tile_n": 16, "warp_tile_k": 16}
    tree = {
        "tile_config": {key: {"values": [size]} for key, size in sizes.items()}
        | {"tile_m": {"min": 64, "max": 128, "step": 64, "exclude": [96]}},
        "trait_config": {"pipeline": {"values": ["compv3", "mem"]}, "pad_m": {"values": [True, False]}},
        "problem": {"layout_a": {"values": ["r"]}, "datatype_a": {"values": ["fp16"]}},
        "streamk_config": {"reduction_strategy": {"values": ["atomic"]}},
        "k_block_per_cu": 1,
    }
    for _ in range(draw.choice([0, 1, 1, 2])):
        spoil_tree(draw, tree)
    data = json.dumps(tree).encode(draw.choice(["utf-8", "utf-8-sig", "utf-16"]))
    if draw.random() < 0.2:
        data = draw.choice(
            [spoil(draw, data, range(len(data))), b"[" * 100_000, data.replace(b"2", b"9" * 5000)]
        )
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        expand_sweep(file.name, "gfx942")


def _hang(*_):
    raise Hang(f"It took more than {MOST_CPU_SECONDS} s.")


def main(subject, first, last):
    faulthandler.enable()
    signal.signal(signal.SIGPROF, _hang)
    outcomes, faults = collections.Counter(), set()
    for seed in range(first, last):
        print(f"seed {seed}", flush=True)
        faulthandler.dump_traceback_later(60 * MOST_CPU_SECONDS, exit=True)  # Native code ignores the signal.
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        signal.setitimer(signal.ITIMER_PROF, MOST_CPU_SECONDS)
        try:
            try:
                subject(random.Random(seed))
                outcomes["result"] += 1
            except LanewiseError as error:
                outcomes[type(error).__name__] += 1
            grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak
            assert grown < MOST_GROWTH_KIB, f"Memory grew by {grown} KiB."
        except (Exception, Hang) as error:
            place = (type(error), *traceback.extract_tb(error.__traceback__)[-1][:2])
            if place not in faults:
                print(f"seed {seed}: {traceback.format_exc(-6, chain=False)}", file=sys.stderr)
            faults.add(place)
            outcomes["fault"] += 1
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(json.dumps(outcomes))
    return bool(faults)


if __name__ == "__main__":
    subjects = {each.__name__: each for each in (reader, debug_information, decoder, kernels, sweeps)}
    sys.exit(main(subjects[sys.argv[1]], int(sys.argv[2]), int(sys.argv[3])))
