"""The Jinja environment, and how values are spelled in C."""

import re
import textwrap
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from codegen import fixed_point, ir
from codegen.ir import Array
from targets.cores import Isa

# "least" types, because a C28x has nothing narrower than 16 bits.
C_TYPES = {"int8": "int_least8_t", "uint8": "uint_least8_t", "float32": "float"}
LARGEST_FLOAT = float(np.finfo(np.float32).max)


def c_type(dtype: np.dtype[Any]) -> str:
    return C_TYPES.get(dtype.name, f"{dtype.name}_t")


def c_float(value: float) -> str:
    """Reads back as the same float32. Infinities become the largest one."""
    if value != value:
        raise ir.CompileError("a constant is not a number")
    return f"{np.float32(min(max(value, -LARGEST_FLOAT), LARGEST_FLOAT))!s}f"


def c_value(value: float, dtype: np.dtype[Any]) -> str:
    return c_float(value) if dtype.kind == "f" else str(int(np.clip(value, np.iinfo(dtype).min, np.iinfo(dtype).max)))


def c_values(values: Array) -> str:
    flat = values.ravel().tolist()
    if values.dtype.kind == "f":
        words = [c_float(value) for value in flat]
    elif values.dtype == np.uint32:
        words = [f"0x{value:08x}u" for value in flat]
    else:
        words = ["INT32_MIN" if value == -(2**31) else str(value) for value in flat]
    return "\n".join(f"    {line}" for line in re.findall(r"(\S.{0,112})(?: |$)", ", ".join(words)))


def c_comment(text: object) -> str:
    """Users' text, unable to end a comment or continue a line."""
    return textwrap.shorten(re.sub(r"[^\w ()\[\],.:;+=<>-]", "_", str(text), flags=re.ASCII), 100, placeholder="...")


def c_string(text: str) -> str:
    """Users' text, as a literal in which nothing but letters, digits and plain punctuation stands unescaped."""
    return (
        '"'
        + re.sub(rb"[^\w .,:()-]", lambda byte: b"\\%03o" % byte[0][0], text.encode(errors="replace")).decode()
        + '"'
    )


def is_placed(role: str, values: Array, isa: Isa) -> bool:
    """Whether a table gets the attribute of library/placement.j2."""
    return role == "weights" and (isa is not Isa.LX106 or values.dtype in (np.uint32, np.float32))


@cache
def environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("firmware_templates", ""),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
        bytecode_cache=jinja2.FileSystemBytecodeCache(pattern="mcu-modelzoo-%s.cache"),
    )
    templates.filters |= {
        "c_value": c_value,
        "c_type": c_type,
        "c_float": c_float,
        "c_values": c_values,
        "c_string": c_string,
        "c_comment": c_comment,
    }
    templates.globals |= {
        "Isa": Isa,
        "is_placed": is_placed,
        "ir": ir,
        "fixed_point": fixed_point,
        "version": version("mcu-modelzoo"),
    }
    return templates


def render(template: str, /, **values: Any) -> str:
    return environment().get_template(template).render(values)


def write_files(files: Mapping[str, str | bytes], folder: Path) -> list[Path]:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [folder / name for name in files]
