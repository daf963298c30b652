"""Prints planned programs as one C file and, for tuned cores, one assembly file. It decides nothing."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from codegen.kernels.kernel import Routine
from codegen.passes.layout import storage
from codegen.program import Program
from codegen.render import render
from targets.cores import Isa

NAME = "\0"  # stands for a routine's name until its text is known to be new


def layer_name(function: str, index: int, program: Program) -> str:
    return f"{function}_{index}_{type(program.layers[index].node.op).__name__.lower()}"


class Printer:
    def __init__(self, prefix: str, isa: Isa, source: str) -> None:
        self._shared = {"prefix": prefix, "PREFIX": prefix.upper(), "isa": isa, "source": source}
        self._prefix = prefix
        self._routines: dict[tuple[str, str], str] = {}  # their names, by their C and assembly
        self._stems: Counter[str] = Counter()
        self._programs: list[str] = []

    def render(self, template: str, /, **values: Any) -> str:
        return render(template, **self._shared | values)

    def add_routines(self, calls: Mapping[str, Routine]) -> dict[str, str]:
        """Returns the C name of each."""
        return {role: self._add_routine(routine) for role, routine in calls.items()}

    def _add_routine(self, routine: Routine) -> str:
        tables = {role: f"{NAME}_{role}" for role in routine.tables}
        values = {**routine.parameters, "name": NAME, "call": self.add_routines(routine.calls), "table": tables}
        text = self.render("library/tables.j2", owner=NAME, tables=routine.tables) if tables else ""
        text += self.render(routine.template, **values, assembly=routine.assembly)
        key = (text, self.render(routine.assembly, **values) if routine.assembly else "")
        if key not in self._routines:
            self._stems[routine.name] += 1
            count = self._stems[routine.name]
            self._routines[key] = f"{self._prefix}_{routine.name}" + (f"_{count}" if count > 1 else "")
        return self._routines[key]

    def add_program(self, name: str, program: Program) -> None:
        """Defines the static function `<prefix>_<name>(inputs..., outputs..., arena)`."""
        function, layers = f"{self._prefix}_{name}", []
        for index, layer in enumerate(program.layers):
            node, kernel, own_name = layer.node, layer.kernel, layer_name(function, index, program)
            body = self.render(
                kernel.template,
                **kernel.parameters,
                op=node.op,
                input=node.source.tensor,
                output=node.tensor,
                table={role: f"{own_name}_{role}" for role in kernel.tables},
                call=self.add_routines(kernel.calls),
            )
            layers.append((own_name, layer, body))
        self._programs.append(
            self.render("library/program.c.j2", name=function, program=program, layers=layers, storage=storage)
        )

    def files(self, interface: str, **values: Any) -> dict[str, str]:
        """`interface` names the pair of templates that wraps the programs in a public API."""
        routines = [text.replace(NAME, name) for (text, _), name in self._routines.items()]
        parts = [*routines, *self._programs, self.render(f"library/{interface}.c.j2", **values)]
        files = {
            f"{self._prefix}.h": self.render(f"library/{interface}.h.j2", **values),
            f"{self._prefix}.c": self.render("library/source.c.j2", parts=parts),
        }
        if assembly := [text.replace(NAME, name) for (_, text), name in self._routines.items() if text]:
            files[f"{self._prefix}_kernels.S"] = self.render("library/kernels.S.j2", parts=assembly)
        return files
