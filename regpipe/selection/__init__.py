"""Which candidates there are, which is best, and how firm that choice is."""
