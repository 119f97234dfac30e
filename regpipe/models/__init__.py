"""From design columns to fits: the shared factorisation, least squares, GLMs and criteria."""
