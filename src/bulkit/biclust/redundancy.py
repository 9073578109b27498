"""Genes and samples that tell nothing new: constant ones, copies and replicates. Their agreement is no evidence."""

import numpy as np

from bulkit._core.types import Floats, Integers
from bulkit.biclust.neighbours import nearest_samples

_FEWEST_DISTINCT, _DISTINCT_SHARE = 8, 0.25
_MOST_REPLICATES = 4
_NEAR = 0.65  # of the distance to the nearest sample that is surely no replicate
_FEWEST_GROUPS = 10


def varying_genes(values: Floats, fewest_values: int) -> Integers:
    """Find the genes that have enough values and are not constant. The others would fit any flat pattern."""
    seen = np.count_nonzero(~np.isnan(values), axis=0)
    return np.flatnonzero((seen >= fewest_values) & (np.fmax.reduce(values) > np.fmin.reduce(values)))


def first_copies(rows: Floats) -> Integers:
    """Give, for each row, the first that equals it.

    Rows with few distinct deviations stand for themselves: the members of a noise-free pattern are equal too.
    """
    seen: dict[bytes, int] = {}
    first = np.array([seen.setdefault(row.tobytes(), position) for position, row in enumerate(rows)])
    if len(copies := np.flatnonzero(first != np.arange(len(rows)))):
        filled = np.nan_to_num(rows)
        deviations = np.sort(filled[copies] - np.median(filled, axis=0), axis=1)
        distinct = 1 + np.count_nonzero(np.diff(deviations), axis=1)
        plain = copies[distinct < max(_FEWEST_DISTINCT, _DISTINCT_SHARE * rows.shape[1])]
        first[plain] = plain
    return first


def first_replicates(z: Floats) -> Integers:
    """Give, for each sample, the first of the few that are far nearer to it than the rest are.

    Where that leaves only a few groups, they are the study's conditions, and every sample stands for itself.
    """
    alone = np.arange(len(z))
    if len(z) <= _FEWEST_GROUPS:
        return alone
    neighbours, squares = nearest_samples(z, _MOST_REPLICATES)
    first = np.where(squares < _NEAR**2 * squares[:, -1:], neighbours, alone[:, None]).min(axis=1)
    first = np.minimum(first, alone)
    while (first[first] != first).any():
        first = first[first]
    return first if len(np.unique(first)) >= _FEWEST_GROUPS else alone
