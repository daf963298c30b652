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

    def compiled(self, files: Iterable[Path], folder: Path, flags: Sequence[str] = ()) -> list[Path]:
        """The files with objects in place of their sources, so that several programs can share them."""
        if not self.core.is_arm:
            return list(files)
        sources, includes = _sort(files := list(files), folder)
        compiler = cross_compiler(self.core, self.toolchain, self.optimisation)
        return [compiler.compile(path, folder, [*includes, *flags]) if path in sources else path for path in files]

    def emulate(
        self, files: Iterable[Path], entries: Sequence[str], folder: Path, flags: Sequence[str] = ()
    ) -> Emulator:
        objects = [path for path in self.compiled(files, folder, flags) if path.suffix == ".o"]
        compiler = cross_compiler(self.core, self.toolchain, self.optimisation)
        return Emulator(compiler.link(objects, entries, folder / "program.elf"), self.core)


def _sort(files: Iterable[Path], folder: Path) -> tuple[list[Path], list[str]]:
    folder.mkdir(parents=True, exist_ok=True)
    files = list(files)
    includes = dict.fromkeys(f"-I{path.parent}" for path in files if path.suffix == ".h")
    return [path for path in files if path.suffix in (".c", ".S")], list(includes)
