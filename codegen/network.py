"""A network alone as C, `model_run(input, output)`, and running that C."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np

from codegen.ir import Array, Graph
from codegen.memory import aligned
from codegen.passes import optimise
from codegen.printer import Printer
from codegen.program import Program, plan_program
from codegen.render import render, write_files
from targets.cores import Isa
from targets.machine import Machine

FUNCTION = "network"


@dataclass(frozen=True, eq=False)
class Network:
    program: Program
    prefix: str
    files: dict[str, str]  # the text of each by its name

    @property
    def offsets(self) -> list[int]:
        """Of the inputs and outputs in the probe's one buffer, and its size."""
        return list(accumulate((aligned(node.tensor.nbytes) for node in self.program.arguments), initial=0))

    def write_probe(self, folder: Path) -> list[Path]:
        return write_files(
            {"probe.c": render("library/network_probe.c.j2", prefix=self.prefix, offsets=self.offsets[:-1])}, folder
        )

    def place(self, machine: Machine, inputs: Sequence[Array]) -> int:
        """Returns the argument of `probe_run`."""
        buffers = machine.place(bytes(self.offsets[-1]))
        for node, offset, values in zip(self.program.graph.inputs, self.offsets, inputs, strict=False):
            machine.write(buffers + offset, np.asarray(values, node.tensor.dtype).tobytes())
        return buffers

    def run(self, machine: Machine, inputs: Sequence[Array]) -> list[Array]:
        with machine.temporaries():
            buffers = self.place(machine, inputs)
            machine.call("probe_run", buffers)
            places = zip(
                (node.tensor for node in self.program.graph.outputs), self.offsets[len(inputs) :], strict=False
            )
            return [
                np.frombuffer(machine.read(buffers + at, each.nbytes), each.dtype).reshape(each.shape)
                for each, at in places
            ]


def compile_network(graph: Graph, isa: Isa, prefix: str = "model", source: str = "a graph") -> Network:
    program = plan_program(optimise(graph), isa)
    printer = Printer(prefix, isa, source)
    printer.add_program(FUNCTION, program)
    return Network(program, prefix, printer.files("network", program=program))
