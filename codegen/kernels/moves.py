"""Kernels that move values and multiply nothing."""

import math
from typing import Any

import numpy as np

from codegen import ir
from codegen.ir import Node, Tensor
from codegen.kernels.kernel import Context, Kernel, Routine, index_table
from targets.cores import Isa

SHORTEST_CALL = 12  # elements; a loop in place beats a call for fewer
Loop = tuple[int, tuple[int, ...]]


def copy_routine(dtype: np.dtype[Any], isa: Isa) -> Routine:
    return Routine(f"copy_{dtype}", "kernels/copy.c.j2", {"dtype": dtype, "isa": isa})


def fill_routine(dtype: np.dtype[Any], isa: Isa) -> Routine:
    return Routine(f"fill_{dtype}", "kernels/fill.c.j2", {"dtype": dtype, "isa": isa})


def merged_loops(output: Tensor, *strides: tuple[int, ...]) -> list[Loop]:
    """(length, each operand's stride), outermost first, that visit `output` in memory order with the fewest loops."""
    loops: list[Loop] = []
    for axis in output.order:
        length, steps = output.shape[axis], tuple(each[axis] for each in strides)
        if length > 1 and loops and loops[-1][1] == tuple(step * length for step in steps):
            loops[-1] = (loops[-1][0] * length, steps)
        elif length > 1:
            loops.append((length, steps))
    return loops or [(1, (1,) * len(strides))]


def _copier(tensor: Tensor, isa: Isa, *lengths: int) -> dict[str, Routine]:
    return {"move": copy_routine(tensor.dtype, isa)} if max(lengths) >= SHORTEST_CALL else {}


def _inner_size(tensor: Tensor, axis: int) -> int:
    """The elements that lie in memory between one index of `axis` and the next."""
    return math.prod(tensor.shape[each] for each in tensor.order[tensor.order.index(axis) + 1 :])


def lower_copy(node: Node, op: ir.Copy, context: Context) -> Kernel:
    loops = merged_loops(node.tensor, node.source.tensor.strides)
    run = loops.pop()[0] if loops[-1][1] == (1,) else 1
    return Kernel("kernels/relayout.c.j2", {"loops": loops, "run": run}, calls=_copier(node.tensor, context.isa, run))


def lower_concat(node: Node, op: ir.Concat, context: Context) -> Kernel:
    runs = [source.tensor.shape[op.axis] * _inner_size(node.tensor, op.axis) for source in node.inputs]
    return Kernel("kernels/concat.c.j2", {"runs": runs}, calls=_copier(node.tensor, context.isa, *runs))


def lower_gather(node: Node, op: ir.Gather, context: Context) -> Kernel:
    inner, indices = _inner_size(node.tensor, op.axis), op.indices
    padding = indices < 0
    continues = np.where(
        padding[1:], padding[:-1] & (op.fill[1:] == op.fill[:-1]), ~padding[:-1] & (np.diff(indices) == 1)
    )
    starts = np.flatnonzero(np.append(True, ~continues))
    runs = [
        (int(indices[start]) * inner, length * inner, op.fill[start])
        for start, length in zip(starts, np.diff(starts, append=len(indices)).tolist(), strict=True)
    ]
    if len(runs) <= 3:  # a slice or a pad
        calls = _copier(node.tensor, context.isa, 0, *(length for start, length, _ in runs if start >= 0))
        calls |= {"fill": fill_routine(node.tensor.dtype, context.isa)} if padding.any() else {}
        return Kernel("kernels/gather.c.j2", {"runs": runs, "inner": inner}, calls=calls)
    tables = {"indices": index_table(indices + 1)} | ({"fill": op.fill} if padding.any() else {})
    return Kernel(
        "kernels/gather.c.j2", {"runs": None, "inner": inner}, tables, _copier(node.tensor, context.isa, inner)
    )
