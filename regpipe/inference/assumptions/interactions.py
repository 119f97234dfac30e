"""The interactions among a model's predictors that the model lacks."""

import numpy as np

from regpipe.formula.syntax import quote
from regpipe.formula.time_series import names_now
from regpipe.frozen import frozen
from regpipe.inference.assumptions.added_terms import Residuals
from regpipe.inference.assumptions.context import CheckContext
from regpipe.inference.assumptions.covariates import indicators
from regpipe.table import Array

MOST_COLUMNS = 40  # Of one interaction.
MOST_TESTED = 10


@frozen(eq=False)
class MainEffect:
    name: str  # Of the column.
    label: str  # As a formula would write it.
    columns: Array  # Centred, so that their products are not nearly the main effects again.

    def times(self, other: "MainEffect") -> Array:
        products = self.columns[:, :, None] * other.columns[:, None, :]
        return products.reshape(len(products), -1)


def likeliest(
    context: CheckContext, residuals: Residuals
) -> tuple[list[tuple[MainEffect, MainEffect]], int]:
    """Return the pairs whose products follow the residuals most, and the number of pairs."""
    formula, mains = context.fit.model.design.formula, _main_effects(context)
    widths = np.array([main.columns.shape[1] for main in mains])
    is_open = np.triu(np.outer(widths, widths) <= MOST_COLUMNS, 1)
    places = {main.name: place for place, main in enumerate(mains)}
    for term in formula.terms:
        names = (name for label in term for name in names_now(formula.variables[label]))
        crossed = [places[name] for name in names if name in places]
        is_open[np.ix_(crossed, crossed)] = False
    pairs = np.argwhere(is_open)
    count = len(pairs)
    if count > MOST_TESTED:
        strength = _screen(mains, residuals)[is_open]
        pairs = pairs[np.argsort(-strength, kind="stable")[:MOST_TESTED]]
    return [(mains[i], mains[j]) for i, j in pairs.tolist()], count


def _screen(mains: list[MainEffect], residuals: Residuals) -> Array:
    """Return a rough z for every pair at once, from each product's regression on its own."""
    columns = np.hstack([main.columns for main in mains])
    widths = np.array([main.columns.shape[1] for main in mains])
    squares = np.square(columns) * residuals.root[:, None]
    sums = (columns.T * (residuals.root * residuals.values)) @ columns
    gains = sums**2 / (squares.T @ squares).clip(1e-300) / np.mean(residuals.values**2)
    starts, df = np.cumsum(widths) - widths, np.outer(widths, widths)
    chi_squared = np.add.reduceat(np.add.reduceat(gains, starts, 0), starts, 1)
    return np.asarray(np.sqrt(2 * chi_squared) - np.sqrt(2 * df - 1))  # Fisher's approximation.


def _main_effects(context: CheckContext) -> list[MainEffect]:
    """Take each predictor as the model first has it, such as log(x), or plain if in a basis."""
    design, block, found = context.fit.model.design, context.within_groups.block, {}
    for label, variable in design.variables.items():
        names = names_now(design.formula.variables[label])
        names = [name for name in names if name in context.dataset.names]
        if len(names) != 1 or names[0] in found or len(variable.levels) > MOST_COLUMNS:
            continue
        values, written = block.values(variable.expression), label
        if values.ndim > 1:
            values, written = block.values(context.dataset.names[names[0]]), quote(names[0])
        columns = indicators(values) if variable.levels else values[:, None]
        if columns.size and np.ptp(values) > 0:
            centred = columns - columns.mean(axis=0)
            found[names[0]] = MainEffect(names[0], written, centred / np.abs(centred).max(axis=0))
    return list(found.values())
