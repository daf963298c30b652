"""Prints planned programs as one C file and, for tuned cores, one assembly file. It decides nothing."""

from collections.abc import Mapping
from typing import Any

from codegen.kernels.kernel import Routine
from codegen.passes.layout import storage
from codegen.program import Program
from codegen.render import render
from targets.cores import Isa


class Printer:
    def __init__(self, prefix: str, isa: Isa, source: str) -> None:
        self._shared = {"prefix": prefix, "PREFIX": prefix.upper(), "isa": isa, "source": source}
        self._prefix = prefix
        self._routines: dict[str, str] = {}
        self._assembly: list[str] = []
        self._programs: list[str] = []

    def render(self, template: str, /, **values: Any) -> str:
        return render(template, **self._shared | values)

    def add_routines(self, calls: Mapping[str, Routine]) -> dict[str, str]:
        """Returns the C name of each."""
        names = {role: f"{self._prefix}_{routine.name}" for role, routine in calls.items()}
        for role, routine in calls.items():
            if routine.name not in self._routines:
                values = {**routine.parameters, "name": names[role], "call": self.add_routines(routine.calls)}
                self._routines[routine.name] = self.render(routine.template, **values, assembly=routine.assembly)
                if routine.assembly:
                    self._assembly.append(self.render(routine.assembly, **values))
        return names

    def add_program(self, name: str, program: Program) -> None:
        """Defines the static function `<prefix>_<name>(inputs..., outputs..., arena)`."""
        function, layers = f"{self._prefix}_{name}", []
        for index, layer in enumerate(program.layers):
            node, kernel = layer.node, layer.kernel
            layer_name = f"{function}_{index}_{type(node.op).__name__.lower()}"
            body = self.render(
                kernel.template,
                **kernel.parameters,
                op=node.op,
                input=node.source.tensor,
                output=node.tensor,
                table={role: f"{layer_name}_{role}" for role in kernel.tables},
                call=self.add_routines(kernel.calls),
            )
            layers.append((layer_name, layer, body))
        self._programs.append(
            self.render("library/program.c.j2", name=function, program=program, layers=layers, storage=storage)
        )

    def files(self, interface: str, **values: Any) -> dict[str, str]:
        """`interface` names the pair of templates that wraps the programs in a public API."""
        parts = [*self._routines.values(), *self._programs, self.render(f"library/{interface}.c.j2", **values)]
        files = {
            f"{self._prefix}.h": self.render(f"library/{interface}.h.j2", **values),
            f"{self._prefix}.c": self.render("library/source.c.j2", parts=parts),
        }
        if self._assembly:
            files[f"{self._prefix}_kernels.S"] = self.render("library/kernels.S.j2", parts=self._assembly)
        return files
