"""Emit a kernel's matrix instructions, and keep track of the tiles that they leave in registers."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from lanewise import ir
from lanewise.engines.cuda import warp
from lanewise.engines.cuda.matrix import general, tensor_cores, widening
from lanewise.engines.cuda.matrix.fragments import rearrange, shuffle_count
from lanewise.engines.cuda.matrix.general import Frame
from lanewise.engines.cuda.matrix.row_loads import ROW_DWORDS, RowLoad
from lanewise.engines.cuda.matrix.tensor_cores import Move
from lanewise.engines.cuda.matrix.tiles import Tile, Tiling
from lanewise.engines.cuda.registers import Registers
from lanewise.formats.rows import E8M0
from lanewise.ir import Bool, Pointer, Variable, f32, i32, u32
from lanewise.isa.effects import Effects, Register, registers_of
from lanewise.isa.instruction import Instruction, Operand
from lanewise.matrix import MatrixOp
from lanewise.matrix.native import addend_value, result_code


class _Factor(NamedTuple):
    """A or B as mma takes it."""

    words: list[u32]
    lost: Bool
    """Whether a scale took some element of this thread's out of bf16's range."""
    sources: set[Register]


class MatrixUnit:
    def __init__(
        self,
        module: ir.Module,
        tiling: Tiling,
        registers: Registers,
        thread: u32,
        zero: u32,
        flush: Callable[[], None],
    ) -> None:
        self._module, self._tiling, self._registers = module, tiling, registers
        self._thread, self._flush, self._map = thread, flush, tiling.lane_map
        self._zero = zero
        self._tiles: set[Tile] = set()
        self._factors: dict[object, _Factor] = {}
        self._rows: dict[Instruction, list[RowLoad]] = {}
        self._routines: dict[MatrixOp, ir.Function] = {}
        self._frame = ir.stack(max(map(Frame.size_bytes, tiling.rules), default=0))

    def begin_block(self, start: int) -> None:
        self._tiles, self._factors = set(self._tiling.on_entry[start]), {}

    def leave_block(self, following: int) -> None:
        """Arrange the tiles as that block expects them. It may be one of several ways out."""
        wanted, tiles = self._tiling.on_entry[following], self._tiles
        self._restore(tiles - wanted)
        for tile in sorted(wanted - tiles):
            values = self._registers.get(tile.first, tile.dwords)
            self._registers.put(tile.first, rearrange(values, *tile.move, self._thread))
        self._tiles = tiles

    def prepare(self, instruction: Instruction, effects: Effects) -> None:
        """Put what the instruction touches back as the chip has it."""
        touched, clashes = effects.reads | effects.writes, {}
        if result := self._tiling.tile(instruction, "dst"):
            others = (each for role, each in instruction.operands.items() if role not in ("dst", "src2"))
            factors = set().union(*map(registers_of, others))
            # These two may stay as they are, unless the instruction reads part of one as something else.
            clashes = {result: effects.reads, self._tiling.tile(instruction, "src2"): factors}
        self._restore([tile for tile in self._tiles if tile.overlaps(clashes.get(tile, touched))])

    def conclude(self, effects: Effects) -> None:
        self._factors = {
            key: kept for key, kept in self._factors.items() if kept.sources.isdisjoint(effects.writes)
        }

    def note_rows(self, load: Instruction, places: Sequence[tuple[Pointer, Bool]]) -> None:
        """Call it after a load that feeds a matrix instruction, with each slot's address."""
        loaded, after = self._registers.get(load.operands["dst"].index, ROW_DWORDS), ir.Fragment().place()
        self._rows[load] = [
            RowLoad(*place, loaded[slot :: len(places)], after) for slot, place in enumerate(places)
        ]

    def multiply(self, instruction: Instruction, op: MatrixOp, operands: Mapping[str, Operand]) -> None:
        words = {
            name: self._registers.get(each.index, op.operands[name].registers)
            for name, each in operands.items()
        }
        first = operands["d"].index
        if op not in self._tiling.plans:
            self._registers.put(first, self._in_general(op, words))
            return
        move = self._tiling.plans[op].d
        a, b = (
            self._factor(op, name, operands, words, self._tiling.feeds.get((instruction, name), ()))
            for name in "ab"
        )
        if not self._tiling.keeps_tiles(op):
            self._registers.put(
                first,
                self._unless_lost(
                    op, a, b, lambda: self._converting(op, a, b, words), lambda: self._in_general(op, words)
                ),
            )
            return

        addend, result = self._tiling.tile_at(op, operands["c"].index), self._tiling.tile_at(op, first)
        sums = words["c"] if addend in self._tiles else rearrange(words["c"], *move, self._thread)
        if addend in self._tiles and 0 < abs(addend.first - result.first) < result.dwords:
            self._restore([addend])

        def in_general() -> list[u32]:
            c = rearrange(sums, move.mma, move.chip, self._thread)
            return rearrange(self._in_general(op, words | {"c": c, "d": c}), *move, self._thread)

        self._registers.put(
            first,
            self._unless_lost(
                op, a, b, lambda: tensor_cores.multiply(op, a.words, b.words, sums), in_general
            ),
        )
        self._tiles = self._tiles | {result}

    def _restore(self, tiles: Collection[Tile]) -> None:
        for tile in sorted(tiles):
            self._flush()
            values = self._registers.get(tile.first, tile.dwords)
            self._registers.put(tile.first, self._as_on_chip(values, tile.move, tile.holds_floats))
        self._tiles = self._tiles.difference(tiles)

    def _as_on_chip(self, sums: Sequence[u32], move: Move, are_floats: bool) -> list[u32]:
        moved = rearrange(sums, move.mma, move.chip, self._thread)
        return [value.view(f32).settled().view(u32) for value in moved] if are_floats else moved

    def _factor(
        self,
        op: MatrixOp,
        name: str,
        operands: Mapping[str, Operand],
        words: Mapping[str, list[u32]],
        loads: Sequence[Instruction],
    ) -> _Factor:
        """A block of A or B usually serves several instructions in a row, so it is prepared once."""
        layout, scale = op.operands[name], op.operands.get(f"{name}_scale")
        negate, move = getattr(op, f"negate_{name}"), getattr(self._tiling.plans[op], name)
        inputs = [operands[role] for role in (name, f"{name}_scale") if role in operands]
        key = tuple(each.index for each in inputs), layout, scale, negate, move
        if key in self._factors:
            return self._factors[key]
        slots, by_slot, lost = self._map.slots, [], Bool(False)
        source = self._tiling.plans[op].dealt[name] if loads else move.chip
        if shuffle_count(source, move.mma) >= shuffle_count(*move):
            source = move.chip
        for slot in slots:
            own = words[name][slot :: len(slots)]
            if source != move.chip:
                own = [
                    word for load in loads for word in self._rows[load][slot].deal(move.chip, self._thread)
                ]
            wide = widening.widen(layout.format, own, negate)
            if scale:
                lane = self._map.lane(self._thread, slot)
                wide, out_of_range = widening.apply_scales(
                    layout, wide, scale, words[f"{name}_scale"], self._map, slot, lane
                )
                lost |= out_of_range
            by_slot.append(wide)
        arranged = rearrange(_interleaved(by_slot), source, move.mma, self._thread)
        if name == "b" and len(slots) > 1:
            # mma wants both slots in adjacent registers. The assembler would repeat plain moves for each use.
            plain = {word.ref for word in words[name]}
            arranged = [word ^ self._zero if word.ref in plain else word for word in arranged]
        factor = _Factor(arranged, lost, set().union(*map(registers_of, inputs)))
        if all(each.index >= 0 for each in inputs):  # A temporary holds something else each time.
            self._factors[key] = factor
        return factor

    def _unless_lost(
        self,
        op: MatrixOp,
        a: _Factor,
        b: _Factor,
        usual: Callable[[], list[u32]],
        careful: Callable[[], list[u32]],
    ) -> list[u32]:
        if not any(scale and scale.format is E8M0 for scale in (op.a_scale, op.b_scale)):
            return usual()
        results = [Variable(u32(0)) for _ in range(op.d.registers * len(self._map.slots))]

        def keep(values: list[u32]) -> None:
            for result, value in zip(results, values, strict=True):
                result.value = value

        with ir.when(warp.anywhere(a.lost | b.lost)) as extreme:
            keep(careful())
        with extreme.otherwise():
            keep(usual())
        return [result.value for result in results]

    def _converting(self, op: MatrixOp, a: _Factor, b: _Factor, words: Mapping[str, list[u32]]) -> list[u32]:
        """On tensor cores, with C and D converted on the way."""
        move, slots = self._tiling.plans[op].d, len(self._map.slots)
        if op.d.format.is_integer:
            sums = tensor_cores.multiply(op, a.words, b.words, [u32(0)] * len(words["c"]))
            pairs = zip(words["c"], self._as_on_chip(sums, move, False), strict=True)
            return [c.view(i32).saturating_add(total.view(i32)).view(u32) for c, total in pairs]

        used = [
            slot
            for slot in range(op.d.slots)
            if all(slot >> bit.place & 1 == value for bit, value in op.d.fixed.items())
        ]
        addends = []
        for element in used:
            dword, shift = divmod(element * op.c.format.bits, 32)
            addends += [
                addend_value(op, word >> shift).view(u32)
                for word in words["c"][dword * slots : (dword + 1) * slots]
            ]
        sums = tensor_cores.multiply(op, a.words, b.words, rearrange(addends, *move, self._thread))
        d = list(words["d"])
        for number, total in enumerate(self._as_on_chip(sums, move, True)):
            dword, shift = divmod(used[number // slots] * op.d.format.bits, 32)
            place, field = dword * slots + number % slots, (1 << op.d.format.bits) - 1 << shift
            d[place] = d[place] & (field ^ 0xFFFF_FFFF) | result_code(op, total).view(u32) << shift
        return d

    def _in_general(self, op: MatrixOp, words: Mapping[str, list[u32]]) -> list[u32]:
        rule = self._tiling.rules[op]
        small = general.is_small(op, rule)
        start = ir.stack(Frame.size_bytes(op)) if small else self._frame
        frame = Frame(op, start)
        for name, values in words.items():
            if name != "d" or op.d.fixed:
                frame.fill(name, values)
        if small:
            general.multiply(op, rule, frame, self._map, self._thread)
        else:
            self._routine(op)(start, self._thread)
        return [value for dword in range(op.d.registers) for value in frame.words("d")(dword)]

    def _routine(self, op: MatrixOp) -> ir.Function:
        def multiply(start: Pointer, thread: u32) -> None:
            general.multiply(op, self._tiling.rules[op], Frame(op, start), self._map, thread)

        if op not in self._routines:
            name = f"{op.name}_{len(self._routines)}"
            self._routines[op] = self._module.define(
                multiply, name, prefix="internal", attributes="noinline convergent"
            )
        return self._routines[op]


def _interleaved(by_slot: Sequence[Sequence[u32]]) -> list[u32]:
    return [word for words in zip(*by_slot, strict=True) for word in words]
