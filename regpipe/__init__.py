"""Compare regression models from a study file."""
