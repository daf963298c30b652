"""All that the training data settles before a model sees it."""

from dataclasses import dataclass, replace

from codegen.front_end import Standardisation
from codegen.ir import Array
from codegen.watch import Watch
from modelzoo.config.schema import Config
from modelzoo.data.split import Segment
from modelzoo.errors import UserError, some_of
from modelzoo.preparation import Prepared
from modelzoo.reporter import Reporter
from modelzoo.screening import keep_all, screen
from modelzoo.standardisation import fit_standardisation, with_power_of_two_step
from modelzoo.watching import faulty_classes, fit_watch
from modelzoo.windows import Windows


@dataclass(frozen=True, eq=False)
class Inputs:
    classes: tuple[str, ...]
    live: dict[str, Array]  # which training and validation windows a model learns from
    sample_scale: Array
    scaling: Standardisation
    watch: Watch
    healthy: Inputs | None = None  # of a diagnosis's detector, which sees the windows `as_anomalies`

    @property
    def faults(self) -> list[str]:
        return [self.classes[at] for at in self.watch.faulty_classes]


def fit_inputs(config: Config, data: Prepared, reporter: Reporter) -> Inputs:
    windows, classes, spec, channels = data.windows, data.classes, config.features, data.samples.channels
    screening = keep_all(windows) if classes else screen(windows, spec, channels, reporter)
    features = windows["train"].features[screening.usable["train"]]
    scaling = fit_standardisation(features, spec)
    if config.training.quantization == 2:
        scaling = with_power_of_two_step(scaling)
    healthy_features, healthy_live = None if classes else features, None
    if config.diagnoses:
        seen = as_anomalies(windows, fault_names(config, classes))
        healthy_live = screen(seen, spec, channels, reporter).usable
        healthy_features = seen["train"].features[healthy_live["train"]]
    watch = fit_watch(config, classes, windows["train"], screening.sample_scale, scaling, healthy_features)
    inputs = Inputs(classes, screening.usable, screening.sample_scale, scaling, watch)
    return replace(inputs, healthy=replace(inputs, classes=(), live=healthy_live)) if healthy_live else inputs


def fault_names(config: Config, classes: tuple[str, ...]) -> list[str]:
    if not (faulty := faulty_classes(config.deployment, classes)):
        raise UserError(
            "a diagnosis needs both healthy and faulty classes. Name the healthy ones among "
            f"{some_of(classes, 12)} in deployment.healthy_classes."
        )
    return [classes[at] for at in faulty]


def as_anomalies(windows: dict[str, Windows], faults: list[str]) -> dict[str, Windows]:
    """A classifier's splits as a detector sees them: it trains on the healthy classes, and the others are anomalies."""

    def marked(segment: Segment) -> Segment:
        recording = segment.recording
        if recording.extra:
            return segment
        # The first field of a classifier's stratum is the class.
        changes = replace(recording, anomalous=recording.label in faults, stratum=recording.stratum[1:])
        return replace(segment, recording=changes)

    seen = {name: replace(split, segments=list(map(marked, split.segments))) for name, split in windows.items()}
    healthy = {each.recording.label for each in windows["train"].segments} - {*faults}
    return seen | {"train": seen["train"].of_labels(healthy)}
