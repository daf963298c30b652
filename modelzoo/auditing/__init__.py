"""What would make a score on this dataset better than the one in the field."""
