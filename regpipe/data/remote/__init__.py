"""Columns that stay on a cluster's workers, which read them from the files themselves."""
