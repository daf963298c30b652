"""All that the training data settles before a model sees it."""

from dataclasses import dataclass

from codegen.front_end import Standardisation
from codegen.ir import Array
from codegen.watch import Watch
from modelzoo.config.schema import Config
from modelzoo.preparation import Prepared
from modelzoo.reporter import Reporter
from modelzoo.screening import keep_all, screen
from modelzoo.standardisation import fit_standardisation, with_power_of_two_step
from modelzoo.watching import fit_watch


@dataclass(frozen=True, eq=False)
class Inputs:
    classes: tuple[str, ...]
    live: dict[str, Array]  # which training and validation windows a model learns from
    sample_scale: Array
    scaling: Standardisation
    watch: Watch


def fit_inputs(config: Config, data: Prepared, reporter: Reporter) -> Inputs:
    windows, classes = data.windows, data.classes
    screening = keep_all(windows) if classes else screen(windows, config.features, data.samples.channels, reporter)
    scaling = fit_standardisation(windows["train"].features[screening.usable["train"]], config.features)
    if config.training.quantization == 2:
        scaling = with_power_of_two_step(scaling)
    watch = fit_watch(config, classes, windows["train"], screening, scaling)
    return Inputs(classes, screening.usable, screening.sample_scale, scaling, watch)
