"""The correlations of a study's numeric variables on the rows used, as R's cor()."""

import numpy as np

from regpipe.report.content import Column, Table
from regpipe.report.figures.overview import numeric_variables
from regpipe.report.naming import label
from regpipe.result import StudyResult
from regpipe.sample.blocks import Block
from regpipe.table import Array

MOST_VARIABLES = 40  # In a report.


def correlation_matrix(result: StudyResult) -> tuple[list[str], Array]:
    """Return the variables' names, the response first, and Pearson's correlations, unweighted."""
    variables, sample = numeric_variables(result), result.dataset.sample
    expressions, width = list(variables.values()), len(variables)
    if not width:
        return [], np.zeros((0, 0))
    means = sample.total(lambda block: block.matrix(expressions).sum(axis=0), width) / sample.rows

    def products(block: Block) -> Array:
        centred = block.matrix(expressions) - means
        return np.asarray(centred.T @ centred)

    sums = sample.total(products, width)
    with np.errstate(all="ignore"):
        sizes = np.sqrt(sums.diagonal())
        return list(variables), (sums / sizes / sizes[:, None]).clip(-1, 1)


def correlations(result: StudyResult) -> Table | None:
    names, matrix = correlation_matrix(result)
    if len(names) < 2:
        return None
    labels = [label(result, name) for name in names[:MOST_VARIABLES]]
    shown = matrix[: len(labels), : len(labels)]
    columns = [Column(name, row, decimals=2) for name, row in zip(labels, shown, strict=True)]
    about = {"rows": result.dataset.sample.rows, "left_out": len(names) - len(labels)}
    return Table("correlations", [Column("Variable", labels, "text"), *columns], about)
