"""The painter behind reports, which lays charts out itself since matplotlib's Axes are slow."""
