"""Figures that show whether a model's assumptions hold."""
