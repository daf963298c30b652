"""Converts a model's nodes in order, and reports every one that cannot be converted, not just the first."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from codegen import ir
from codegen.ir import CompileError, Graph, Node

DATA_TYPES = (ir.FLOAT32, ir.INT8, ir.UINT8)


@dataclass(frozen=True)
class SourceNode:
    operator: str
    name: str
    inputs: Sequence[Hashable]
    outputs: Sequence[Hashable]
    convert: Callable[[list[Any]], Sequence[Any]] | None  # None for an unknown operator


def walk(nodes: Iterable[SourceNode], values: dict[Any, Any]) -> None:
    """Adds each node's outputs to `values`. Nodes behind a refused one are checked by operator alone."""
    refusals, lost = [], set[Hashable]()
    for node in nodes:
        try:
            if node.convert is None:
                raise CompileError("the operator is not supported")
            if lost.isdisjoint(node.inputs):
                values |= zip(node.outputs, node.convert([values[name] for name in node.inputs]), strict=True)
                continue
        except CompileError as error:
            refusals.append(f"{node.operator} {node.name!r}: {error}")
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
            refusals.append(f"{node.operator} {node.name!r}: its inputs or attributes do not fit together ({error})")
        lost.update(node.outputs)
    if refusals:
        raise CompileError("these nodes cannot be compiled:" + "".join(f"\n  {refusal}" for refusal in refusals))


def checked_graph(inputs: Sequence[Node], outputs: Sequence[Node]) -> Graph:
    if not inputs or not outputs:
        raise CompileError("the model has no input or no output.")
    for node in (*inputs, *outputs):
        if node.tensor.dtype not in DATA_TYPES:
            raise CompileError(
                f"{node.origin} is {node.tensor.dtype}, but inputs and outputs must be float32, int8 or uint8."
            )
    return Graph(tuple(inputs), tuple(outputs))
