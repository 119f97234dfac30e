"""What a fit says: tests, diagnostics, effects and predictions."""
