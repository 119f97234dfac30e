"""results.json, tables as files, and the R script."""
