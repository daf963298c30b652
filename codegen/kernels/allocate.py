"""Gives registers to straight-line code whose operands can be loaded again, in any order.

When registers run out, the operand whose next use is furthest gives way. Loads that stand together share one cycle
of overhead, so each joins the last batch if its register was free by then.
"""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from codegen.kernels.schedule import Instruction

BRANCH = "exit"  # no load moves ahead of this kind: what it reads might not exist


@dataclass
class Placed:
    """Load these values into their registers, then run the instruction on those."""

    instruction: Instruction
    reads: list[str] = field(default_factory=list)
    writes: str | None = None
    loads: list[tuple[str, str]] = field(default_factory=list)


def allocate(
    program: Sequence[Instruction], registers: Sequence[str], resident: Mapping[str, str], thumb1: bool
) -> list[Placed] | None:
    """None where `registers` are too few. In Thumb-1 each result destroys the first operand, and no load gains."""
    uses: dict[str, deque[int]] = defaultdict(deque)
    for index, instruction in enumerate(program):
        for value in instruction.reads:
            uses[value].append(index)
    computed = {instruction.writes for instruction in program}
    placed = [Placed(instruction) for instruction in program]
    home: dict[str, str] = {}
    free = dict.fromkeys(registers, -1)  # with the last instruction that used each, oldest first
    last_read: dict[str, int] = {}
    batch = 0

    def make_room(needed: Sequence[str]) -> bool:
        if not free and (idle := [value for value in home if value not in computed and value not in needed]):
            register = home.pop(max(idle, key=lambda value: uses[value][0]))
            free[register] = last_read[register]
        return bool(free)

    for index, step in enumerate(placed):
        reads, result = step.instruction.reads, step.instruction.writes
        for value in reads:
            if value not in home and value not in resident:
                if not make_room(reads):
                    return None
                home[value] = next(iter(free))
                batch = batch if free.pop(home[value]) < batch and not thumb1 else index
                placed[batch].loads.append((value, home[value]))
            uses[value].popleft()
        step.reads = [resident.get(value) or home[value] for value in reads]
        last_read |= dict.fromkeys(step.reads, index)
        spent = [value for value in reads if value in home and not uses[value]]
        if result and thumb1 and reads:
            spent = [reads[0], *(value for value in spent if value != reads[0])]
        free |= {home.pop(value): index for value in reversed(spent)}
        if result:
            if not make_room(()):
                return None
            step.writes = home[result] = free.popitem()[0]  # the last that was freed leaves the others to loads
        if step.instruction.kind == BRANCH:
            free, batch = dict.fromkeys(free, index), index + 1
    return placed
