"""The use of a model: no public API yet."""
