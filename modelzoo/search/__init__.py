"""`modelzoo sweep`: the best detector within a budget."""
