"""Charts, described once in `spec` and drawn by either backend. It knows nothing of regression."""
