"""Quantile regression, as quantreg::rq()."""
