"""Keeps the workers busy until the space or the budget is used up."""

import math
import time
from collections import Counter, deque
from concurrent.futures import CancelledError
from functools import partial

from modelzoo.cache import content_key
from modelzoo.config.schema import Config
from modelzoo.errors import UserError
from modelzoo.inputs import fit_inputs
from modelzoo.preparation import prepare
from modelzoo.reporter import Reporter
from modelzoo.search.plan import Plan
from modelzoo.search.strategies import Grid, Optuna, Strategy
from modelzoo.search.study import State, Study, Trial
from modelzoo.search.trial import Material, Task, material
from modelzoo.search.workers import Pending, Workers
from modelzoo.windows import check_splits

MOST_LOSSES = 2  # then the trial itself is taken to kill its worker
LEAST_USABLE = 0.9  # of a class's validation recordings; a score on fewer could not be compared


def run_trials(plan: Plan, study: Study, workers: Workers, reporter: Reporter) -> None:
    for each in study.trials:
        if each.result.get("retry"):  # the machine may have been at fault
            each.result = {"state": State.WAITING}
    strategy: Strategy = (Grid if plan.is_grid else Optuna)(plan, study)
    queue = deque(each for each in study.trials if not each.ended)
    running: dict[Pending, Trial] = {}
    losses, started = Counter[int](), time.monotonic() - study.seconds

    def record(trial: Trial, **result: object) -> None:
        seconds = trial.result.get("seconds", 0) + result.get("seconds", 0)
        trial.result |= result | {"seconds": seconds}
        if result["state"] == State.BEGUN and strategy.should_prune(trial):
            trial.result["state"] = State.PRUNED
        study.save(trial)
        if trial.ended:
            strategy.tell(trial)
        else:
            queue.append(trial)

    def upcoming() -> Trial | None:
        in_budget = len(study.trials) < plan.trials and study.seconds < (plan.settings.time_budget_seconds or math.inf)
        return queue.popleft() if queue else strategy.propose() if in_budget else None

    with reporter.progress("Trials", plan.trials) as advance:
        while True:
            while len(running) < workers.slots(study.note) and (trial := upcoming()):
                try:
                    running[_submit(plan, trial, strategy.prunes, workers)] = trial
                except UserError as error:
                    record(trial, state=State.FAILED, note=" ".join(str(error).removeprefix(f"{plan.path}:").split()))
            scores = [each.result["score"] for each in study.trials if each.state is State.COMPLETE]
            advance(
                completed=sum(each.ended for each in study.trials), note=f"best {max(scores):.4f}" if scores else ""
            )
            if not running:
                return
            for pending in workers.finished(running):
                trial, study.seconds = running.pop(pending), time.monotonic() - started
                try:
                    result = pending.result()
                except (Exception, CancelledError) as error:
                    result = {"state": State.FAILED, "note": f"{type(error).__name__}: {error}", "retry": True}
                    if workers.is_loss(error):
                        study.note(f"trial {trial.number} lost its worker.")
                        losses[trial.number] += 1
                        if losses[trial.number] <= MOST_LOSSES:
                            queue.append(trial)
                            continue
                record(trial, **result)


def _submit(plan: Plan, trial: Trial, prunes: bool, workers: Workers) -> Pending:
    config, fresh = plan.config(trial.choice), trial.state is State.WAITING
    key = content_key(config.features.model_dump_json(), config.training.quantization == 2)
    return workers.submit(
        key, partial(_material, config), Task(config, plan.boards, plan.limits, fresh, prunes and fresh)
    )


def _material(config: Config) -> Material:
    data = prepare(config, quiet := Reporter(quiet=True), ("train", "val"))
    check_splits(data.windows, data.classes, data.samples.channels, testing=False)
    dealt, usable = (
        Counter(each.recording.label for each in val) for val in (data.splits["val"], data.windows["val"].segments)
    )
    for label, count in dealt.items():
        if usable[label] < LEAST_USABLE * count:
            raise UserError(
                f"only {usable[label]:,} of {count:,} {label} validation recordings are as long as a window."
            )
    return material(data.windows, fit_inputs(config, data, quiet))
