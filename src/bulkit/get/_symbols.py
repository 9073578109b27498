"""Matching the genes of a study, which may be probes, with the genes of a set."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkit._core import access
from bulkit._core.errors import InputError, listing
from bulkit._core.messages import note

_NO_SYMBOL = ("", "---", "NA")


def gene_list(genes: object, what: str) -> list[str]:
    """Check a list of gene names, and drop repeats, gaps and surrounding spaces."""
    if isinstance(genes, str) or not isinstance(genes, Iterable):
        msg = f"{what} must be a list of genes, not {genes!r}. `bk.read_gene_sets(path)` reads them from a file."
        raise InputError(msg)
    names = dict.fromkeys([gene.strip() if type(gene) is str else _as_name(gene) for gene in genes])
    names.pop("", None)
    return list(names)


def _as_name(gene: Any) -> str:
    if pd.isna(gene) is True:
        return ""
    # One gap in a column of Entrez ids turns the others into floats.
    return str(int(gene) if isinstance(gene, float) and gene.is_integer() else gene).strip()


def symbols_of(adata: AnnData, gene_symbols: str | None) -> pd.Series:
    """List the symbols, indexed by the position of their gene. A probe may have none, or several, as ``A /// B``."""
    names = adata.var_names if gene_symbols is None else access.column(adata, gene_symbols, "var")
    if pd.api.types.is_numeric_dtype(names):  # One missing Entrez id turns the others into floats.
        names = pd.Series(names).convert_dtypes()
    texts = pd.Series(np.asarray(names, dtype=object), dtype=object).dropna()
    cells = zip(texts.index.tolist(), map(str, texts.tolist()), strict=True)
    pairs = dict.fromkeys((position, part.strip()) for position, text in cells for part in text.split("///"))
    symbols = pd.Series([symbol for _, symbol in pairs], [position for position, _ in pairs], dtype=object)
    return symbols[~symbols.isin(_NO_SYMBOL)]


def matching_symbols(adata: AnnData, wanted: Collection[str], gene_symbols: str | None) -> tuple[str | None, pd.Series]:
    """Give the column of ``var`` that names the ``wanted`` genes (``None`` for the ids), and its symbols."""
    texts = [name for name, column in adata.var.items() if isinstance(name, str) and column.dtype.kind in "OUT"]
    options = {name: symbols_of(adata, name) for name in ([None, *texts] if gene_symbols is None else [gene_symbols])}
    matches = {name: symbols[symbols.isin(wanted)].nunique() for name, symbols in options.items()}
    best = max(matches, key=matches.__getitem__)
    if not matches[best]:
        msg = (
            f"No gene of the set is in the study. The set has {listing(list(wanted)[:3]) or 'no genes'}; the study has "
            f"{listing(options[best].unique()[:3])}. Name a column of var that holds the set's kind of id with "
            "`gene_symbols=` (--gene-symbols), and check the species."
        )
        raise InputError(msg)
    if best != gene_symbols:
        note(f"Gene sets are matched to var[{best!r}].")
    return best, options[best]
