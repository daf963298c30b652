"""Builds for several targets at once."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def side_by_side[Item, Result](work: Callable[[Item, Path], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Each gets a scratch folder. Compilers run outside Python, so threads do."""

    def in_scratch(item: Item) -> Result:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            return work(item, Path(scratch))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(in_scratch, items)
