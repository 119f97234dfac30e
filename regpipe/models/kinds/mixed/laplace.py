"""A generalised mixed model's deviance, by Laplace's approximation at the observed curvature."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from regpipe.models.families import Family, NegativeBinomial, Terms
from regpipe.models.kinds.mixed.layout import Layout
from regpipe.models.kinds.mixed.newton import Point
from regpipe.models.kinds.mixed.system import CrossProducts, System
from regpipe.table import Array

STEP = 1e-4  # Of central differences in one row's functions.
MOST_THETA = 1e8  # A negative binomial that is a Poisson.


@dataclass(eq=False)
class Problem:
    """The parameters are the coefficients, then θ, then a negative binomial's 1 / √θ."""

    layout: Layout
    family: Family
    matrix: Array
    offset: Array
    y: Array
    weights: Array
    trials: Array
    last: "Laplace | None" = None  # The effects start from those last found.

    def at(self, parameters: Array) -> "Laplace":
        point = Laplace(self, parameters)
        self.last = point if np.isfinite(point.deviance) else self.last
        return point

    def family_at(self, spread: float) -> Family:
        if isinstance(self.family, NegativeBinomial):
            return replace(self.family, theta=1 / (spread**2 + 1 / MOST_THETA))
        return self.family

    def terms(self, family: Family, eta: Array) -> Terms:
        return Terms(*(self.weights * part for part in family.terms(self.y, eta, observed=True)))

    def constants(self, family: Family) -> Array:
        """Return what each row's loss lacks of minus twice its log-likelihood."""
        theta = getattr(family, "theta", 1.0)
        peak = family.log_density(self.y, np.maximum(self.y, 1e-300), theta, self.trials)
        return np.asarray(-self.weights * (2 * peak / self.trials + family.least_loss(self.y)))


class Laplace(Point):
    # At the mode of the effects.
    eta: Array
    terms: Terms
    scores: Array
    system: System

    def __init__(self, problem: Problem, parameters: Array) -> None:
        self.problem, self.parameters, self.layout = problem, parameters, problem.layout
        self.estimates = parameters[: problem.matrix.shape[1]]
        self.roots = self.layout.roots(parameters[len(self.estimates) :])
        self.family = problem.family_at(parameters[-1])
        self.deviance = self._find_mode(problem.matrix @ self.estimates + problem.offset)
        self.deviance += self.system.log_determinants.sum() + problem.constants(self.family).sum()

    def _find_mode(self, fixed: Array) -> float:
        """Return the least penalised loss. The effects are ΛΛ' times `scores`."""
        problem, layout, last = self.problem, self.layout, self.problem.last
        covariances = [root @ root.T for root in self.roots]

        def at(scores: Array) -> tuple[float, Array, Terms, Array]:
            effects = layout.times(covariances, scores)
            eta = fixed + layout.z @ effects
            terms = problem.terms(self.family, eta)
            return float(terms.loss.sum() + scores @ effects), eta, terms, scores

        def newton(system: System, eta: Array, terms: Terms) -> Array:
            return system.absorbed(layout.zt @ (terms.weight * (eta - fixed) + terms.score))

        found = at(np.zeros(layout.size))
        if last is not None:
            warm = at(newton(System(last.system.products, self.roots), last.eta, last.terms))
            found = warm if warm[0] < found[0] else found
        for _ in range(100):
            loss, self.eta, self.terms, self.scores = found
            self.system = System(CrossProducts(layout, self.terms.weight), self.roots)
            step = newton(self.system, self.eta, self.terms) - self.scores
            if not np.abs(layout.times(covariances, step)).max() > 1e-9:
                return loss
            for _ in range(30):
                if (found := at(self.scores + step))[0] <= loss + 1e-12 * abs(loss):
                    break
                step = step / 2
            if np.abs(found[1] - self.eta).max() < 1e-9:
                return loss
        return np.inf

    def derive(self) -> tuple[Array, Array]:
        """The log-determinant follows the weights, and they the mode: `shift` allows for that."""
        problem, layout, system, terms = self.problem, self.layout, self.system, self.terms
        leverages, matrix = system.leverages(), problem.matrix
        above, below = (problem.terms(self.family, self.eta + h).weight for h in (STEP, -STEP))
        pull = leverages * (above - below) / (2 * STEP)
        shift = layout.z @ system.solve(layout.zt @ pull)
        pull = pull - terms.weight * shift
        moved = layout.products(layout.zt @ pull - self.scores, self.scores)
        slopes = [trace + part for trace, part in zip(system.traces(), moved, strict=True)]
        by_theta, bend = layout.chain_rule(slopes, self.roots)
        moves = np.array([layout.times(c, self.scores) for c in layout.changes(self.roots)]).T
        gradient = [matrix.T @ (pull - 2 * terms.score), by_theta]
        blocks = [2 * self.absorbed()[0], bend + system.information(moves)]
        if isinstance(self.family, NegativeBinomial):

            def rows(spread: float) -> Array:
                family = problem.family_at(spread)
                loss, score, weight = problem.terms(family, self.eta)
                return np.asarray(
                    loss + problem.constants(family) + leverages * weight + shift * score
                )

            size = STEP * max(abs(self.parameters[-1]), 0.01)
            low, middle, high = (rows(self.parameters[-1] + h).sum() for h in (-size, 0, size))
            gradient.append(np.array([(high - low) / (2 * size)]))
            blocks.append(np.array([[(high - 2 * middle + low) / size**2]]))
        return np.concatenate(gradient), block_diag(*blocks)

    def absorbed(self) -> tuple[Array, Array]:
        """Return X'V⁻¹X and Z'WX."""
        weighted = self.problem.matrix * self.terms.weight[:, None]
        sums = self.layout.zt @ weighted
        return self.problem.matrix.T @ weighted - sums.T @ self.system.solve(sums), sums
