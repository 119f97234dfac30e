"""From a study and its data to a contest that is ready to run, or to a list of faults."""
