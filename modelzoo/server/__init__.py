"""`modelzoo serve`: the pages, the API and the database of predictions."""
