"""Where trials run: in processes on this computer, or on a Dask cluster."""

import gc
import importlib
import os
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent import futures
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Protocol

import joblib
import loky
import psutil

from modelzoo.errors import UserError
from modelzoo.search.trial import Material, Task, run_trial

CONNECT_SECONDS, NO_WORKER_SECONDS, POLL_SECONDS = 10, 60, 0.5
WORKER_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12"}  # mapped windows are no leak
Pending = Any  # a future of either kind


class Workers(Protocol):
    def slots(self, note: Callable[[str], None]) -> int:
        """`note` is told of each worker that has gone since the last call."""
        ...

    def submit(self, key: str, make: Callable[[], Material], task: Task) -> Pending:
        """`make` is called once for each key, or again where the cluster has lost its result."""
        ...

    def finished(self, pending: Collection[Pending]) -> list[Pending]:
        """Waits a moment at most."""
        ...

    def is_loss(self, error: BaseException) -> bool:
        """Whether a worker died, which may be no fault of the trial's."""
        ...

    def close(self) -> None:
        """May be called again."""
        ...


@lru_cache(2)
def _stored(path: Path) -> Material:
    shared: Material = joblib.load(path, mmap_mode="c")
    return shared


def _run_stored(path: Path, task: Task) -> dict[str, Any]:
    return run_trial(_stored(path), task)


class Processes:
    def __init__(self, count: int, folder: Path) -> None:
        self._count, self._folder = count, folder
        # A pool for each process, so that one that dies takes no other trial with it.
        self._pools: dict[Any, Pending | None] = {_new_pool(): None for _ in range(count)}

    def slots(self, note: Callable[[str], None]) -> int:
        return self._count

    def submit(self, key: str, make: Callable[[], Material], task: Task) -> Pending:
        if not (path := self._folder / key).exists():
            joblib.dump(make(), path)
        pool = next(each for each, last in self._pools.items() if last is None or last.done())
        try:
            self._pools[pool] = pool.submit(_run_stored, path, task)
        except futures.BrokenExecutor:
            del self._pools[pool]
            self._pools[pool] = (pool := _new_pool()).submit(_run_stored, path, task)
        return self._pools[pool]

    def finished(self, pending: Collection[Pending]) -> list[Pending]:
        return list(futures.wait(pending, POLL_SECONDS, futures.FIRST_COMPLETED).done)

    def is_loss(self, error: BaseException) -> bool:
        return isinstance(error, futures.BrokenExecutor)

    def close(self) -> None:
        for pool in self._pools:
            pool.shutdown(kill_workers=True)


def _load_training() -> None:
    gc.set_threshold(100_000)  # as the command does
    importlib.import_module("modelzoo.training.stages")


def _new_pool() -> Any:
    pool = loky.ProcessPoolExecutor(1, initializer=_end_with_parent, env=WORKER_ENVIRONMENT)
    pool.submit(_load_training)  # while the data is read
    return pool


def _end_with_parent() -> None:
    """A sweep that is killed must leave no worker behind."""

    def watch(parent: psutil.Process) -> None:
        parent.wait()
        os._exit(1)

    threading.Thread(target=watch, args=[psutil.Process(os.getppid())], daemon=True).start()


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise UserError('--scheduler needs Dask: pip install ".[sweep]"') from error
        self._dask, self._address, self._shared, self._workers = distributed, address, dict[str, Any](), set[str]()
        self._connection = ExitStack()

    @cached_property
    def _client(self) -> Any:
        """A sweep that has ended needs none."""
        try:
            client = self._dask.Client(self._address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UserError(f"there is no Dask scheduler at {self._address}: {error}") from error
        self._connection.callback(client.close)
        return client

    def slots(self, note: Callable[[str], None]) -> int:
        workers = set(self._client.nthreads())
        for address in sorted(self._workers - workers):
            note(f"the worker {address} was lost.")
        self._workers = workers
        if not workers:
            try:
                self._client.wait_for_workers(1, NO_WORKER_SECONDS)
            except TimeoutError:
                raise UserError(
                    f"the cluster has had no worker for {NO_WORKER_SECONDS} s. Start one, and run this again."
                ) from None
        return len(workers) or self.slots(note)

    def submit(self, key: str, make: Callable[[], Material], task: Task) -> Pending:
        if key not in self._shared or self._shared[key].status != "finished":
            self._shared[key] = self._client.scatter(make(), hash=False, direct=False)
        return self._client.submit(run_trial, self._shared[key], task, pure=False)

    def finished(self, pending: Collection[Pending]) -> list[Pending]:
        with self._client.as_current(), suppress(TimeoutError, futures.CancelledError):
            self._dask.wait(list(pending), POLL_SECONDS, futures.FIRST_COMPLETED)
        return [each for each in pending if each.done() and each.status != "lost"]

    def is_loss(self, error: BaseException) -> bool:
        return isinstance(error, self._dask.KilledWorker | futures.CancelledError)

    def close(self) -> None:
        self._connection.close()


@contextmanager
def open_workers(scheduler: str | None, count: int | None, trials: int) -> Iterator[Workers]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        workers = Cluster(scheduler) if scheduler else Processes(min(count or loky.cpu_count(), trials), Path(scratch))
        with closing(workers):
            yield workers
