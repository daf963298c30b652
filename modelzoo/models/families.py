"""A model's name and parameters to its sized form."""

from collections.abc import Mapping
from pathlib import Path

from feature_extraction.spec import FeatureSpec
from modelzoo.cache import file_key
from modelzoo.catalogue import model_definitions
from modelzoo.models.autoencoder import Autoencoder
from modelzoo.models.classifier import size_classifier
from modelzoo.models.layers import size_layers
from modelzoo.models.mixture import size_mixture
from modelzoo.models.model import Model


def size_model(
    name: str, given: Mapping[str, int], spec: FeatureSpec, classes: int = 0, file: Path | None = None
) -> Model:
    definition = model_definitions()[name]
    sizes = definition.get("parameters", {}) | dict(given) | {"classes": classes}
    if "classifier" in definition:
        layers = [{key: sizes.get(value, value) for key, value in entry.items()} for entry in definition["classifier"]]
        if file:
            layers[0] |= {"file": str(file), "content": file_key(file)}  # so that an edit is trained anew
        return size_classifier(name, layers, spec, definition.get("factored", False))
    if "layers" in definition:
        return Autoencoder(size_layers(name, spec.window_shape))
    return size_mixture(name, sizes.get(definition["gaussians"], definition["gaussians"]), spec)
