"""Stepwise and best-subset search, on numbered terms and a factor of the design."""
