"""TI's C28x compiler, which users install themselves."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from targets.toolchain import run_tool

CL2000_FLAGS = (
    *("-v28", "-ml", "-mt", "--abi=eabi", "--float_support=fpu32"),
    *("--c99", "-O3", "--opt_for_speed=5", "--gen_func_subsections=on"),
)


def build_archive(files: Iterable[Path], archive: Path) -> None:
    """Does nothing where cl2000 is not on the PATH. Objects land beside their sources."""
    if not (compiler := shutil.which("cl2000")):
        return
    tools, sources = Path(compiler).resolve().parent, [path for path in files if path.suffix == ".c"]
    for source in sources:
        target = f"--output_file={source.with_suffix('.obj')}"
        run_tool([compiler, *CL2000_FLAGS, f"-I{tools.parent / 'include'}", target, source])
    archiver = shutil.which("ar2000") or tools / "ar2000"
    run_tool([archiver, "r", archive, *(source.with_suffix(".obj") for source in sources)])
