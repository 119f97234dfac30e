"""Model selection: candidates, searches, ranking, and the stability of the choice."""
