"""The models on offer: the finished runs in some folders."""

import gc
import json
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from modelzoo.data.formats import is_audio
from modelzoo.deployed_run import DeployedRun
from modelzoo.errors import UserError
from modelzoo.explaining.explainer import Explainer
from modelzoo.records import Run, load_run
from modelzoo.report.summary import model_title, task_title
from modelzoo.server.schemas import ModelFacts

DEEPEST = 6  # folders between one that is given and a run


@dataclass(frozen=True, eq=False)
class Loaded:
    deployed: DeployedRun
    explainer: Explainer


class Model:
    def __init__(self, name: str, run: Run) -> None:
        self.id, self.run, self._loading = name, run, threading.Lock()
        self._loaded: Loaded | None = None
        self.title = f"{model_title(run.results)} on {run.results['data']['name']}"

    def load(self) -> Loaded:
        with self._loading:
            if not self._loaded:
                deployed = DeployedRun(self.run)
                deployed.host()
                (explainer := Explainer(deployed)).warm_up()
                self._loaded = Loaded(deployed, explainer)
                gc.freeze()  # a full collection would walk all of torch, and stall a request for 0.2 s
            return self._loaded

    @property
    def hears(self) -> bool:
        data = self.run.results["data"]
        return len(data["channels"]) == 1 and is_audio(data["columns"]["file"])

    def facts(self, active: bool) -> ModelFacts:
        results, data = self.run.results, self.run.results["data"]
        own = {"id": self.id, "title": self.title, "task": task_title(results), "folder": str(self.run.folder)}
        return ModelFacts(**results | data | own, dataset=data["name"], active=active, hears=self.hears)


class Registry:
    def __init__(self, places: Sequence[Path]) -> None:
        self._places, self._scanning = [place.resolve() for place in places], threading.Lock()
        self._known: dict[Path, Model] = {}
        self.models: list[Model] = []  # the first is the active one
        self.scan()

    def scan(self) -> list[Model]:
        """Later runs join at the end, so the active one does not change under a client."""
        with self._scanning:
            found = [folder for place in self._places for folder in _newest_first(place)]
            self._known = {folder: model for folder, model in self._known.items() if folder in found}
            for folder in found:
                self._open(folder)
            self.models = list(self._known.values())
            return self.models

    def _open(self, folder: Path) -> None:
        with suppress(UserError):
            if "run_hash" not in (run := load_run(folder)).results:
                return
            name = run_hash = run.results["run_hash"]
            if (known := self._known.get(folder)) and known.run.results["run_hash"] == run_hash:
                known.run = run  # a board may have added its figures
                return
            while name in {each.id for each in self._known.values()}:
                name = f"{run_hash}-{int(name[len(run_hash) + 1 :] or 1) + 1}"
            self._known[folder] = Model(name, run)

    def find(self, name: str | None) -> Model | None:
        def among(models: list[Model]) -> Model | None:
            return next((each for each in models if name in (None, "", each.id)), None)

        return among(self.models) or among(self.scan())


def _newest_first(place: Path) -> list[Path]:
    return sorted(_finished_runs(place), key=lambda folder: -(folder / "status.json").stat().st_mtime)


def _finished_runs(place: Path) -> Iterator[Path]:
    for root, folders, files in os.walk(place):
        if "status.json" in files or len(Path(root).relative_to(place).parts) >= DEEPEST:
            folders.clear()
        with suppress(OSError, ValueError, AttributeError):
            if (
                "results.json" in files
                and json.loads(Path(root, "status.json").read_bytes()).get("state") == "complete"
            ):
                yield Path(root)
