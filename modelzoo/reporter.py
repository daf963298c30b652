"""Progress bars and warnings. The warnings are kept for the report."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

Advance = Callable[..., None]


class Reporter:
    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, highlight=False, markup=False)
        self.warnings: list[str] = []

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def warn(self, text: str) -> None:
        self.warnings.append(text)
        self._console.print(Text.assemble(("Warning: ", "yellow"), text), soft_wrap=True)

    @contextmanager
    def progress(self, title: str, total: float | None) -> Iterator[Advance]:
        """Yields a function that takes the keywords of `rich.progress.Progress.update`, and `note`."""
        title_column, note = TextColumn("{task.description:<18}", markup=False), TextColumn("{task.fields[note]}")
        columns = (title_column, BarColumn(12), TaskProgressColumn(), TimeElapsedColumn(), note)
        with Progress(*columns, console=self._console, refresh_per_second=4) as bars:
            task = bars.add_task(title, total=total, note="")
            yield lambda **changes: bars.update(task, **changes)
