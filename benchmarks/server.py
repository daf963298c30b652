"""Times a server through HTTP on loopback: uploads, queries on 100,000 predictions, and 20 clients at once.

python benchmarks/server.py RUN RECORDING [RUN RECORDING]...     a WAV file is cut or repeated to 10 s
"""

import io
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from sqlalchemy import insert
from tables import header, row

import modelzoo
from modelzoo.server.database import open_database
from modelzoo.server.history import prediction_row
from modelzoo.server.tables import predictions

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.server.running import served_by_command

STORED, REPEATS, CLIENTS, UPLOADS = 100_000, 20, 20, 10
QUERIES = (
    "/api/v1/predictions",
    "/api/v1/predictions?page=3900",
    "/api/v1/predictions?search=flight",
    "/api/v1/predictions?search=hangar+7+worn",
    "/api/v1/predictions?search=nothing",
    "/api/v1/predictions?verdict=ANOMALY&device=unit+7&since=2000-01-01",
    "/api/v1/analytics/summary",
    "/api/v1/analytics/fault-distribution",
    "/api/v1/analytics/anomaly-trend?days=365",
    "/",
    "/history?search=worn&severity=HIGH&page=20",
    "/analytics?days=365",
)


def fill(database):
    """A year of 50 devices, with made-up verdicts."""
    rng, now = np.random.default_rng(0), datetime.now(UTC)
    faults = [("ANOMALY", label, each) for label in ("worn", "bent", "loose") for each in ("LOW", "MEDIUM", "HIGH")]
    kinds = [*[("NORMAL", "normal", "NONE")] * 20, *faults, ("UNKNOWN_ANOMALY", "worn", "HIGH")]
    rows = [
        prediction_row(
            dict(zip(("verdict", "label", "severity"), kinds[rng.integers(len(kinds))], strict=True))
            | {"file": f"flight_{at:06}.wav", "device": f"unit {rng.integers(50)}", "environment": f"hangar {at % 9}"}
            | {"notes": "Routine check after the morning's maintenance.", "model": "0", "model_title": "A model"},
            now - timedelta(days=365 * (1 - at / STORED)),
        )
        for at in range(STORED)
    ]
    with (engine := open_database(database)).begin() as connection:
        connection.execute(insert(predictions), rows)
    engine.dispose()


def content(path, seconds):
    if path.suffix != ".wav":
        return path.read_bytes()
    samples, rate = soundfile.read(path)
    soundfile.write(stored := io.BytesIO(), np.resize(samples, seconds * rate), rate, format="wav")
    return stored.getvalue()


def milliseconds(request):
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        request().raise_for_status()
        times.append(1000 * (time.perf_counter() - start))
    return [f"{statistics.median(times):.0f}", f"{max(times):.0f}"]


def main(pairs):
    with tempfile.TemporaryDirectory() as scratch:
        fill(database := Path(scratch, "predictions.sqlite"))
        with served_by_command(*(run for run, _ in pairs), "--database", database) as (client, _):

            def upload(run, path, seconds=10):
                fields, data = {"model": modelzoo.load_run(run).results["run_hash"]}, content(path, seconds)
                return lambda: client.post("/api/v1/audio/analyze", files={"file": (path.name, data)}, data=fields)

            header("Run", "Recording s", "Explanation", "Median ms", "Slowest ms")
            for run, path in pairs:
                for seconds in (10, 100)[: 1 + (path.suffix == ".wav")]:
                    first = (request := upload(run, path, seconds))().json()
                    facts = first["model_title"], f"{first['signal']['seconds']:g}", first["explanation"]["method"]
                    row(*facts, *milliseconds(request))
            header("Request", "Median ms", "Slowest ms")
            for query in QUERIES:
                row(f"`{query}`", *milliseconds(partial(client.get, query)))

            request, start = upload(*pairs[0]), time.perf_counter()
            with ThreadPoolExecutor(CLIENTS) as pool:
                told = list(pool.map(lambda _: request().raise_for_status().json(), range(CLIENTS * UPLOADS)))
            seconds = time.perf_counter() - start
            kept = {each["id"] for each in told if client.get(f"/api/v1/predictions/{each['id']}").json() == each}
            print(f"{CLIENTS} clients: {len(kept)} of {len(told)} uploads stored, {len(told) / seconds:.0f} a second.")


if __name__ == "__main__":
    main(list(zip(*[map(Path, sys.argv[1:])] * 2, strict=True)))
