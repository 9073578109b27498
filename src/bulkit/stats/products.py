"""Large matrix products, on SciPy's BLAS.

NumPy and SciPy each bring a BLAS whose idle threads spin for a while. Alternating between the two, as a product
followed by a decomposition would, makes them fight for the cores and takes half as long again.
"""

import numpy as np
from scipy.linalg import blas

from bulkit._core import blocks
from bulkit._core.types import Floats

_ROUNDING = 1e-12
_GENES_AT_ONCE = 1024
_MOST_SAMPLES_KEPT = 3000  # 72 MB
_last_products: list[Floats] = []


def _column_major(x: Floats) -> tuple[Floats, bool]:
    """Give what BLAS can take without a copy, and whether that is the transpose."""
    return (x, False) if x.flags.f_contiguous else (x.T, True)


def lower_cross_product(x: Floats) -> Floats:
    """Give the lower triangle of ``x.T @ x``, with zeros above it."""
    held, transposed = _column_major(x)
    lower: Floats = blas.dsyrk(1.0, held, trans=not transposed, lower=True)
    return lower


def typical_sample(x: Floats) -> Floats:
    """Give a point amid the samples that is made of their own values, so that whole numbers stay exact."""
    few = np.sort(x[:: max(1, len(x) // 5)][:5], axis=0)
    middle = (np.count_nonzero(~np.isnan(few), axis=0) - 1) // 2
    typical: Floats = np.nan_to_num(few[middle, np.arange(x.shape[1])])
    return typical


def sample_products(x: Floats) -> Floats:
    """Give the inner products of the samples, measured from a typical one, which both PCA and distances need.

    The last result is kept, and serves again if it takes a random vector where the values do (Freivalds 1977).
    That costs two passes, and notices any change that is larger than the product's own rounding.
    """
    origin = typical_sample(x)
    for earlier in list(_last_products):
        if len(earlier) == len(x):
            vector = np.random.default_rng(0).normal(size=(len(x), 1))
            per_gene = product(x.T, vector) - origin[:, None] * vector.sum()
            misfit = product(x, per_gene) - origin @ per_gene - product(earlier, vector)
            if np.abs(misfit).max() <= _ROUNDING * earlier.diagonal().max():
                return earlier.copy()
    products = _products_about(x, origin)
    _last_products[:] = [products.copy()] if len(x) <= _MOST_SAMPLES_KEPT else []
    return products


def _products_about(x: Floats, origin: Floats) -> Floats:
    """Sum over blocks of genes, since a shifted copy of the whole matrix takes as long to get as to multiply."""
    lower = np.zeros((len(x), len(x)), order="F")
    for genes in blocks.spans(x.shape[1], _GENES_AT_ONCE):
        shifted = np.subtract(x[:, genes], origin[genes], order="C")
        lower = blas.dsyrk(1.0, shifted.T, beta=1.0, c=lower, trans=True, lower=True, overwrite_c=True)
    whole = np.add(lower, lower.T, order="C")
    np.fill_diagonal(whole, lower.diagonal())
    return whole


def product(x: Floats, vectors: Floats) -> Floats:
    """Give ``x @ vectors``."""
    held, transposed = _column_major(x)
    result: Floats = blas.dgemm(1.0, held, vectors, trans_a=transposed)
    return np.ascontiguousarray(result)
