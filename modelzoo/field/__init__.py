"""New recordings from the place where a detector will work, and its score on them."""
