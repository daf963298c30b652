"""A sweep from its config to its winner's run folder."""

from collections import Counter
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path

from modelzoo.cache import content_key, file_key
from modelzoo.config.names import Sections
from modelzoo.data.annotations import labelling_key
from modelzoo.data.layout import find_recordings
from modelzoo.data.locations import is_simulated
from modelzoo.data.source import dataset_path
from modelzoo.errors import UserError
from modelzoo.pipeline import run_pipeline
from modelzoo.records import Run, Sweep, load_run
from modelzoo.report.plots import Plotter
from modelzoo.reporter import Reporter
from modelzoo.run_folder import LOCK, dataset_name, locked, refuse_inside_dataset
from modelzoo.search.plan import Plan, make_plan
from modelzoo.search.scheduling import run_trials
from modelzoo.search.strategies import choose
from modelzoo.search.study import FILE, Study, Trial
from modelzoo.search.tables import board_rows, trial_rows, write_outputs
from modelzoo.search.trial import board_costs, over_limits
from modelzoo.search.workers import Workers, open_workers


def run_sweep(
    sections: Sections, path: Path, output: Path | None, scheduler: str | None, count: int | None, reporter: Reporter
) -> Sweep:
    if (scheduler and count) or (count is not None and count < 1):
        raise UserError("--workers is a number of local processes, from 1, and cannot go with --scheduler.")
    plan = make_plan(sections, path, reporter)
    if scheduler and (plan.first.training.model_file or "training.model_file" in plan.keys):
        raise UserError("a cluster's workers cannot read training.model_file. Sweep it without --scheduler.")
    with open_workers(scheduler, count, plan.trials) as workers:
        return _sweep(plan, output, workers, reporter)


def _sweep(plan: Plan, output: Path | None, workers: Workers, reporter: Reporter) -> Sweep:
    config, identity = plan.first, _identity(plan, reporter)
    folder = (output or config.common.projects_path / dataset_name(config) / "sweep" / identity[:8]).resolve()
    refuse_inside_dataset(folder, config)
    with _locked(folder), closing(Study(folder, identity)) as study:
        best = None
        with suppress(UserError):
            best = load_run(folder / "best")
        if ended := sum(each.ended for each in study.trials):
            reporter.say(f"{ended:,} trials have already ended in {folder}, and are not repeated.")
        if best:
            reporter.say("Its test is scored, so it takes no more trials. Another --output starts a new sweep.")
        else:
            run_trials(plan, study, workers, reporter)
        workers.close()  # the winner's run may need their memory
        winner = choose(study.trials, plan.settings.tolerance)
        rows, boards = trial_rows(plan, study.trials, winner), board_rows(plan, study.trials)
        write_outputs(folder, plan, rows, boards, Plotter(is_simulated(config.dataset.input_data_path)))
        if winner is None:
            reasons = Counter(f"{each.state.value}: {each.result.get('note')}" for each in study.trials)
            raise UserError(
                f"no candidate both works and fits. {folder / 'sweep.csv'} has every reason, such as\n"
                f"  {reasons.most_common(1)[0][0]}"
            )
        return Sweep(folder, rows, boards, study.events(), best or _run_winner(plan, winner, folder / "best", reporter))


def _identity(plan: Plan, reporter: Reporter) -> str:
    """Of all that decides the trials' results, but not of where the data lies."""
    config = plan.first
    recordings = find_recordings(
        dataset_path(config.dataset, reporter), config.dataset, Reporter(True), config.classifies
    )
    data = labelling_key(recordings), list(map(file_key, dict.fromkeys(each.path for each in recordings)))
    places = ("input_data_path", "projects_path")
    base = {
        name: sorted((key, repr(value)) for key, value in each.items() if key not in places)
        for name, each in plan.base.items()
    }
    own_files = [
        file_key(each)
        for each in (
            config.training.model_file,
            *(board.file for board in plan.boards if str(board.file) in config.common.target_device),
        )
        if each
    ]
    settings = plan.settings.model_dump(exclude={"trials", "time_budget_seconds"}, exclude_defaults=True)
    return content_key(data, sorted(base.items()), plan.space, settings, own_files)


def _locked(folder: Path) -> AbstractContextManager[object]:
    if folder.is_file() or (
        folder.is_dir() and not (folder / FILE).exists() and {each.name for each in folder.iterdir()} - {LOCK}
    ):
        raise UserError(f"{folder} holds something other than a sweep. Choose another folder with --output.")
    folder.mkdir(parents=True, exist_ok=True)
    return locked(folder, "sweep")


def _run_winner(plan: Plan, winner: Trial, folder: Path, reporter: Reporter) -> Run:
    reporter.say(f"Trial {winner.number} is chosen. It alone meets the test split.")
    config = plan.config(winner.choice)
    run = load_run(run_pipeline(config, folder, reporter))
    costs = {name: board_costs(each, config.features) for name, each in run.results["targets"].items()}
    if excess := over_limits(costs, plan.limits):
        reporter.warn(f"on its golden vectors, which include extreme signals, {excess}.")
    return run
