"""Building C and assembly for a Cortex-M core or for this computer."""

import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

from targets.cores import Core, TargetError, ToolchainName

ARM_GCC = "arm-none-eabi-gcc"
ZIG_CC = (sys.executable, "-m", "ziglang", "cc")
SHARED_LIBRARY = "library.dll" if sys.platform == "win32" else "library.so"
FLASH, RAM = 0x0800_0000, 0x2000_0000
LINKER_SCRIPT = f"""SECTIONS {{
  . = {FLASH};
  .text : {{ *(.text*) }}
  .rodata : {{ *(.rodata*) }}
  .ARM.exidx : {{ *(.ARM.exidx*) }}
  . = {RAM};
  .data : {{ *(.data*) }}
  .bss : {{ *(.bss*) *(COMMON) }}
  end = .;
}}
"""


def run_tool(command: Sequence[str | Path]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise TargetError("the C compiler failed:\n" + "\n".join(done.stderr.splitlines()[:12]))
    return done.stdout


@dataclass(frozen=True)
class CrossCompiler:
    title: str
    command: tuple[str, ...]
    link_flags: tuple[str, ...] = ()

    def compile(self, source: Path, folder: Path, flags: Iterable[str] = ()) -> Path:
        built = folder / f"{source.name}.o"
        run_tool([*self.command, "-ffunction-sections", "-fdata-sections", *flags, "-c", source, "-o", built])
        return built

    def link(self, objects: Iterable[Path], entries: Sequence[str], elf: Path) -> Path:
        """Keeps only what `entries` reach, so the file's size is their cost."""
        script = elf.with_suffix(".ld")
        script.write_text(f"EXTERN({' '.join(entries)})\n{LINKER_SCRIPT}")
        layout = ["-T", str(script), "-Wl,--gc-sections", f"-Wl,-e,{entries[0]}"]
        run_tool([*self.command, *objects, *layout, *self.link_flags, "-o", elf])
        return elf


@cache
def cross_compiler(core: Core, name: ToolchainName = "auto", optimisation: str = "-O2") -> CrossCompiler:
    """`auto` prefers GCC, which the boards' own builds use. Zig's Clang comes with the package."""
    if name == "gcc" and not shutil.which(ARM_GCC):
        raise TargetError(f"{ARM_GCC} is not on the PATH. Install it, or set compilation.toolchain to auto.")
    if name != "zig" and shutil.which(ARM_GCC):
        return CrossCompiler(
            f"{ARM_GCC} {run_tool([ARM_GCC, '-dumpversion']).strip()} {optimisation}",
            (ARM_GCC, *core.gcc_flags, optimisation),
            ("-nostartfiles", "--specs=nosys.specs", "-lm"),
        )
    triple = "thumb-freestanding-eabi" + ("hf" if core.gcc_fpu else "")
    cpu = f"-mcpu={core.name.replace('-', '_')}{core.zig_features}"
    release = ("-fno-unroll-loops", "-fno-sanitize=undefined", "-fomit-frame-pointer", "-fno-unwind-tables")
    return CrossCompiler(
        f"zig cc {version('ziglang')} (Clang) {optimisation}",
        (*ZIG_CC, "-target", triple, cpu, optimisation, *release),
        ("-O2",),  # linking at -Os would strip the symbols that the emulator calls
    )


def build_shared_library(sources: Iterable[Path], folder: Path, flags: Sequence[str] = ()) -> Path:
    library = folder / SHARED_LIBRARY
    # Fused multiply-adds would make a float model's scores depend on this computer's processor.
    run_tool([*ZIG_CC, "-O2", "-g0", "-ffp-contract=off", "-shared", "-fPIC", *flags, *sources, "-o", library])
    return library
