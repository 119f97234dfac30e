"""What the author asked beforehand: the study's `focus` and `hypotheses`."""
