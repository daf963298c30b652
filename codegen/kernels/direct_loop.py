"""The loop of a direct convolution: one filter along one line of outputs, from products to stored bytes.

Each word of the plane holds two neighbours, so that one multiply takes two taps. A trip makes a few outputs, and
leaves part way where a line ends. The filter's constants stay in registers, as far as that pays.
Small dense layers use it too.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product
from math import gcd, inf, lcm
from typing import Any

from codegen.kernels.allocate import BRANCH, Placed, allocate
from codegen.kernels.kernel import Routine
from codegen.kernels.pairs import Taps, taps_by_word
from codegen.kernels.schedule import REGISTERS, Instruction
from targets.cores import Isa

LOW_REGISTERS, HIGH_REGISTERS = REGISTERS[:6], REGISTERS[6:]
TRIPS = (1, 2, 3, 4, 5, 6)  # outputs in one
MOST_SUMS = {Isa.DSP: 6, Isa.V7M: 6, Isa.V6M: 4}  # at a time
FEW_PAIRS, BRANCH_CYCLES = 8, 4
CYCLE_BYTES = {Isa.DSP: 3.5, Isa.V7M: 3.1, Isa.V6M: 2.3}  # of code, measured
LARGEST_TRIP_BYTES, LONGEST_REACH = 900, 4095  # within a 1 KB flash cache; of a load


@dataclass(frozen=True, eq=False)
class Line:
    """Places are counted in elements of the plane."""

    offsets: Sequence[int]  # of each tap, from the first
    window: Sequence[int]  # where each patch starts, of those whose maximum is one output
    advance: int  # from one output to the next
    lengths: frozenset[int]  # the numbers of outputs that a line can have
    isa: Isa
    form: dict[str, Any]  # of the requantization
    trailing: Sequence[str] = ()  # constants that change from output to output, and follow each patch in the plane

    def constant(self, name: str, output: int) -> str:
        """The value that holds it."""
        if name not in self.trailing:
            return name
        return f"x{(output + 1) * self.advance // 2 - len(self.trailing) + self.trailing.index(name)}"

    def products(self, output: int) -> list[dict[int, Taps]]:
        """For each sum of the window."""
        return [taps_by_word([output * self.advance + start + each for each in self.offsets]) for start in self.window]

    @cached_property
    def pairs(self) -> list[Taps]:
        """The words of weights. The DSP extension takes a lone tap from either half of any that holds it."""
        wanted = list(dict.fromkeys(taps for n in (0, 1) for words in self.products(n) for taps in words.values()))
        if self.isa is not Isa.DSP:
            return wanted
        whole = [taps for taps in wanted if None not in taps]
        lone = [tap for tap in range(len(self.offsets)) if all(tap not in taps for taps in whole)]
        return whole + list(zip(lone[::2], [*lone[1::2], None], strict=False))

    @cached_property
    def period(self) -> int:
        """Words from one patch to the next that starts in the same half of a word."""
        return lcm(2, gcd(self.advance, *self.window[:2])) // 2

    @property
    def patch_bytes(self) -> int:
        """From the first input of an output to its last."""
        return 2 * (self.window[-1] + self.offsets[-1])

    @property
    def scale_constants(self) -> tuple[str, ...]:
        """ARMv7-M adds the bias last, as it doubles the sum."""
        if self.isa is Isa.V6M:
            return "multiplier_low", "multiplier_high", "shift"
        return ("multiplier", "shift", "offset") + ("bias",) * (self.isa is Isa.V7M)


@dataclass(frozen=True, eq=False)
class Loop:
    line: Line
    trip: int
    steps: list[Placed]
    resident: dict[str, str]  # constants in the registers that instructions read
    parked: dict[str, str]  # on ARMv6-M, those in registers that only a move can read

    @cached_property
    def loaded(self) -> Counter[str]:
        """How often a trip fetches each constant."""
        return Counter(value for step in self.steps for value, _ in step.loads if value[0] != "x")

    @property
    def stacked(self) -> list[str]:
        return [value for value in self.loaded if value not in self.parked]

    @property
    def constants(self) -> list[str]:
        """Of one filter, in the order that they are read."""
        names = (*self.stacked, *self.parked, *self.resident)
        return [name for name in names if name != "end" and name not in self.line.trailing]

    @cached_property
    def work(self) -> int:
        """The cycles of a trip if no load had to wait."""
        return sum(step.instruction.cycles + len(step.loads) for step in self.steps)

    @cached_property
    def cycles(self) -> float:
        """For one output."""
        if self.line.isa is Isa.V6M:
            waits = sum(value not in self.parked for step in self.steps for value, _ in step.loads)
            waits += self.trip * (self.line.patch_bytes // 128)  # to bring each row within a load's reach, and back
        else:
            waits = sum(bool(step.loads) for step in self.steps)
        return (self.work + waits + BRANCH_CYCLES) / self.trip

    @property
    def bytes(self) -> float:
        return self.work * CYCLE_BYTES[self.line.isa]


def loop_routine(loop: Loop, filters: int, line_bytes: int = 0) -> Routine:
    """`line_bytes` lead from one line of the plane to the next, where it has several."""
    parameters = {"body": loop, "form": loop.line.form, "filters": filters, "line_bytes": line_bytes}
    return Routine("direct", "kernels/direct_lines.c.j2", parameters, "kernels/direct_lines.S.j2")


def cheapest_loop(line: Line, byte_cycles: float) -> Loop | None:
    """A byte of code costs `byte_cycles` for each output. None where no loop is small enough."""
    best, lowest = None, inf
    for trip, together, sliding in _shapes(line):
        program = list(_program(line, trip, together, sliding))
        work = sum(each.cycles for each in program) + len({x for each in program for x in each.reads if x[0] == "x"})
        size = work * CYCLE_BYTES[line.isa]
        if size <= LARGEST_TRIP_BYTES and (work + BRANCH_CYCLES) / trip + byte_cycles * size < lowest:
            for loop in _loops(line, trip, program, together * len(line.window)):
                if loop.bytes <= LARGEST_TRIP_BYTES and (cost := loop.cycles + byte_cycles * loop.bytes) < lowest:
                    best, lowest = loop, cost
    return best


def _shapes(line: Line) -> Iterator[tuple[int, int, bool]]:
    for trip, together, sliding in product(TRIPS, TRIPS, (True, False)):
        reach = 2 * trip * line.advance + line.patch_bytes
        sums = together * len(line.window)
        legal = trip * line.advance % 2 == 0 and reach <= LONGEST_REACH and sums <= MOST_SUMS[line.isa]
        # Weights that are many take turns in the registers, and the few stay there.
        turns = sums > 1 and line.period > 1 and line.isa is not Isa.V6M
        if legal and trip % together == 0 and (turns if sliding else not turns or len(line.pairs) <= FEW_PAIRS):
            yield trip, together, sliding


def _loops(line: Line, trip: int, program: list[Instruction], sums: int) -> Iterator[Loop]:
    """With no constant in a register, and with about as many of the most fetched ones as there is room for."""
    thumb1 = line.isa is Isa.V6M
    registers = LOW_REGISTERS if thumb1 else REGISTERS
    parked = dict(zip(("end", "offset"), HIGH_REGISTERS, strict=False)) if thumb1 else {}

    def keeping(names: Sequence[str]) -> Loop | None:
        free = registers[: len(registers) - len(names)]
        resident = dict(zip(names, registers[len(free) :], strict=True))
        steps = allocate(program, free, resident | parked, thumb1)
        return Loop(line, trip, steps, resident, parked) if steps else None

    if not (plain := keeping(())):
        return
    if thumb1:
        for loop in filter(None, (plain, None if line.trailing else keeping(line.scale_constants))):
            names = [*parked, *(name for name, _ in loop.loaded.most_common())]
            yield replace(loop, parked=dict(zip(names, HIGH_REGISTERS, strict=False)))
    else:
        names = [name for name, _ in plain.loaded.most_common(len(registers) - sums - 1)]
        yield from filter(None, (plain, *(keeping(names[:count]) for count in range(1, len(names) + 1)[-4:])))


def _program(line: Line, trip: int, together: int, sliding: bool) -> Iterator[Instruction]:
    """The sums of `together` outputs grow side by side, word by word of the plane.

    With `sliding`, they take the same channels at every place before the next, so that a few weights serve them all.
    """
    exits = {(length - 1) % trip + 1 for length in line.lengths}
    for start, stop in pairwise(sorted({0, *exits, trip})):
        for first in range(start, stop, together):
            outputs = range(first, min(first + together, stop))
            terms = [
                (word, taps, (output, member))
                for output in outputs
                for member, words in enumerate(line.products(output))
                for word, taps in words.items()
            ]
            sums: dict[tuple[int, int], str] = {}
            for word, taps, key in sorted(terms, key=lambda term: (sliding and term[0] % line.period, term[0])):
                total = f"sum{key}{word}"
                opening = None if line.isa is Isa.V7M else line.constant("bias", key[0])  # see `scale_constants`
                yield from _accumulate(line, f"x{word}", taps, sums.get(key, opening), total)
                sums[key] = total
            for output in outputs:
                yield from _finish(line, output, [sums[output, member] for member in range(len(line.window))])
        if stop in exits:
            yield Instruction(BRANCH, ("end",), cycles=2)


def _pair(line: Line, taps: Taps) -> int:
    if taps in line.pairs:
        return line.pairs.index(taps)
    return next(index for index, pair in enumerate(line.pairs) if (taps[1] if taps[0] is None else taps[0]) in pair)


def _accumulate(line: Line, word: str, taps: Taps, before: str | None, total: str) -> Iterator[Instruction]:
    index = _pair(line, taps)
    weights, start = f"w{index}", (before,) if before else ()
    if line.isa is Isa.DSP:
        half = int(taps[0] is None)
        kind = "smla" + ("bt"[half] + "bt"[line.pairs[index].index(taps[half])] if None in taps else "d")
        yield Instruction(kind, (*start, word, weights), total)
        return
    # Without the second tap there is no bottom half, and so no borrow.
    floor = taps[1] is None and line.isa is Isa.V7M
    yield Instruction("mul", (weights, word), f"product_{total}")
    yield Instruction("add_floor" if floor else "add_top", (*start, f"product_{total}"), total, cycles=2 - floor)


def _finish(line: Line, output: int, sums: list[str]) -> Iterator[Instruction]:
    largest = sums[0]
    for other in sums[1:]:
        yield Instruction("max", (largest, other), largest := f"max_{other}", cycles=3)
    form = line.form
    count, cycles = {
        Isa.DSP: (int(form["signed"]), 4 + form["signed"]),
        Isa.V7M: (1, 9 + form["twice"] + form["signed"]),
        Isa.V6M: (1, 14) if form["narrow"] else (2, 22),
    }[line.isa]
    if line.trailing and line.isa is Isa.V6M:
        yield Instruction("park", (line.constant("offset", output),))
    spares = [f"spare{index}_{largest}" for index in range(count)]
    yield from (Instruction("spare", (), spare, cycles=0) for spare in spares)
    constants = (line.constant(name, output) for name in line.scale_constants)
    yield Instruction("store", (largest, *constants, *spares), cycles=cycles)
