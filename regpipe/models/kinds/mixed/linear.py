"""A linear mixed model's deviance, by ML or REML, with the coefficients and σ profiled out."""

import numpy as np

from regpipe.models.kinds.mixed.newton import Point
from regpipe.models.kinds.mixed.system import CrossProducts, System
from regpipe.table import Array


class Profiled(Point):
    """`sums` is Z'W times the fixed columns and the response, which are orthonormal under W."""

    def __init__(self, products: CrossProducts, sums: Array, reml: bool, theta: Array) -> None:
        self.parameters, self.layout, self.reml = theta, products.layout, reml
        self.roots = self.layout.roots(theta)
        self.system = System(products, self.roots)
        self.shrunk = self.system.solve(sums)
        whole = np.asarray(np.linalg.cholesky(np.eye(sums.shape[1]) - sums.T @ self.shrunk).T)
        self.factor, self.squares = whole[:-1, :-1], float(whole[-1, -1] ** 2)
        inverse = np.linalg.inv(self.factor)
        self.estimates = inverse @ whole[:-1, -1]
        left = sums - products.times(self.shrunk)
        self.fixed = left[:, :-1] @ inverse  # Z'V⁻¹X, with X orthonormal under V⁻¹.
        self.scores = left @ np.append(-self.estimates, 1)  # Z'V⁻¹ times the residuals.
        self.df = len(self.layout.rows) - reml * len(inverse)
        restriction = 2 * np.log(self.factor.diagonal()).sum() if reml else 0
        fit = self.df * (1 + np.log(2 * np.pi * self.squares / self.df))
        self.deviance = float(self.system.log_determinants.sum() + restriction + fit)

    def derive(self) -> tuple[Array, Array]:
        """The Hessian is Gilmour, Thompson and Cullis's average information."""
        layout, precision = self.layout, self.df / self.squares
        seen = layout.products(self.scores, self.scores)
        spent = layout.products(self.fixed, self.fixed)
        parts = zip(self.system.traces(), seen, spent, strict=True)
        slopes = [trace - precision * a - self.reml * b for trace, a, b in parts]
        gradient, bend = layout.chain_rule(slopes, self.roots)
        moves = np.array([layout.times(c, self.scores) for c in layout.changes(self.roots)]).T
        taken = np.vstack([self.fixed.T @ moves, self.scores @ moves / np.sqrt(self.squares)])
        return gradient, bend + precision * (self.system.information(moves) - taken.T @ taken)
