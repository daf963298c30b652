"""Builds sources for a core, and loads them where they can run: on its emulator, or else on this computer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from targets.cores import Core, ToolchainName
from targets.emulator import Emulator
from targets.host import Host
from targets.toolchain import build_shared_library, cross_compiler

Machine = Emulator | Host


@dataclass(frozen=True)
class Builder:
    core: Core
    toolchain: ToolchainName = "auto"
    optimisation: str = "-O2"

    @property
    def title(self) -> str | None:
        return cross_compiler(self.core, self.toolchain, self.optimisation).title if self.core.is_arm else None

    @property
    def place(self) -> str:
        return "emulator" if self.core.is_arm else "host"

    def load(self, files: Iterable[Path], entries: Sequence[str], folder: Path, flags: Sequence[str] = ()) -> Machine:
        """`folder` takes what is built, and must be a new one each time."""
        if self.core.is_arm:
            return self.emulate(files, entries, folder, flags)
        sources, includes = _sort(files, folder)
        return Host(build_shared_library(sources, folder, [*includes, *flags]))

    def emulate(
        self, files: Iterable[Path], entries: Sequence[str], folder: Path, flags: Sequence[str] = ()
    ) -> Emulator:
        sources, includes = _sort(files, folder)
        compiler = cross_compiler(self.core, self.toolchain, self.optimisation)
        objects = [compiler.compile(source, folder, [*includes, *flags]) for source in sources]
        return Emulator(compiler.link(objects, entries, folder / "program.elf"), self.core)


def _sort(files: Iterable[Path], folder: Path) -> tuple[list[Path], list[str]]:
    folder.mkdir(parents=True, exist_ok=True)
    files = list(files)
    includes = dict.fromkeys(f"-I{path.parent}" for path in files if path.suffix == ".h")
    return [path for path in files if path.suffix in (".c", ".S")], list(includes)
