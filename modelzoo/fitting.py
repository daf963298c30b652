"""A config's models, trained and joined to their front end. A diagnosis has two: the classifier, then the detector."""

from dataclasses import dataclass
from functools import cached_property

from codegen.detector import Detector
from modelzoo.config.schema import Config
from modelzoo.inputs import Inputs, as_anomalies
from modelzoo.models.model import Model
from modelzoo.reporter import Reporter
from modelzoo.run_detector import assemble_detector
from modelzoo.trained import Subject, Trained, trained_model
from modelzoo.windows import Windows


@dataclass(frozen=True, eq=False)
class FittedModels:
    subjects: list[Subject]
    trained: list[Trained]

    @cached_property
    def detector(self) -> Detector:
        """For trials. A run builds its own from what its folder stores."""
        models, first = [each.model(each.stages[-1]) for each in self.trained], self.subjects[0]
        parts = first.inputs.sample_scale, first.inputs.scaling, first.inputs.watch, first.inputs.classes
        return assemble_detector(models, first.config.features, *parts, "a trial")


def fit_models(
    config: Config, models: list[Model], windows: dict[str, Windows], inputs: Inputs, reporter: Reporter
) -> FittedModels:
    subjects = [Subject(config, models[0], windows, inputs)]
    if inputs.healthy:
        settings = config.model_copy(update={"training": config.trainings[1]})
        subjects.append(Subject(settings, models[1], as_anomalies(windows, inputs.faults), inputs.healthy))
    return FittedModels(subjects, [trained_model(each, reporter) for each in subjects])
