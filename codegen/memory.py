"""Places buffers in one arena so that no two that are live together overlap.

The largest buffer goes first, each at the lowest offset that is free for its whole life. That is a heuristic, so
several orders are tried and the smallest arena wins.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

ALIGNMENT = 4


@dataclass(frozen=True)
class Buffer:
    size: int
    first_use: int
    last_use: int

    def meets(self, other: Buffer) -> bool:
        return self.first_use <= other.last_use and other.first_use <= self.last_use


ORDERS: tuple[Callable[[Buffer], tuple[int, ...]], ...] = (
    lambda buffer: (-buffer.size,),
    lambda buffer: (-buffer.size * (1 + buffer.last_use - buffer.first_use),),
    lambda buffer: (buffer.first_use,),
)


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def arena_size(buffers: Sequence[Buffer], offsets: Sequence[int]) -> int:
    return max((offset + aligned(buffer.size) for buffer, offset in zip(buffers, offsets, strict=True)), default=0)


def plan_offsets(buffers: Sequence[Buffer]) -> list[int]:
    return min((_place(buffers, order) for order in ORDERS), key=lambda offsets: arena_size(buffers, offsets))


def free_gaps(held: Sequence[tuple[int, int]], limit: int) -> dict[int, int]:
    """The size of each gap by its offset, below `limit` and around these sorted (offset, size)."""
    starts, ends = [0, *(offset + size for offset, size in held)], [*(offset for offset, _ in held), limit]
    return {start: end - start for start, end in zip(starts, ends, strict=True)}


def _place(buffers: Sequence[Buffer], order: Callable[[Buffer], tuple[int, ...]]) -> list[int]:
    offsets: dict[int, int] = {}
    for index in sorted(range(len(buffers)), key=lambda index: order(buffers[index])):
        buffer, offset = buffers[index], 0
        for start, other in sorted((start, other) for other, start in offsets.items() if buffer.meets(buffers[other])):
            if offset + buffer.size <= start:
                break
            offset = max(offset, start + aligned(buffers[other].size))
        offsets[index] = offset
    return [offsets[index] for index in range(len(buffers))]
