"""Cheng and Church's node deletion and addition, on a complete matrix of genes (rows) by samples (columns).

A cell's residue is what its gene's mean and the bicluster's profile leave over. A gene's or a sample's score is its
mean squared residue, and H is that of the whole bicluster. Columns are chosen by weights of 0 or 1, not by index,
so that rows stay contiguous. ``sums`` holds each column's sum of residues, and below it the sum of their squares.
"""

from math import sqrt

import numpy as np

from bulkit._core.compiled import compiled, vectorized
from bulkit._core.types import Floats, Integers

FEWEST_FOR_MULTIPLE = 100
_SHORTLIST = 0.95


@vectorized
def _sweep(a: Floats, rows: Integers, kept: Floats, profile: Floats, sums: Floats, weight: float) -> Floats:
    """Score some rows against a profile, and add their residues to ``sums``, ``weight`` times."""
    scores, share = np.empty(len(rows)), 1 / kept.sum()
    first, second = sums[0], sums[1]
    for position in range(len(rows)):
        row, mean, score = a[rows[position]], 0.0, 0.0
        for j in range(len(kept)):
            mean += row[j] * kept[j]
        mean *= share
        for j in range(len(kept)):
            residue = row[j] - mean - profile[j]
            first[j] += weight * residue
            second[j] += weight * residue * residue
            score += kept[j] * residue * residue
        scores[position] = score * share
    return scores


@vectorized
def _recentre(profile: Floats, sums: Floats, n_rows: int, kept: Floats) -> float:
    """Move the profile to the mean of the rows in ``sums``, which follow it. Give H."""
    total = 0.0
    for j in range(len(kept)):
        step = sums[0, j] / n_rows
        profile[j] += step
        sums[0, j], sums[1, j] = 0.0, sums[1, j] - step * step * n_rows
        total += kept[j] * sums[1, j]
    return float(total / (n_rows * kept.sum()))


@compiled
def _profile(a: Floats, rows: Integers, kept: Floats) -> Floats:
    profile, sums = np.zeros(len(kept)), np.zeros((2, len(kept)))
    _sweep(a, rows, kept, profile, sums, 1.0)
    _recentre(profile, sums, len(rows), kept)
    return profile


@compiled
def delete_nodes(a: Floats, delta: float, alpha: float) -> tuple[Integers, Floats]:
    """Shrink the whole matrix until H is at most ``delta``. Give the rows, and the weights of the columns."""
    rows, kept = np.arange(len(a)), np.ones(a.shape[1])
    profile, multiple = _profile(a, rows, kept), True
    while True:
        sums = np.zeros((2, len(kept)))
        scores = _sweep(a, rows, kept, profile, sums, 1.0)
        h = _recentre(profile, sums, len(rows), kept)
        if h <= delta or len(rows) < 2 or kept.sum() < 2:
            return rows, kept
        size = len(rows) * kept.sum()
        if multiple:
            rows = _delete_many(a, rows, scores, kept, profile, sums, h, alpha)
            multiple = len(rows) * kept.sum() < size
        if not multiple:
            rows = _delete_singly(a, rows, scores, kept, profile, sums, h, delta)
        profile -= (profile * kept).sum() / kept.sum()  # The columns have changed.


@compiled
def _delete_many(
    a: Floats, rows: Integers, scores: Floats, kept: Floats, profile: Floats, sums: Floats, h: float, alpha: float
) -> Integers:
    """Delete the rows, and then the columns, whose scores are over ``alpha`` times H."""
    if len(rows) >= FEWEST_FOR_MULTIPLE:
        _sweep(a, rows[scores > alpha * h], kept, profile, sums, -1.0)
        rows = rows[scores <= alpha * h]
        h = _recentre(profile, sums, len(rows), kept)
    if kept.sum() >= FEWEST_FOR_MULTIPLE and h > 0:
        for j in range(len(kept)):
            kept[j] *= sums[1, j] <= alpha * h * len(rows)
    return rows


@compiled
def _delete_singly(
    a: Floats, rows: Integers, scores: Floats, kept: Floats, profile: Floats, sums: Floats, h: float, delta: float
) -> Integers:
    """Delete the worst node again and again, up to and including the first column.

    Deleting a row moves the profile only a little, and the root of no row's score moves further than that. So only
    the rows that were near the top at the start need scoring again. Once that has cost a whole sweep, it is
    time for a new start.
    """
    start, left, rescored, share = profile.copy(), len(rows), 0, 1 / kept.sum()
    positions, listed_from = np.arange(len(rows)), np.inf
    shortlist = positions[:0]
    while h > delta and left > 1 and rescored < len(rows):
        column, worst, drift = 0, -np.inf, 0.0
        for j in range(len(kept)):
            drift += kept[j] * (profile[j] - start[j]) ** 2
            if kept[j] and sums[1, j] / left > worst:
                column, worst = j, sums[1, j] / left
        drift = sqrt(drift * share)
        rivals_from = _lowest_rival(scores, shortlist, worst, drift)
        if rivals_from < listed_from:
            rivals_from = _lowest_rival(scores, positions, worst, drift)
            listed_from = _SHORTLIST * rivals_from
            shortlist = positions[scores >= listed_from]
        rivals = shortlist[scores[shortlist] >= rivals_from]
        fresh, rescored = _sweep(a, rows[rivals], kept, profile, sums, 0.0), rescored + len(rivals)
        if not len(rivals) or fresh.max() <= worst:
            kept[column] = 0.0
            break
        row = rivals[fresh.argmax()]
        _sweep(a, rows[row : row + 1], kept, profile, sums, -1.0)
        scores[row], left = -1.0, left - 1
        h = _recentre(profile, sums, left, kept)
    return rows[scores >= 0]


@compiled
def _lowest_rival(scores: Floats, among: Integers, to_beat: float, drift: float) -> float:
    """Give the score that a row must have had at the start to be the worst node now."""
    for position in among:
        to_beat = max(to_beat, scores[position])
    return max(sqrt(max(to_beat, 0.0)) - 2 * drift, 0.0) ** 2 * (1 - 1e-9)


def add_nodes(a: Floats, rows: Integers, kept: Floats, rounding: float) -> tuple[Floats, Floats]:
    """Add the columns, then the rows and the inverted rows, whose scores are at most H.

    Give each row's sign (0 if it is out), and the weights of the columns.
    """
    profile, sums = _profile(a, rows, kept), np.zeros((2, len(kept)))
    _sweep(a, rows, kept, profile, sums, 1.0)
    h = _recentre(profile, sums, len(rows), kept)
    kept = np.maximum(kept, sums[1] <= (h + rounding) * len(rows))
    profile -= np.average(profile, weights=kept)
    upright, inverted = (_sweep(a, np.arange(len(a)), kept, sign * profile, sums, 0.0) for sign in (1, -1))
    h = upright[rows].mean() + rounding
    signs = np.where(upright <= h, 1.0, -1.0 * (inverted <= h))
    signs[rows] = 1.0
    return signs, kept
