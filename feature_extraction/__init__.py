"""What each feature means: typed specs and their float form."""
