"""A sweep's trials in SQLite. Each is committed as it ends, so a killed sweep loses only those that were running."""

import json
import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any

from modelzoo.errors import UserError

FILE, FORMAT = "study.sqlite", 1
SCHEMA = """
CREATE TABLE study (identity TEXT NOT NULL, seconds REAL NOT NULL);
CREATE TABLE trials (number INTEGER PRIMARY KEY, choice TEXT NOT NULL, picks TEXT NOT NULL, result TEXT NOT NULL);
CREATE TABLE events (time TEXT NOT NULL, text TEXT NOT NULL);
"""


class State(StrEnum):
    WAITING = "waiting"
    BEGUN = "begun"  # its brief training is scored, and it goes on
    COMPLETE = "complete"
    DROPPED = "dropped"
    OVER_BUDGET = "over budget"
    PRUNED = "pruned"
    FAILED = "failed"


@dataclass
class Trial:
    number: int
    choice: dict[str, Any]
    picks: dict[str, tuple[int, int]]  # for Optuna: each axis's option, and its number of options
    result: dict[str, Any]

    @property
    def state(self) -> State:
        return State(self.result["state"])

    @property
    def ended(self) -> bool:
        return self.state not in (State.WAITING, State.BEGUN)


class Study:
    def __init__(self, folder: Path, identity: str) -> None:
        self._database = sqlite3.connect(folder / FILE)
        try:
            self._open(folder, identity)
        except BaseException:
            self.close()
            raise

    def _open(self, folder: Path, identity: str) -> None:
        database = self._database
        try:
            if not (version := database.execute("PRAGMA user_version").fetchone()[0]):
                database.executescript(f"BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT};")
                database.execute("INSERT INTO study VALUES (?, 0)", [identity])
                database.commit()
            elif version != FORMAT:
                raise UserError(f"{folder / FILE} has format {version}, which needs a newer mcu-modelzoo.")
            stored, self.seconds = database.execute("SELECT identity, seconds FROM study").fetchone()
        except sqlite3.DatabaseError as error:
            raise UserError(f"{folder / FILE} is not a study: {error}. Choose another folder with --output.") from error
        if stored != identity:
            raise UserError(f"{folder} holds a sweep of other settings or data. Choose another folder with --output.")
        rows = database.execute("SELECT number, choice, picks, result FROM trials ORDER BY number")
        self.trials = [Trial(number, *map(json.loads, parts)) for number, *parts in rows]

    def add(self, choice: dict[str, Any], picks: dict[str, tuple[int, int]]) -> Trial:
        self.trials.append(trial := Trial(len(self.trials) + 1, choice, picks, {"state": State.WAITING}))
        self.save(trial)
        return trial

    def save(self, trial: Trial) -> None:
        parts = (json.dumps(each, default=str) for each in (trial.choice, trial.picks, trial.result))
        with self._database as database:
            database.execute("REPLACE INTO trials VALUES (?, ?, ?, ?)", [trial.number, *parts])
            database.execute("UPDATE study SET seconds = ?", [self.seconds])

    def note(self, text: str) -> None:
        with self._database as database:
            database.execute("INSERT INTO events VALUES (?, ?)", [f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", text])

    def events(self) -> list[str]:
        return [text for (text,) in self._database.execute("SELECT text FROM events ORDER BY rowid")]

    def close(self) -> None:
        self._database.close()
