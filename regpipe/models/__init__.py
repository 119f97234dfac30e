"""Estimators, and the fits that they return. Other packages know a kind only through `base`."""
