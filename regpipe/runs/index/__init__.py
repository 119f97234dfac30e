"""A pipeline's index pages."""
