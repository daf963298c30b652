"""Reads the YAML that users write: configs and boards."""

import re
from pathlib import Path
from typing import Any

import yaml

MOST_BYTES, MOST_VALUES = 1 << 18, 20_000
TEXT = "tag:yaml.org,2002:str"
# YAML 1.1 makes truth values, octal and base-60 numbers and dates of these, but they name classes and groups too.
# A key that takes a number or a truth value still understands them.
NAMES = re.compile(r"(?i)(yes|no|on|off|0[\d_]+|\d+(:\d+)+(\.\d*)?|\d{4}-\d+-\d+.*)$")


class YamlError(Exception):
    """Its message names the file and the cause."""


class UserLoader(yaml.SafeLoader):
    """Refuses a repeated key, where YAML would silently keep the last. Keys are always text."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        is_name = kind is yaml.ScalarNode and NAMES.match(value)
        return TEXT if is_name else super().resolve(kind, value, implicit)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = TEXT
        return super().construct_mapping(node, deep)


def read_yaml(path: Path, kind: str) -> Any:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise YamlError(f"{path} is over {MOST_BYTES >> 10} KB, too large for a {kind}.")
        document = yaml.load(path.read_bytes(), UserLoader)
    except OSError as error:
        raise YamlError(f"cannot read the {kind} {path}: {error.strerror}.") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise YamlError(f"{path}{line}: {error.problem}.") from error
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise YamlError(f"{path} cannot be read as YAML in UTF-8: {str(error).splitlines()[0]}") from error
    values = [document]
    for value in values:  # aliases can make a small file huge
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
        if len(values) > MOST_VALUES:
            raise YamlError(f"{path} holds over {MOST_VALUES:,} values, too many for a {kind}.")
    return document
