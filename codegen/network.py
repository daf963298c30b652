"""A network alone as C: `model_run(input, output)`."""

from codegen.ir import Graph
from codegen.passes import optimise
from codegen.printer import Printer
from codegen.program import plan_program
from targets.cores import Isa


def compile_network(graph: Graph, isa: Isa, prefix: str = "model", source: str = "a graph") -> dict[str, str]:
    """Returns the text of each file by its name."""
    program = plan_program(optimise(graph), isa)
    printer = Printer(prefix, isa, source)
    printer.add_program("network", program)
    return printer.files("network", program=program)
