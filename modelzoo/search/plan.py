"""A config's `sweep` section, with what the config leaves out filled in from its data."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from feature_extraction.spec import UNKNOWN_RATE
from modelzoo.catalogue import feature_presets, known_name, model_definitions, sweep_spaces
from modelzoo.config.loading import PRESET, SWEEP, check_config, validated
from modelzoo.config.names import FEATURES, Sections
from modelzoo.config.schema import ANOMALY_TASK, CLASSIFICATION_TASKS, SECTIONS, Config, Dataset, Section, Seed
from modelzoo.data.survey import survey
from modelzoo.errors import UserError, suggestion
from modelzoo.firmware import check_target
from modelzoo.reporter import Reporter
from modelzoo.search.space import SEARCHED, Choice, Space, applied, check_space, draw, grid, size, values
from targets.board import Board, find_board

USUAL_TRIALS, MOST_TRIALS, CHECKED_CHOICES = 24, 10_000, 200
FRONT_END_KEYS = {PRESET, "feat_ext_transform"}
REFERENCE_BOARD = "cortex-m4"  # ranks the costs where no named board's can be counted


class Limits(Section):
    flash_bytes: PositiveInt | None = None
    ram_bytes: PositiveInt | None = None
    latency_seconds: PositiveFloat | None = None
    microjoules: PositiveFloat | None = None
    cycles_per_second: PositiveFloat | None = None


class Sweep(Section):
    space: dict[str, Any] | str | None = None
    search: Literal["grid", "optuna"] | None = None
    trials: int | None = Field(default=None, ge=1, le=MOST_TRIALS)
    time_budget_seconds: PositiveFloat | None = None
    limits: Limits = Limits()
    tolerance: float = Field(default=0.005, ge=0, le=1)
    seed: Seed = 42


@dataclass(frozen=True)
class Plan:
    path: Path
    base: Sections
    settings: Sweep
    space: Space
    first: Config  # any one of its configs, for what they share

    def config(self, choice: Choice) -> Config:
        return check_config(applied(self.base, choice), self.path, Reporter(quiet=True))

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for key, _ in values(self.space)))

    @property
    def limits(self) -> dict[str, float]:
        return self.settings.limits.model_dump(exclude_none=True)

    @property
    def trials(self) -> int:
        """A space that the config names is tried whole, unless it sets a budget."""
        whole = self.settings.search == "grid" or (self.settings.space and not self.settings.search)
        usual = MOST_TRIALS if whole or self.settings.time_budget_seconds else USUAL_TRIALS
        return min(self.settings.trials or usual, size(self.space))

    @property
    def is_grid(self) -> bool:
        return self.settings.search == "grid" or (
            not self.settings.search and self.trials == size(self.space) and not self.settings.time_budget_seconds
        )

    @property
    def boards(self) -> list[Board]:
        """Ties are broken on the first."""
        named = sorted(map(find_board, self.first.common.target_device), key=lambda board: not board.core.is_arm)
        return named if named[0].core.is_arm else [find_board(REFERENCE_BOARD), *named]


def make_plan(sections: Sections, path: Path, reporter: Reporter) -> Plan:
    settings = validated(Sweep, sections.pop(SWEEP, {}), path, SWEEP)
    space = _space(sections, settings, path, reporter)
    _check_names(space)
    if size(space) > MOST_TRIALS and (
        settings.search == "grid" or not (settings.trials or settings.search or settings.time_budget_seconds)
    ):
        raise UserError(
            f"the grid has {size(space):,} points, and the limit is {MOST_TRIALS:,}. Set sweep.search: optuna."
        )
    plan = Plan(path, sections, settings, space, _first_config(sections, space, path, reporter))
    if not plan.first.classifies and not plan.first.dataset.validation_anomalies:
        raise UserError(
            "healthy validation data cannot rank detectors, so this sweep needs anomalies in it. Set "
            "dataset.validation_anomalies, for example to 0.3."
        )
    if plan.first.dataset.split_type == "sections" and any(
        key.endswith((".variables", ".sampling_rate")) for key in plan.keys
    ):
        raise UserError("sections come from the samples, so with them a space cannot vary variables or sampling_rate.")
    for board in plan.boards:
        check_target(board, 0, plan.first)  # its compiler
    reporter.say(f"The space has {size(space):,} points, and sets {', '.join(plan.keys) or 'nothing'}.")
    for board in map(find_board, plan.first.common.target_device):
        _check_limits(plan, board)
    return plan


def _space(sections: Sections, settings: Sweep, path: Path, reporter: Reporter) -> Space:
    """Fills in the task and, where the config has no front end, the channels and the rate."""
    common, features = sections.setdefault("common", {}), sections.setdefault(FEATURES, {})
    named = settings.space
    space = dict(sweep_spaces()[known_name(named, sweep_spaces(), "space")] if isinstance(named, str) else named or {})
    check_space(space)
    has_front_end = bool(features.keys() & FRONT_END_KEYS)
    if not has_front_end or "task_type" not in common:
        given = {
            key: value
            for key, value in sections.get("dataset", {}).items()
            if key in Dataset.model_fields and value is not None
        }
        found = survey(validated(Dataset, given, path, "dataset"), reporter)
        common.setdefault("task_type", ANOMALY_TASK if found.detects else CLASSIFICATION_TASKS[0])
        if not has_front_end:
            sections[FEATURES] = {"variables": found.variables, "sampling_rate": found.rate} | features
            if not any(key.partition(".")[2] in FRONT_END_KEYS for key, _ in values(space)):
                space = sweep_spaces()["sound_features" if found.is_audio else "vibration_features"] | space
    if not named:
        models = sweep_spaces()["detectors" if str(common["task_type"]).lower() == ANOMALY_TASK else "classifiers"]
        space |= {
            key: each for key, each in models.items() if key.partition(".")[2] not in sections.get("training", {})
        }
    return space


def _check_names(space: Space) -> None:
    """A slip would fail only some trials, and the test would then be spent on half a search."""
    for dotted, value in values(space):
        section, key = dotted.split(".")[:2]
        if key not in (known := [*SECTIONS[SEARCHED[section]].model_fields, PRESET]):
            raise UserError(f"sweep.space: {dotted}: there is no such key.{suggestion(key, known)}")
        if key in (PRESET, "model_name"):
            known_name(
                str(value), *((feature_presets(), "preset") if key == PRESET else (model_definitions(), "model"))
            )


def _first_config(base: Sections, space: Space, path: Path, reporter: Reporter) -> Config:
    """Some points of a space may be impossible, but a mistake that spoils them all is told at once."""
    choices = islice(grid(space), CHECKED_CHOICES) if size(space) <= MOST_TRIALS else iter([draw(space, lambda *_: 0)])
    errors = []
    for choice in choices:
        try:
            return check_config(applied(base, choice), path, reporter)
        except UserError as error:
            errors.append(error)
    raise errors[0]


def _check_limits(plan: Plan, board: Board) -> None:
    timed = plan.first.features.sampling_rate != UNKNOWN_RATE
    needs = {
        "latency_seconds": (board.clock_hz, "it has no clock_hz"),
        "microjoules": (board.clock_hz and board.milliwatts, "it has no clock_hz or milliwatts"),
        "cycles_per_second": (timed, "the config has no sampling_rate"),
    }
    for name in plan.limits:
        known, reason = needs.get(name, (True, "")) if board.core.is_arm else (False, "we can count only on Arm cores")
        if not known:
            raise UserError(
                f"sweep.limits.{name} cannot be counted for {board.name}: {reason}. Remove the limit, or the board."
            )
