"""A config file and its overrides to a checked `Config`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import yaml
from pydantic import BaseModel, ValidationError

from feature_extraction.spec import Preprocessing, Step
from modelzoo.catalogue import feature_presets, known_name
from modelzoo.config.names import FEATURES, Sections
from modelzoo.config.schema import SECTIONS, Config
from modelzoo.config.ti_keys import NEUTRAL_VALUES, ignored_keys
from modelzoo.data.locations import is_local
from modelzoo.errors import UserError, suggestion
from modelzoo.reporter import Reporter
from targets.board import is_board_file
from targets.user_yaml import UserLoader, YamlError, read_yaml

PRESET, SWEEP = "feature_extraction_name", "sweep"
PATHS = (("dataset", "input_data_path"), ("common", "projects_path"), ("training", "model_file"))


def parse_override(setting: str) -> tuple[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals:
        raise UserError(f"--set {setting}: expected SECTION.KEY=VALUE.")
    try:
        value = yaml.load(text, UserLoader)
    except yaml.YAMLError:
        return key, text  # such as {date-time}/name
    is_text = key.endswith(("_path", "_name", "_file", "sha256")) and value is not None
    return key, text if is_text else value


def load_config(path: Path, overrides: Mapping[str, Any], reporter: Reporter) -> Config:
    sections = read_sections(path, overrides)
    sections.pop(SWEEP, None)
    return check_config(sections, path, reporter)


def read_sections(path: Path, overrides: Mapping[str, Any]) -> Sections:
    sections = _read(path)
    _anchor_paths(sections, path.parent)
    given: Sections = {}
    for dotted, value in overrides.items():
        section, _, key = dotted.partition(".")
        if not key:
            raise UserError(f"--set {dotted}: the key needs its section, as in training.batch_size.")
        if section == SWEEP and key.startswith("limits."):
            limits = given.get(SWEEP, {}).get("limits") or sections.get(SWEEP, {}).get("limits")
            key, value = "limits", (limits if isinstance(limits, dict) else {}) | {key.partition(".")[2]: value}
        given.setdefault(section, {})[key] = os.fspath(value) if isinstance(value, Path) else value
    _anchor_paths(given, Path())
    for section, values in given.items():
        sections[section] = sections.get(section, {}) | values
    return sections


def validated[Checked: BaseModel](
    model: type[Checked], values: Mapping[str, Any], path: Path, section: str = ""
) -> Checked:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        found = [each | {"loc": (section, *each["loc"])} if section else each for each in error.errors()]
        _refuse(path, list(dict(map(_problem, found[::-1])).values())[::-1])


def _refuse(path: Path, problems: list[str]) -> NoReturn:
    raise UserError(f"{path}:" + "".join(f"\n  {problem}" for problem in problems[:10])) from None


def check_config(sections: Sections, path: Path, reporter: Reporter) -> Config:
    if problems := _sort_keys(sections, reporter):
        _refuse(path, problems)
    try:
        sections[FEATURES] = _with_preset(sections.get(FEATURES, {}))
    except UserError as error:
        _refuse(path, [f"{FEATURES}: {error}"])
    config = validated(Config, sections, path)
    if config.training.quantization == 2:
        reporter.warn(
            "quantization: 2 uses the NPU's power-of-two scales, but runs on the CPU: we do not drive TI's NPU."
        )
    return config


def _read(path: Path) -> Sections:
    try:
        document = read_yaml(path, "config")
    except YamlError as error:
        raise UserError(str(error)) from error
    if not isinstance(document, dict):
        raise UserError(f"{path} is not a config: it needs sections such as common, dataset and training.")
    for name, section in document.items():
        if not isinstance(section, dict | None):
            raise UserError(f"{path}: {name} is not a section. Every key goes under one, such as training.")
    return {name: dict(section or {}) for name, section in document.items()}


def _anchor_paths(sections: Sections, folder: Path) -> None:
    def anchored(path: str) -> str:
        return str((folder / Path(path).expanduser()).resolve())

    for section, key in PATHS:
        value = sections.get(section, {}).get(key)
        if isinstance(value, str) and value and is_local(value):
            sections[section][key] = anchored(value)
    if isinstance(targets := sections.get("common", {}).get("target_device"), str | list | tuple):
        listed = [targets] if isinstance(targets, str) else targets
        sections["common"]["target_device"] = [anchored(each) if is_board_file(str(each)) else each for each in listed]


def _sort_keys(sections: Sections, reporter: Reporter) -> list[str]:
    """Leaves only the keys that we implement and that have a value. Returns what is wrong with the others."""
    known = {name: [*model.model_fields, *ignored_keys(name)] for name, model in SECTIONS.items()}
    known[FEATURES].append(PRESET)
    problems, ignored = [], []
    for name, section in sections.items():
        if name not in SECTIONS:
            problems.append(f"{name}: there is no such section.{suggestion(str(name), SECTIONS)}")
            continue
        for key, value in list(section.items()):
            if key not in known[name]:
                homes = [f" It belongs in {other}." for other in known if key in known[other]]
                problems.append(
                    f"{name}.{key}: there is no such key.{homes[0] if homes else suggestion(str(key), known[name])}"
                )
            elif value is None or value == "None":
                del section[key]
            elif value != NEUTRAL_VALUES.get(name, {}).get(key, value):
                problems.append(f"{name}.{key}: not implemented, and ignoring it would change the features. Remove it.")
            elif key in ignored_keys(name):
                ignored.append(f"{name}.{key}")
                del section[key]
    if ignored and not problems:
        reporter.warn(f"these TI keys are not implemented and have no effect: {', '.join(ignored)}.")
    return problems


def _with_preset(section: dict[str, Any]) -> dict[str, Any]:
    name = str(section.pop(PRESET, "Custom_Default"))
    if "FE_RFFT" in name or "MSPM0" in name:
        raise UserError(f"{name} is one of TI's Q15 presets, which are not implemented. Choose a float preset.")
    merged = feature_presets()[known_name(name, feature_presets(), "preset")] | section
    for key, kinds in (("data_proc_transforms", Preprocessing), ("feat_ext_transform", Step)):
        listed = merged.get(key, [])
        spelling = {kind.lower(): kind for kind in kinds}
        steps = [str(step) for step in (listed if isinstance(listed, list | tuple) else [listed])]
        if unknown := [step for step in steps if step.lower() not in spelling]:
            raise UserError(f"{key} has {unknown[0]}, which is not implemented.{suggestion(unknown[0], kinds)}")
        merged[key] = [spelling[step.lower()] for step in steps]
    return merged


def _problem(error: Any) -> tuple[str, str]:
    """One line for each key, where pydantic has one for each type that the key allows."""
    key = ".".join(map(str, error["loc"][:2]))
    if error["type"] == "missing":
        return key, f"{key}: this is required."
    if error["type"] == "extra_forbidden":
        return key, f"{'.'.join(map(str, error['loc']))}: there is no such key."
    if error["type"] == "value_error":
        return key, f"{key}{': ' * bool(key)}{str(error['ctx']['error']).rstrip('.')}."
    if key == f"{FEATURES}.variables":
        return key, f"{key}: expected a count, a list of column numbers from 0, or a list of column names."
    return key, f"{key}: {error['msg'].replace('Input', 'the value', 1)}, not {error['input']!r:.60}."
