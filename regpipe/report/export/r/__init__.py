"""An R script that repeats a study. `script.r_files` is the way in."""
