"""What both a config and a sweep's space are made of. It imports nothing, so that `modelzoo list` stays quick."""

from typing import Any

FEATURES = "data_processing_feature_extraction"
Sections = dict[str, dict[str, Any]]
