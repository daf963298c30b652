"""What the device's watch makes of the test recordings: alarms, sensor faults and commissioning."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaincinv

from codegen.detector import Detector
from codegen.execution import Watcher
from codegen.front_end import to_samples
from codegen.ir import Array
from codegen.watch import Status
from feature_extraction.spec import UNKNOWN_RATE
from modelzoo.data.layout import Recording
from modelzoo.decisions import window_verdicts
from modelzoo.windows import Windows
from targets.machine import Machine

DAY_SECONDS = 86400
CONFIDENCE = 0.95


@dataclass(frozen=True, eq=False)
class Episode:
    """Recordings of one kind that one watch saw in a row."""

    faulty: bool
    reports: Array


def watch_episodes(host: Machine, detector: Detector, split: Windows) -> list[Episode]:
    """In the split's order. Each fault meets a new watch, and goes on into the next recording if it is too short."""
    episodes: list[tuple[Hashable, bool, list[Array]]] = []
    faulty_labels = [detector.classes[index] for index in detector.watch.faulty_classes]
    with host.temporaries():
        watcher = Watcher(host, detector)
        for segment, rows in zip(split.segments, split.samples, strict=True):
            recording = segment.recording
            kind = recording.label, recording.stratum, recording.group
            faulty = recording.anomalous or recording.label in faulty_labels
            goes_on = bool(episodes) and episodes[-1][0] == kind
            if not goes_on or (faulty and sum(map(len, episodes[-1][2])) >= 2 * detector.watch.windows):
                watcher.restart()
                episodes.append((kind, faulty, []))
            episodes[-1][2].append(watcher.feed(to_samples(rows, detector.sample_scale)))
    return [Episode(faulty, np.concatenate(parts)) for _, faulty, parts in episodes]


def alarm_figures(episodes: list[Episode], detector: Detector) -> dict[str, Any]:
    """For `alarms` in results.json. Figures in time need the sampling rate."""
    spec, watch = detector.spec, detector.watch
    # No alarm can start before the watch has its votes, so those windows show nothing.
    healthy = [each.reports["status"][watch.votes - 1 :] == Status.ALARM for each in episodes if not each.faulty]
    watched = sum(map(len, healthy))
    # An alarm that a sensor fault interrupts counts again.
    onsets = sum(int(np.sum(np.diff(alarmed, prepend=False) & alarmed)) for alarmed in healthy)
    faults = [each.reports["status"] == Status.ALARM for each in episodes if each.faulty]
    faults = [alarmed for alarmed in faults if len(alarmed) >= watch.windows]
    delays = [1 + int(alarmed.argmax()) for alarmed in faults if alarmed.any()]
    statuses = np.concatenate([each.reports["status"] for each in episodes])
    figures: dict[str, Any] = {
        "healthy_windows": watched,
        "false_alarms": onsets,
        "healthy_share_in_alarm": float(sum(map(np.sum, healthy)) / max(watched, 1)),
        "faults": len(faults),
        "faults_alarmed": len(delays),
        "median_delay_windows": float(np.median(delays)) if delays else None,
        "sensor_fault_share": float(np.mean(statuses >= Status.SENSOR_STUCK)),
    }
    timed = dict.fromkeys(("healthy_seconds", "false_alarms_per_day", "at_most_per_day", "median_delay_seconds"))
    if spec.sampling_rate != UNKNOWN_RATE and watched:
        seconds = watched * spec.rows_per_step / spec.sampling_rate
        timed = {
            "healthy_seconds": seconds,
            "false_alarms_per_day": onsets * DAY_SECONDS / seconds,
            "at_most_per_day": float(gammaincinv(onsets + 1, CONFIDENCE) * DAY_SECONDS / seconds),  # Poisson's bound
            "median_delay_seconds": float(np.median(list(map(spec.rows_for, delays))) / spec.sampling_rate)
            if delays
            else None,
        }
    return figures | timed


def commissioning_figures(host: Machine, detector: Detector, windows: dict[str, Windows]) -> dict[str, Any]:
    """By occasion: an extra set, or the recordings that share their path's other fields.

    Its first healthy windows commission a watch, which then judges the rest of its test or extra windows.
    """
    occasions: dict[str, list[tuple[str, Recording, Array]]] = defaultdict(list)
    for name, split in windows.items():
        for segment, rows in zip(split.segments, split.samples, strict=True):
            recording = segment.recording
            fields = [recording.label] if recording.extra else [*recording.stratum, *filter(None, [recording.group])]
            if fields:
                occasions[", ".join(fields)].append((name, recording, rows))
    figures = {}
    for occasion, members in occasions.items():
        flagged: dict[bool, list[int]] = {False: [], True: []}
        with host.temporaries():
            watcher, learning = Watcher(host, detector), True
            watcher.commission()
            for name, recording, rows in sorted(members, key=lambda member: member[1].anomalous):
                judged = name in ("test", "extra")
                if recording.anomalous and learning:
                    break
                if learning or judged:
                    reports = watcher.feed(to_samples(rows, detector.sample_scale))
                    reports = reports[reports["status"] <= Status.ALARM]
                    learning &= not len(reports)
                    flagged[recording.anomalous] += (window_verdicts(reports, detector) > 0).tolist() * judged
        if flagged[False]:
            figures[occasion] = {
                "healthy_windows": len(flagged[False]),
                "false_positive_rate": float(np.mean(flagged[False])),
                "recall": float(np.mean(flagged[True])) if flagged[True] else None,
            }
    return figures
