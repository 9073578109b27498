"""How the samples relate to each other, in standardized values."""

import numpy as np
from numpy.typing import NDArray

from bulkit._core.blocks import spans
from bulkit._core.types import Floats, Integers

_ENOUGH_GENES = 2000
_SAMPLES_AT_ONCE = 256


def bounded_excerpt(z: NDArray[np.floating]) -> Floats:
    """Give enough of the genes to compare samples by, without gaps or wild values."""
    return np.asarray(np.clip(np.nan_to_num(z[:, :: max(1, z.shape[1] // _ENOUGH_GENES)]), -3, 3), np.float64)


def nearest_samples(z: Floats, count: int) -> tuple[Integers, Floats]:
    """Give each sample's nearest others and their squared distances, nearest first."""
    # Whole numbers add up exactly, so the threads of the linear algebra library cannot change the order.
    points = np.rint(1000 * bounded_excerpt(z))
    lengths, neighbours, squares = np.sum(points**2, axis=1), [], []
    for rows in spans(len(z), _SAMPLES_AT_ONCE):
        distances = lengths[rows, None] + lengths - 2 * points[rows] @ points.T
        np.fill_diagonal(distances[:, rows], np.inf)
        neighbours.append(np.argsort(distances, axis=1, kind="stable")[:, :count].copy())
        squares.append(np.take_along_axis(distances, neighbours[-1], axis=1) / 1000**2)
    return np.concatenate(neighbours), np.concatenate(squares)
