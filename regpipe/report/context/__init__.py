"""The data for each section's template. A section with nothing to say has None."""
