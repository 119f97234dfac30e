"""Inference from a fit: tests, diagnostics, effects and predictions."""
