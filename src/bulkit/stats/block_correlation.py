"""The consensus correlation between samples of one subject (Smyth, Michaud and Scott 2005)."""

from collections.abc import Callable

import numpy as np

from bulkit._core.errors import InputError
from bulkit._core.types import Floats, Integers, Mask
from bulkit.stats.linear_fits import LinearModel
from bulkit.stats.weighted_fits import NormalEquations, Observations, eliminate, least_pivot, rank_of, solve_by_gene

_MARGIN = 0.01  # from the correlations at which the covariance would be singular
_TRIM = 0.15
_GRID_POINTS, _REFINEMENTS = 14, 27  # points on each side of zero
_NEAR_ZERO = 1e-3  # so that the slope at zero decides the direction
_GOLDEN = (np.sqrt(5) - 1) / 2


def consensus_correlation(observations: Observations, model: LinearModel, subjects: Integers, genes: Mask) -> float:
    """Estimate the correlation in each of the ``genes`` by REML, and give the trimmed mean on Fisher's z scale."""
    largest = np.bincount(subjects).max()
    bounds = np.array([_MARGIN - 1 / (largest - 1), 1 - _MARGIN])
    # The search is in the log of the largest block's variance inflation, where peaks near the bounds are not narrow.
    low, high = np.log1p(largest * bounds / (1 - bounds))

    def solve(equations: NormalEquations, _: slice) -> Floats:
        n_subjects = np.count_nonzero(equations.group_sizes, axis=0)
        enough = (equations.n_values > model.n_coefficients + 2) & (n_subjects > 1)
        enough &= n_subjects < equations.n_values - 1
        deviance = _restricted_deviance(equations)
        best = _minimize(lambda log_inflation: deviance(np.expm1(log_inflation) / largest), low, high)
        return np.where(enough, np.log1p(2 * np.expm1(best) / largest) / 2, np.nan)

    z = solve_by_gene(observations, model, subjects, solve, int(largest) * (model.n_coefficients + 1) ** 2)
    z = np.sort(z[genes & ~np.isnan(z)])
    if not len(z):
        msg = (
            "The correlation within `block` cannot be estimated. It takes at least two blocks, two repeated samples, "
            "and three more samples than the design has coefficients."
        )
        raise InputError(msg)
    trimmed = int(_TRIM * len(z))
    return float(np.tanh(z[trimmed : len(z) - trimmed].mean()))


def _restricted_deviance(equations: NormalEquations) -> Callable[[Floats], Floats]:
    """Give −2 log restricted likelihood as a function of the ratio of the variance between subjects to that within."""
    # Subjects with equally many samples enter alike, so a trial costs nothing per sample.
    sizes = np.unique(equations.group_sizes)
    of_size = [equations.group_sizes == size for size in sizes]
    counts = np.sum(of_size, axis=1)
    between = np.array([equations.products - equations.less_groups(own) for own in of_size])
    least = least_pivot(equations)

    @np.errstate(divide="ignore", invalid="ignore")
    def deviance(ratio: Floats) -> Floats:
        inflation = 1 + sizes[:, None] * ratio
        products = equations.products - np.einsum(
            "sijg,sg->ijg", between, np.broadcast_to(ratio / inflation, counts.shape)
        )
        rows = products[:, :-1]
        pivots = eliminate(rows, least)[0]
        squares = products[-1, -1] - np.einsum("ig,ig->g", rows[-1], rows[-1])
        determinants = (counts * np.log(inflation)).sum(axis=0) + np.log(pivots).sum(axis=0)
        total: Floats = determinants + (equations.n_values - rank_of(rows)) * np.log(squares)
        return total

    return deviance


def _minimize(function: Callable[[Floats], Floats], low: float, high: float) -> Floats:
    """Go downhill from zero on a grid, and refine each gene's minimum by golden sections.

    Few blocks of unequal size can give a likelihood two peaks. R reaches the one that is uphill from no correlation.
    """
    sides = np.linspace(low, -_NEAR_ZERO, _GRID_POINTS), [0], np.linspace(_NEAR_ZERO, high, _GRID_POINTS)
    grid = np.unique(np.concatenate(sides).clip(low, high))
    values = np.array([function(point) for point in grid])
    genes, best = np.arange(values.shape[1]), np.full(values.shape[1], np.abs(grid).argmin())
    for _ in grid:
        around = np.clip(best + np.array([[0], [-1], [1]]), 0, len(grid) - 1)
        best = around[values[around, genes].argmin(axis=0), genes]
    near, far = grid[np.maximum(best - 1, 0)], grid[np.minimum(best + 1, len(grid) - 1)]
    inner = far + _GOLDEN * (near - far)
    lowest = function(inner)
    for _ in range(_REFINEMENTS):
        trial = near + _GOLDEN * (far - near)
        value = function(trial)
        better = value < lowest
        near, far = np.where(better, inner, trial), np.where(better, far, near)
        inner, lowest = np.where(better, trial, inner), np.minimum(value, lowest)
    return np.where(np.isfinite(values).all(axis=0), inner, np.nan)
