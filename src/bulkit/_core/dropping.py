"""Dropping genes from a study in place."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkit._core import blocks
from bulkit._core.types import Mask


@contextmanager
def undone_on_failure(adata: AnnData) -> Iterator[None]:
    """Put a study's parts back after an error. To drop genes, anndata copies ``uns`` and checks all else anew."""
    parts = {name: copy(part) if isinstance(part, dict | pd.DataFrame) else part for name, part in vars(adata).items()}
    try:
        yield
    except BaseException:
        vars(adata).update(parts)
        raise


def drop_other_genes(adata: AnnData, keep: Mask) -> None:
    """Cut the matrices on all cores, and leave only the annotation to anndata, which would copy the kept input too."""
    held = {None: adata.X, **adata.layers}
    cut = {name: blocks.take_genes(values, keep) for name, values in held.items() if type(values) is np.ndarray}
    obsm, adata.obsm = dict(adata.obsm), {}
    for name in filter(None, cut):
        del adata.layers[name]
    if None in cut:
        adata.X = None
    adata._inplace_subset_var(keep)
    adata.obsm = obsm
    for name in filter(None, cut):
        adata.layers[name] = cut[name]
    if None in cut:
        adata.X = cut[None]
