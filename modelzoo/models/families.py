"""A model's name and parameters to its sized form."""

from collections.abc import Mapping
from pathlib import Path

from codegen.detector import Scoring
from feature_extraction.spec import FeatureSpec
from modelzoo.cache import file_key
from modelzoo.catalogue import model_definitions
from modelzoo.config.schema import Config
from modelzoo.models.mixture import size_mixture
from modelzoo.models.model import Model
from modelzoo.models.neural import size_network


def size_model(
    name: str, given: Mapping[str, int], spec: FeatureSpec, classes: int = 0, file: Path | None = None
) -> Model:
    definition = model_definitions()[name]
    sizes = definition.get("parameters", {}) | dict(given) | {"classes": classes}
    if "gaussians" in definition:
        return size_mixture(name, sizes.get(definition["gaussians"], definition["gaussians"]), spec)
    scoring = Scoring.CLASSES if "classifier" in definition else Scoring.RECONSTRUCTION
    listed = definition.get("classifier") or definition["autoencoder"]
    layers = [{key: sizes.get(value, value) for key, value in entry.items()} for entry in listed]
    if file:
        layers[0] |= {"file": str(file), "content": file_key(file)}  # so that an edit is trained anew
    return size_network(name, layers, scoring, spec, definition.get("factored", False))


def sized_models(config: Config, classes: int) -> list[Model]:
    return [
        size_model(each.model_name, each.model_parameters, config.features, classes, each.model_file)
        for each in config.trainings
    ]
