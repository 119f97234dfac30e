"""The sentences, tables and figures that say what a fitted model means."""
