"""Opens the link to a board that has a run's firmware."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from codegen.detector import Detector
from codegen.execution import report_type
from codegen.ir import Array
from modelzoo.errors import UserError
from modelzoo.hosting import hosted
from modelzoo.records import Run
from modelzoo.reporter import Reporter
from modelzoo.run_boards import run_board
from modelzoo.run_detector import run_detector
from targets.board import Board
from targets.host import Host
from targets.link import Greeting, Link


@dataclass(frozen=True, eq=False)
class Connection:
    link: Link
    greeting: Greeting
    board: Board
    detector: Detector

    @cached_property
    def host(self) -> Host:
        return hosted(self.detector)

    def report(self, values: Sequence[int], status: int = 0) -> Array:
        """A `report_type`, from what `link_put_result` wrote."""
        decided = len(self.detector.decisions)
        words = np.array([*values[decided:], 1, *values[:decided], status, 0], np.int32)
        return np.asarray(words.view(report_type(self.detector))[0])


@contextmanager
def connect(run: Run, port: str, target: str | None, live: bool, reporter: Reporter) -> Iterator[Connection]:
    """The board says which target it is, so `target` is needed only where the run's differ in their baud rates."""
    detector = run_detector(run.folder, run.results)
    boards = {each.name: each for each in (run_board(run.folder, name) for name in run.results["targets"])}
    expected = [run_board(run.folder, target)] if target else list(boards.values())
    if len(rates := {each.baud for each in expected}) != 1:
        raise UserError("name the board with --target." if rates else f"{run.folder} holds no firmware.")
    with closing(Link(port, rates.pop(), detector.run_hash, reporter.say)) as link:
        greeting = link.greet()
        if greeting.target not in boards or (target and greeting.target != expected[0].name):
            names = " or ".join(each.name for each in expected if each.name in boards) or "a target of this run"
            raise UserError(f"the board on {port} has firmware for {greeting.target!r}, not for {names}.")
        if live == bool(greeting.vectors):
            remedy = "modelzoo flash --program live" if live else "modelzoo flash"
            raise UserError(f"the board on {port} runs the {'self-test' if live else 'live program'}. Run `{remedy}`.")
        yield Connection(link, greeting, boards[greeting.target], detector)
