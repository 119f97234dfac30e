"""Writing a first study from a data file."""
