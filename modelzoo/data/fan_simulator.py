"""Simulated vibration of small fans, in the format and size of TI's fan-blade dataset.

It is a plausible signal, not a model of any real fan. Scores on it say nothing about real machines.
"""

from pathlib import Path

import numpy as np

from codegen.ir import Array
from modelzoo.reporter import Reporter

RATE, ROWS, BLADES, UNITS = 4000, 20_000, 5, 6
FILES = {"normal": 100, "imbalance": 63, "damage": 62, "obstruction": 62}
GRAVITY = np.array([900, 3700, 63500])  # counts of a slightly tilted accelerometer
FAINTEST = 0.02  # of the most severe fault


def write_fan_dataset(folder: Path, reporter: Reporter, files: dict[str, int] = FILES, rows: int = ROWS) -> None:
    with reporter.progress("Simulating fans", sum(files.values())) as advance:
        for kind_index, (kind, count) in enumerate(files.items()):
            target = folder / "classes" / ("Normal" if kind == "normal" else "Anomaly")
            target.mkdir(parents=True, exist_ok=True)
            for index, severity in enumerate(np.geomspace(1, FAINTEST, count)):
                signal = _recording(np.random.default_rng([kind_index, index]), kind, severity, rows)
                cells = np.column_stack([np.arange(rows), signal]).ravel().tolist()
                text = "Time,Vibx,Viby,Vibz\n" + "%d,%d,%d,%d\n" * rows % tuple(cells)
                (target / f"{kind}_{index + 1:03}.csv").write_text(text, newline="\n")
                advance(advance=1)


def _recording(rng: np.random.Generator, kind: str, severity: float, rows: int) -> Array:
    unit = np.random.default_rng(1000 + rng.integers(UNITS))  # each fan keeps its own balance and mounting
    time = np.arange(rows) / RATE
    speed = 38 * unit.uniform(0.96, 1.04) * rng.uniform(0.98, 1.02) * (1 - 0.05 * severity * (kind == "obstruction"))
    wander = 0.003 * np.sin(2 * np.pi * rng.uniform(0.2, 0.6) * time + rng.uniform(0, 7))
    angle = 2 * np.pi * np.cumsum(speed * (1 + wander)) / RATE

    def tones(orders: Array, amplitudes: Array) -> Array:
        gains = amplitudes[:, None] * unit.uniform(0.85, 1.15, (len(orders), 3)) * [1, 0.9, 0.6]
        phases, turns = rng.uniform(0, 7, gains.shape), np.outer(angle, orders)
        return np.asarray(np.sin(turns) @ (gains * np.cos(phases)) + np.cos(turns) @ (gains * np.sin(phases)))

    def resonance(drive: Array, centre: float, width: float) -> Array:
        response = 1 / (1 + 1j * (np.fft.rfftfreq(rows, 1 / RATE) - centre) / width)
        return np.fft.irfft(np.fft.rfft(drive, axis=0) * response[:, None], rows, axis=0)

    def noise() -> Array:
        return rng.normal(size=(rows, 3))

    signal = tones(np.array([1, 2, 3]), np.array([260, 90, 40]))
    signal += tones(BLADES * np.arange(1, 5), np.array([330, 150, 70, 35]))
    signal += 45 * noise() + 260 * resonance(noise(), 900 * unit.uniform(0.97, 1.03), 90)
    if kind == "imbalance":
        signal += severity * tones(np.array([1, 2]), np.array([9000, 1500]))
    elif kind == "damage":  # one blade differs: sidebands of the blade rate, and a hiss once a turn
        signal += severity * tones(np.array([4, 6, 9, 11, 14, 16]), np.full(6, 900))
        signal += severity * 3000 * resonance(noise() * (1 + np.cos(angle))[:, None], 1450, 150)
    elif kind == "obstruction":  # each passing blade strikes it
        strikes = np.diff(angle * BLADES // (2 * np.pi), prepend=0)[:, None]
        signal += severity * 30000 * resonance(strikes * (1 + 0.4 * noise()), 1150, 250)
    return np.asarray(np.rint(GRAVITY + signal * rng.uniform(0.95, 1.05)), np.int64)
