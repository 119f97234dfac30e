"""The tables and figures that a document can ask for, besides those in the report's sections.

A builder takes a `StudyResult`, then its options as annotated keyword-only parameters. It returns
None if it has nothing to show, and raises an `InputError` for an option that does not suit the
study. The block `NAME_table` or `NAME_figure` places what it returns, as `t` or `f`.
"""

from collections.abc import Callable

from regpipe.report.content import Figure, Table
from regpipe.report.figures import overview, partial_plots
from regpipe.report.paper import section as paper
from regpipe.report.tables import anova_table, correlation_table

# A name here comes before the same name in a section, which can so be given options.
TABLES: dict[str, Callable[..., Table | None]] = {
    **{name: paper.on_request(name) for name in paper.BUILDERS},
    "anova_type2": anova_table.type2_table,
    "anova_type3": anova_table.type3_table,
    "correlations": correlation_table.correlations,
}
FIGURES: dict[str, Callable[..., Figure | None]] = {
    "scatterplots": overview.scatterplots,
    "partial_residuals": partial_plots.partial_residuals,
    "added_variables": partial_plots.added_variables,
}
