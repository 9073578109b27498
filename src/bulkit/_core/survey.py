"""What a pass over a matrix tells: checksums, totals, extremes and the place of a bad value."""

from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bulkit._core import blocks
from bulkit._core.layouts import as_block, is_column_major
from bulkit._core.threads import in_threads
from bulkit._core.types import Floats, Integers, Mask, Matrix

_SAMPLES_INSPECTED = 16
_WELL_EXPRESSED = 10


class _Extremes(NamedTuple):
    lowest: float
    highest: float
    complete: bool  # no value is missing

    @classmethod
    def of(cls, values: NDArray[Any]) -> "_Extremes":
        if not np.isnan(lowest := float(values.min())):
            return cls(lowest, float(values.max()), complete=True)
        return cls(float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None)), complete=False)

    def merge(self, other: "_Extremes") -> "_Extremes":
        lowest, highest = np.fmin(self.lowest, other.lowest), np.fmax(self.highest, other.highest)
        return _Extremes(float(lowest), float(highest), self.complete and other.complete)


def _extremes(x: Matrix) -> _Extremes:
    # The order of the values does not matter, so they are read as they lie.
    if sparse.issparse(x):
        pieces = [x.data, np.zeros(int(x.nnz < x.shape[0] * x.shape[1]))]
    else:
        x = x.T if is_column_major(x) else x
        pieces = [x[rows] for rows in blocks.sample_spans(x)]
    return reduce(_Extremes.merge, in_threads(_Extremes.of, [piece for piece in pieces if piece.size]))


def _sum_rows(x: Matrix, stored: NDArray[Any]) -> NDArray[Any]:
    """Add up, for each row of a CSR matrix, numbers that stand in for its entries."""
    sums, filled = np.zeros(x.shape[0], stored.dtype), np.diff(x.indptr) > 0
    sums[filled] = np.add.reduceat(stored, x.indptr[:-1][filled])
    return sums


def _checksums(x: Matrix) -> NDArray[np.uint64]:
    if sparse.issparse(x):
        # Adding 0 turns a stored −0 into the 0 that a dense copy has.
        return _sum_rows(x := x.tocsr(), np.add(x.data, 0.0, dtype=np.float64).view(np.uint64))
    if is_column_major(x) and x.dtype == np.float64:
        return np.asarray(x.view(np.uint64).sum(axis=1))
    return blocks.per_sample(lambda block, _: block.view(np.uint64).sum(axis=1), x)


def _totals(x: Matrix) -> Floats:
    quietly = np.errstate(invalid="ignore", over="ignore")
    if sparse.issparse(x):
        return quietly(_sum_rows)(x := x.tocsr(), x.data.astype(np.float64, copy=False))
    return blocks.per_sample(quietly(lambda block, _: block.sum(axis=1)), x)


class Survey:
    """Facts about a matrix, gathered when they are first needed."""

    def __init__(self, values: Matrix) -> None:
        self.values = values

    @cached_property
    def _streamed(self) -> tuple[_Extremes, Floats]:
        """Reading is what a lazy matrix costs, so one pass gathers both."""
        return blocks.fold(
            lambda chunk, _: (_extremes(chunk), _totals(chunk)),
            lambda top, bottom: (top[0].merge(bottom[0]), np.concatenate([top[1], bottom[1]])),
            self.values,
        )

    @cached_property
    def _extremes(self) -> _Extremes:
        return self._streamed[0] if blocks.is_lazy(self.values) else _extremes(self.values)

    @cached_property
    def checksums(self) -> NDArray[np.uint64]:
        """The sum of the bits of each sample's values. It wraps around, so it is exact in any gene order."""
        return _checksums(self.values)

    @cached_property
    def totals(self) -> Floats:
        """Each sample's sum; not finite where one of its values is not."""
        return self._streamed[1] if blocks.is_lazy(self.values) else _totals(self.values)

    @property
    def lowest(self) -> float:
        """The smallest value that is not missing."""
        return self._extremes.lowest

    @property
    def highest(self) -> float:
        """The largest value that is not missing."""
        return self._extremes.highest

    @property
    def all_finite(self) -> bool:
        """Whether there is neither NaN nor infinity."""
        return self._extremes.complete and bool(np.isfinite([self.lowest, self.highest]).all())


def find_cells(values: Matrix, is_bad: Callable[[Floats], Mask]) -> tuple[int, int, int]:
    """Count the cells that are bad, and give the sample and the gene of the first."""

    def search(block: Floats, _: slice) -> NDArray[np.intp]:
        bad = is_bad(block)
        return np.column_stack([bad.sum(axis=1), bad.argmax(axis=1)])

    counts, first_genes = blocks.per_sample(search, values).T
    sample = int(np.argmax(counts > 0))
    return int(counts.sum()), sample, int(first_genes[sample])


def some_samples(values: Matrix) -> Floats:
    """Give a few rows from across a matrix, to judge it by. Do not write to them."""
    # Spreading over a lazy matrix would read every chunk.
    stride = 1 if blocks.is_lazy(values) else max(1, -(-values.shape[0] // _SAMPLES_INSPECTED))
    return as_block(blocks.as_floats(values[: stride * _SAMPLES_INSPECTED : stride]))


def expressed_genes(values: Matrix) -> Integers:
    """Give the columns that normalization rests on: those that average 10 in some samples or, of logs, all."""
    rows = some_samples(values)
    with np.errstate(invalid="ignore", over="ignore"):
        unlogged, high = (rows > 4 * _WELL_EXPRESSED).any(), np.nansum(rows, axis=0) >= _WELL_EXPRESSED * len(rows)
    return np.flatnonzero(high) if unlogged and high.any() else np.arange(values.shape[1])
