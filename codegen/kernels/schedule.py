"""Gives registers to the body of an inner loop, and places its loads where they cost the least.

Operands come from two streams, `x` and `w`, that are read strictly in order. Loads that stand together share one
cycle of overhead, so the search loads ahead as far as the free registers allow.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

STREAMS = ("x", "w")
REGISTERS = (*(f"r{number}" for number in range(2, 13)), "lr")  # r0 and r1 are the stream pointers


@dataclass(frozen=True)
class Instruction:
    """Values named x0, x1, ... and w0, w1, ... are loaded; others are written by an earlier instruction."""

    kind: str
    reads: tuple[str, ...]
    writes: str | None = None
    sum: int | None = None  # the accumulator that it adds to
    constant: int = 0
    cycles: int = 1


@dataclass(frozen=True)
class Step:
    """Load these operand registers from each stream, then run the instruction on these."""

    loads: dict[str, list[int]]
    instruction: Instruction
    reads: list[int]
    writes: int | None
    first_words: dict[str, int]  # the place in its stream of each stream's first load
    opens_sum: bool


@dataclass(frozen=True)
class Schedule:
    steps: tuple[Step, ...]
    cycles: int
    words: dict[str, int]  # read from each stream


def schedule(program: Sequence[Instruction], registers: int, streams_pipeline: bool) -> Schedule | None:
    """None where `registers` are too few. Without `streams_pipeline`, each stream pays its own overhead."""
    last_use = {value: index for index, instruction in enumerate(program) for value in instruction.reads}
    words = {stream: sum(value[0] == stream for value in last_use) for stream in STREAMS}

    def loaded(counts: Sequence[int]) -> list[str]:
        return [f"{stream}{index}" for stream, count in zip(STREAMS, counts, strict=True) for index in range(count)]

    # For each instruction: the loads that it needs, and the registers that it takes beside all that were loaded.
    needed, others = [], []
    for index, instruction in enumerate(program):
        needed.append([max((int(v[1:]) + 1 for v in instruction.reads if v[0] == s), default=0) for s in STREAMS])
        written = sum(bool(earlier.writes) for earlier in program[:index])
        extra = bool(instruction.writes) and all(last_use[value] > index for value in instruction.reads)
        others.append(written + extra - sum(last < index for last in last_use.values()))

    def fits(index: int, counts: Sequence[int]) -> bool:
        return (
            counts[0] >= needed[index][0] and counts[1] >= needed[index][1] and sum(counts) + others[index] <= registers
        )

    @cache
    def best(index: int, counts: tuple[int, ...]) -> tuple[float, tuple[tuple[int, ...], ...]]:
        if index == len(program):
            return 0, ()
        options: list[tuple[float, tuple[tuple[int, ...], ...]]] = [(math.inf, ())]
        ranges = [range(count, min(words[s], count + registers) + 1) for s, count in zip(STREAMS, counts, strict=True)]
        for after in [counts] if fits(index, counts) else product(*ranges):
            if fits(index, after):
                batches = sum(new > old for new, old in zip(after, counts, strict=True))
                cost, rest = best(index + 1, after)
                options.append((cost + (min(batches, 1) if streams_pipeline else batches), (after, *rest)))
        return min(options)

    overhead, progress = best(0, (0, 0))
    if overhead == math.inf:
        return None
    steps, home, seen = [], dict[str, int](), set[str]()
    for index, (instruction, counts) in enumerate(zip(program, progress, strict=True)):
        fresh = [value for value in loaded(counts) if value not in seen]
        seen.update(fresh)
        home |= zip(fresh, sorted(set(range(registers)) - set(home.values())), strict=False)
        loads = {stream: [home[value] for value in fresh if value[0] == stream] for stream in STREAMS}
        reads = [home[value] for value in instruction.reads]
        dead = [home.pop(value) for value in instruction.reads if last_use[value] == index]
        if instruction.writes:
            # A dying operand comes first: ARMv6-M can only multiply in place.
            home[instruction.writes] = dead[0] if dead else min(set(range(registers)) - set(home.values()))
        first_words = {stream: count - len(loads[stream]) for stream, count in zip(STREAMS, counts, strict=True)}
        opens_sum = all(earlier.sum != instruction.sum for earlier in program[:index])
        steps.append(Step(loads, instruction, reads, home.get(instruction.writes or ""), first_words, opens_sum))
    cycles = int(overhead) + sum(words.values()) + sum(instruction.cycles for instruction in program)
    return Schedule(tuple(steps), cycles, words)
