"""The YAML file, typed and checked before any work."""
