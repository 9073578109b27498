"""Getting dense, row-major float64 blocks out of a matrix in memory, however it is laid out.

One memory order keeps sums, and so results, identical for all layouts.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from bulkit._core.types import Floats, Integers, Matrix

_TILE_CELLS = 1 << 15


def is_column_major(x: Matrix) -> bool:
    """Tell whether a dense matrix keeps each gene's values together."""
    return isinstance(x, np.ndarray) and min(x.shape) > 1 and abs(x.strides[0]) < abs(x.strides[1])


def copy_into(block: Floats, part: Matrix) -> Floats:
    """Fill a row-major block with a part of a matrix."""
    if sparse.issparse(part):
        part.astype(np.float64, copy=False).toarray(out=block)
    elif is_column_major(part):
        # Transposing more than a tile at a time would fetch every cache line eight times.
        step = max(64, _TILE_CELLS // len(part))
        for start in range(0, part.shape[1], step):
            block[:, start : start + step] = part[:, start : start + step]
    else:
        block[:] = part
    return block


def is_block(x: Matrix) -> bool:
    """Tell whether a matrix is dense, row-major and float64."""
    return type(x) is np.ndarray and x.dtype == np.float64 and x.flags.c_contiguous


def as_block(part: Matrix) -> Floats:
    """Give a part of a matrix as a block, uncopied where it is one already."""
    return part if is_block(part) else copy_into(np.empty(part.shape), part)


def stored_places(x: Matrix, width: int) -> tuple[Matrix, Integers]:
    """Give a sparse matrix as sorted CSR, and where its entries would lie in a flat array of rows of this width."""
    x = x.tocsr()
    x = x if x.has_sorted_indices else x.sorted_indices()
    return x, np.repeat(np.arange(x.shape[0]) * width, np.diff(x.indptr)) + x.indices


def gene_block_reader(x: Matrix, step: int) -> Callable[[slice], Floats]:
    """Give a function that returns the block of a span of genes. Spans start at multiples of ``step``."""
    if not sparse.issparse(x):
        return lambda genes: as_block(x[:, genes])
    # Each sample's stretch of each block becomes a row of its own, which is far cheaper than converting to CSC.
    n_blocks = -(-x.shape[1] // step)
    x, places = stored_places(x, n_blocks * step)
    starts = np.searchsorted(places, np.arange(x.shape[0] * n_blocks + 1) * step)
    stretches = sparse.csr_matrix((x.data, x.indices - x.indices // step * step, starts), (len(starts) - 1, step))
    return lambda genes: as_block(as_block(stretches[genes.start // step :: n_blocks])[:, : genes.stop - genes.start])
