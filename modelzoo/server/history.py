"""Stores predictions, and finds them again."""

import math
import threading
import unicodedata
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Engine, delete, func, insert, select

from modelzoo.decisions import Verdict
from modelzoo.server.schemas import Details, Filters, Listing, Page, Prediction, Scope, Summary
from modelzoo.server.tables import details, predictions

SUMMARY = [predictions.c[name] for name in Summary.model_fields]
SEARCHED = ("file", "device", "environment", "notes")
ROWS_AT_ONCE = 2000


def _folded(text: str) -> str:
    """SQLite ignores the case of ASCII letters only, and macOS spells accents in file names differently."""
    return unicodedata.normalize("NFKC", text).casefold()


def prediction_row(fields: dict[str, Any], created: datetime) -> dict[str, Any]:
    named = fields["verdict"] != Verdict.UNKNOWN_ANOMALY
    words = _folded("\n".join([fields["label"] * named, *(fields[name] for name in SEARCHED)]))
    return fields | {"created": f"{created:%Y-%m-%dT%H:%M:%SZ}", "day": f"{created:%Y-%m-%d}", "words": words}


def conditions(scope: Scope) -> list[ColumnElement[bool]]:
    columns, given = predictions.c, scope.model_dump(mode="json", exclude_none=True)
    found = [
        columns[name] == given[name] for name in ("model", "device", "verdict", "severity", "label") if name in given
    ]
    found += [columns.verdict != Verdict.UNKNOWN_ANOMALY] * ("label" in given)
    found += [columns.day >= given["since"]] if scope.since else []
    found += [columns.day <= given["until"]] if scope.until else []
    return found + [func.instr(columns.words, word) > 0 for word in {*_folded(given.get("search", "")).split()}]


class History:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._writing = engine, threading.Lock()  # SQLite's own lock makes waiting writers poll

    def add(self, fields: dict[str, Any], more: Details, heat_map: bytes) -> Prediction:
        with self._writing, self._engine.begin() as connection:
            row = prediction_row(fields, datetime.now(UTC))
            stored = connection.execute(insert(predictions).values(row).returning(*SUMMARY)).one()
            connection.execute(insert(details).values(id=stored.id, body=more.model_dump_json(), heat_map=heat_map))
        return Prediction(**stored._mapping, **dict(more))

    def get(self, number: int) -> Prediction | None:
        query = select(details.c.body, *SUMMARY).join_from(predictions, details).where(predictions.c.id == number)
        with self._engine.connect() as connection:
            row = connection.execute(query).first()
        return Prediction(**row._mapping, **dict(Details.model_validate_json(row.body))) if row else None

    def heat_map(self, number: int) -> bytes | None:
        with self._engine.connect() as connection:
            found: bytes | None = connection.scalar(select(details.c.heat_map).where(details.c.id == number))
        return found

    def remove(self, number: int) -> bool:
        with self._writing, self._engine.begin() as connection:
            return bool(connection.execute(delete(predictions).where(predictions.c.id == number)).rowcount)

    def page(self, listing: Listing) -> Page:
        wanted, skipped = conditions(listing), (listing.page - 1) * listing.page_size
        numbers = select(predictions.c.id).where(*wanted).order_by(predictions.c.id.desc())
        numbers = numbers.limit(listing.page_size).offset(skipped)
        with self._engine.connect() as connection:
            query = select(*SUMMARY).where(predictions.c.id.in_(numbers)).order_by(predictions.c.id.desc())
            items = [Summary(**row._mapping) for row in connection.execute(query)]
            total = skipped + len(items)
            if len(items) == listing.page_size or (skipped and not items):
                total = connection.scalar(select(func.count()).select_from(predictions).where(*wanted)) or 0
        return Page(items=items, total=total, page=listing.page, pages=max(1, math.ceil(total / listing.page_size)))

    def batches(self, filters: Filters) -> Iterator[list[tuple[Any, ...]]]:
        """Of the rows of `SUMMARY`, oldest first. No connection is held between two."""
        query, last = select(*SUMMARY).where(*conditions(filters)).order_by(predictions.c.id).limit(ROWS_AT_ONCE), 0
        while True:
            with self._engine.connect() as connection:
                rows = connection.execute(query.where(predictions.c.id > last)).all()
            if not rows:
                return
            yield list(map(tuple, rows))
            last = rows[-1].id
