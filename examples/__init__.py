"""One folder per use case."""
