"""YAML with line numbers, and its faults in a user's words."""
