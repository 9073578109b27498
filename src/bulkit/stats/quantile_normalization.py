"""Quantile normalization (Bolstad et al. 2003), with ties and missing values."""

import operator

import numpy as np

from bulkit._core import blocks
from bulkit._core.threads import in_threads
from bulkit._core.types import Floats, Matrix


def _at_ranks(ordered: Floats, ranks: Floats) -> Floats:
    """Interpolate sorted values at fractional ranks, counted from 0."""
    below = np.minimum(ranks.astype(np.intp), len(ordered) - 2)
    lower = ordered[below]
    between: Floats = lower + (ordered[below + 1] - lower) * (ranks - below)
    return between


def _summed_quantiles(chunk: Matrix, _: slice) -> Floats:
    n_genes = chunk.shape[1]

    def add_up(rows: slice) -> Floats:
        total = np.zeros(n_genes)
        for sample in blocks.as_floats(chunk[rows]):
            ordered = np.sort(sample)
            if (known := np.searchsorted(ordered, np.nan)) < n_genes:
                ordered = _at_ranks(ordered[:known], np.linspace(0, known - 1, n_genes))
            total += ordered
        return total

    return sum(in_threads(add_up, blocks.spans(chunk.shape[0], 8)), np.zeros(n_genes))


def mean_quantiles(x: Matrix) -> Floats:
    """Average the samples' sorted values. A sample with gaps is first stretched to the full length."""
    total: Floats = blocks.fold(_summed_quantiles, operator.add, x)
    return total / int(x.shape[0])


def _match_sample(sample: Floats, target: Floats) -> None:
    missing = np.isnan(sample)
    known = len(sample) - np.count_nonzero(missing)
    # NaN would turn off numpy's vectorized sort.
    order = np.argsort(sample if known == len(sample) else np.where(missing, np.inf, sample))[:known]
    ordered = sample[order]
    starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    if len(starts) > len(target):  # neither ties nor gaps
        sample[order] = target
        return
    mean_ranks = (starts[:-1] + starts[1:] - 1) / 2
    sample[order] = np.repeat(_at_ranks(target, mean_ranks * ((len(target) - 1) / (known - 1))), np.diff(starts))


def match_quantiles(x: Matrix, target: Floats) -> Matrix:
    """Give each value the ``target`` quantile at its rank within its sample. Ties share their mean rank."""

    def match(block: Floats) -> Floats:
        for sample in block:
            _match_sample(sample, target)
        return block

    return blocks.transform(match, x)
