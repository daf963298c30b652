"""Upsamples and adds the sums of a convolution's taps, which were multiplied at the shorter length."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby

from codegen import ir
from codegen.ir import Node
from codegen.kernels.kernel import Routine


@dataclass(frozen=True)
class Output:
    terms: tuple[tuple[int, tuple[tuple[int, int], ...]], ...]  # (weight, ((tap, step from this input), ...))
    padded_taps: tuple[int, ...]


@dataclass(frozen=True)
class Run:
    """Consecutive inputs whose outputs are made alike. The longest run takes whatever the others leave."""

    length: int | None
    outputs: tuple[Output, ...]


def blend_routine(node: Node, op: ir.Conv, rows: ir.Sampling, sum_shift: int) -> Routine:
    short, long = node.source.tensor.shape[1], node.tensor.shape[1]
    factor, one = long // short, 2 ** (rows.exact_bits or 0)

    def output(position: int) -> Output:
        weights: Counter[tuple[int, int]] = Counter()
        sources = {tap: position + tap * op.dilations[0] - op.pads[0] for tap in range(op.weights.shape[1])}
        for tap, row in sources.items():
            if 0 <= row < long:
                upper = round(rows.fraction[row] * one)
                weights[tap, int(rows.low[row]) - position // factor] += one - upper
                weights[tap, int(rows.high[row]) - position // factor] += upper
        by_weight = groupby(sorted(+weights, key=weights.__getitem__), key=weights.__getitem__)
        padded = tuple(tap for tap, row in sources.items() if not 0 <= row < long)
        return Output(tuple((weight, tuple(sums)) for weight, sums in by_weight), padded)

    patterns = (tuple(output(index * factor + phase) for phase in range(factor)) for index in range(short))
    groups = [(len(list(same)), outputs) for outputs, same in groupby(patterns)]
    longest = max(range(len(groups)), key=lambda index: groups[index][0])
    runs = [Run(None if index == longest else length, outputs) for index, (length, outputs) in enumerate(groups)]
    parameters = {
        "runs": runs,
        "one": one,
        "taps": op.weights.shape[1],
        "shift": sum_shift,
        "integer": bool(op.requant),
    }
    return Routine(f"blend_by{factor}", "kernels/blend.c.j2", parameters)
