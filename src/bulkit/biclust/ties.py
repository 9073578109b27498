"""Loosening tied values. Left exact, zero counts and detection floors would fit a pattern infinitely well."""

import numpy as np

from bulkit._core.compiled import vectorized
from bulkit._core.interrupts import holding_ctrl_c
from bulkit._core.types import Floats, Integers
from bulkit.biclust.residue import variance_seen

_MOST_FOR_SAMPLE_TIES = 0.3  # of the gene's standard deviation


@holding_ctrl_c()
def spread_ties(values: Floats, rng: np.random.Generator) -> Floats:
    """Jitter repeated values, by more the more there are.

    A value that fills a share f of a gene then matches by chance with a probability near f, as it did before.
    Small counts that were divided by the depth no longer tie within their gene, but still within their sample.
    """
    spreads = np.sqrt(variance_seen(values, 0))
    widths = _tied_shares(values.T).T * spreads
    in_samples = _tied_shares(values) * np.sqrt(variance_seen(values, 1))
    np.maximum(widths, np.minimum(in_samples, _MOST_FOR_SAMPLE_TIES * spreads), out=widths)
    jittered: Floats = values + widths * rng.standard_normal(values.shape)
    return jittered


def _tied_shares(rows: Floats) -> Floats:
    rows = np.ascontiguousarray(rows)
    seen = np.count_nonzero(~np.isnan(rows), axis=1, keepdims=True)
    shares: Floats = _repeats(rows, np.argsort(rows, axis=1)) / np.maximum(seen, 1)
    return shares


@vectorized
def _repeats(rows: Floats, order: Integers) -> Floats:
    """Count, for each value, the others in its row that equal it."""
    repeats = np.empty(rows.shape)
    for row in range(len(rows)):
        first = 0
        for end in range(1, rows.shape[1] + 1):
            if end == rows.shape[1] or rows[row, order[row, end]] != rows[row, order[row, first]]:
                for position in range(first, end):
                    repeats[row, order[row, position]] = end - first - 1
                first = end
    return repeats
