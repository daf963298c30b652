"""Counts of the stored predictions."""

from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from typing import Any, get_args

from sqlalchemy import Engine, func, select

from modelzoo.decisions import FAULTY, Verdict
from modelzoo.server.history import conditions
from modelzoo.server.schemas import Day, FaultCount, Period, Scope, Severity, Totals
from modelzoo.server.tables import predictions


def period_scope(period: Period) -> Scope:
    until = period.until or datetime.now(UTC).date()
    since = date.fromordinal(max(1, until.toordinal() - period.days + 1))
    return Scope(model=period.model, device=period.device, since=max(since, period.since or since), until=until)


def _counts(engine: Engine, scope: Scope, *names: str) -> list[Any]:
    columns = [predictions.c[name] for name in names]
    # Told that most rows match, SQLite reads the index that is in the groups' order, and sorts nothing.
    wanted = [func.likely(each) for each in conditions(scope)]
    with engine.connect() as connection:
        query = select(*columns, func.count().label("number")).where(*wanted).group_by(*columns)
        return list(connection.execute(query))


class Tally:
    """One pass over an index serves every figure."""

    def __init__(self, engine: Engine, scope: Scope) -> None:
        self._rows = _counts(engine, scope, "day", "verdict", "label", "severity")

    def totals(self) -> Totals:
        verdicts, severities = dict.fromkeys(Verdict, 0), dict.fromkeys(get_args(Severity), 0)
        for _, verdict, _, severity, number in self._rows:
            verdicts[verdict] += number
            if severity:
                severities[severity] += number
        faulty = sum(verdicts[each] for each in FAULTY)
        return Totals(total=sum(verdicts.values()), faulty=faulty, verdicts=verdicts, severities=severities)

    def faults(self) -> list[FaultCount]:
        counts = Counter[str | None]()
        for _, verdict, label, _, number in self._rows:
            if verdict in FAULTY:
                counts[label if verdict == Verdict.ANOMALY else None] += number
        return [FaultCount(label=label, count=count) for label, count in counts.most_common()]

    def trend(self, scope: Scope) -> list[Day]:
        assert scope.since and scope.until
        days = (scope.since + timedelta(offset) for offset in range((scope.until - scope.since).days + 1))
        counts = {day.isoformat(): dict.fromkeys(Verdict, 0) for day in days}
        for day, verdict, _, _, number in self._rows:
            if day in counts:
                counts[day][verdict] += number
        return [
            Day(day=date.fromisoformat(day), total=sum(each.values()), verdicts=each) for day, each in counts.items()
        ]


def device_counts(engine: Engine, scope: Scope) -> list[tuple[str, Counter[str]]]:
    """By verdict, for each named device. Those with the most faults come first."""
    counts = defaultdict[str, Counter[str]](Counter)
    for device, verdict, number in _counts(engine, scope, "device", "verdict"):
        counts[device][verdict] = number
    counts.pop("", None)
    return sorted(counts.items(), key=lambda pair: -sum(pair[1][each] for each in FAULTY))


def device_names(engine: Engine, most: int) -> list[str]:
    query = select(predictions.c.device).where(predictions.c.device > "").distinct().order_by("device").limit(most)
    with engine.connect() as connection:
        return list(connection.scalars(query))
