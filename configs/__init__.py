"""Feature presets and model definitions, as YAML."""
