"""Which candidate comes next, and whether one that has begun goes on."""

import json
import math
from collections.abc import Iterator
from itertools import islice
from typing import Any, Protocol

from modelzoo.errors import UserError
from modelzoo.search.plan import Plan
from modelzoo.search.space import Choice, draw, grid
from modelzoo.search.study import State, Study, Trial

STARTUP_TRIALS, MOST_REPEATS, RANDOM_AFTER = 6, 500, 5
COST_WEIGHT = 2  # tolerances that a tenfold cost is worth, in steering the search


class Strategy(Protocol):
    prunes: bool

    def propose(self) -> Trial | None: ...

    def should_prune(self, trial: Trial) -> bool: ...

    def tell(self, trial: Trial) -> None: ...


class Grid:
    prunes = False

    def __init__(self, plan: Plan, study: Study) -> None:
        self._study = study
        self._choices: Iterator[Choice] = islice(grid(plan.space), len(study.trials), None)

    def propose(self) -> Trial | None:
        return next((self._study.add(choice, {}) for choice in self._choices), None)

    def should_prune(self, trial: Trial) -> bool:
        return False

    def tell(self, trial: Trial) -> None:
        pass


class Optuna:
    """Its study lives in memory, and is rebuilt from ours."""

    prunes = True

    def __init__(self, plan: Plan, study: Study) -> None:
        try:
            import optuna
        except ImportError as error:
            raise UserError('this search needs Optuna: pip install ".[sweep]". Or set sweep.search: grid.') from error
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._plan, self._study, self._optuna = plan, study, optuna
        self._random = optuna.create_study(sampler=optuna.samplers.RandomSampler(plan.settings.seed))
        self._search = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(seed=plan.settings.seed, n_startup_trials=STARTUP_TRIALS),
            pruner=optuna.pruners.PercentilePruner(75, n_startup_trials=STARTUP_TRIALS // 2),
        )
        self._asked: dict[int, Any] = {}
        for trial in study.trials:
            self._adopt(trial)
            if "early_score" in trial.result:
                self.should_prune(trial)
            if trial.ended:
                self.tell(trial)

    def _adopt(self, trial: Trial) -> None:
        self._search.enqueue_trial({axis: at for axis, (at, _) in trial.picks.items()})
        self._asked[trial.number] = asked = self._search.ask()
        for axis, (_, count) in trial.picks.items():
            asked.suggest_categorical(axis, range(count))

    def _draw(self, source: Any) -> tuple[Choice, dict[str, tuple[int, int]]]:
        asked, picks = source.ask(), dict[str, tuple[int, int]]()

        def pick(axis: str, count: int) -> int:
            picks[axis] = asked.suggest_categorical(axis, range(count)), count
            return picks[axis][0]

        choice = draw(self._plan.space, pick)
        source.tell(asked, state=self._optuna.trial.TrialState.FAIL)  # which the sampler ignores
        return choice, picks

    def propose(self) -> Trial | None:
        """Never the same candidate twice. Where the sampler insists, chance takes over."""
        tried = {json.dumps(each.choice, default=str) for each in self._study.trials}
        for attempt in range(MOST_REPEATS):
            choice, picks = self._draw(self._search if attempt < RANDOM_AFTER else self._random)
            if json.dumps(choice, default=str) not in tried:
                self._adopt(trial := self._study.add(choice, picks))
                return trial
        return None

    def should_prune(self, trial: Trial) -> bool:
        self._asked[trial.number].report(trial.result["early_score"], 0)
        return bool(self._asked[trial.number].should_prune())

    def tell(self, trial: Trial) -> None:
        asked, states = self._asked.pop(trial.number), self._optuna.trial.TrialState
        if trial.state is State.COMPLETE:
            handicap = COST_WEIGHT * self._plan.settings.tolerance * math.log10(cost(trial))
            self._search.tell(asked, trial.result["score"] - handicap)
        else:  # the sampler keeps away from pruned trials
            self._search.tell(asked, state=states.PRUNED)


def cost(trial: Trial) -> float:
    """On the plan's first board."""
    figures = next(iter(trial.result["costs"].values()))
    return float(figures["cycles_per_second"] or figures["cycles_per_row"])


def choose(trials: list[Trial], tolerance: float) -> Trial | None:
    """The cheapest of those whose validation score is as good as the best, within the tolerance."""
    complete = [each for each in trials if each.state is State.COMPLETE]
    best = max((each.result["score"] for each in complete), default=0)
    tied = [each for each in complete if each.result["score"] >= best - tolerance]
    return min(tied, key=lambda each: (cost(each), -each.result["score"], each.number), default=None)
