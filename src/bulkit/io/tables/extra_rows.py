"""Rows among a table's values that are no genes or samples."""

import re
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bulkit._core.errors import InputError, listing
from bulkit._core.messages import note
from bulkit._core.types import Mask
from bulkit.io.tables.table import TablePlan
from bulkit.io.vocabulary import SCALING_FACTOR, TOTAL, heads_ids, pattern

_ROWS_BEYOND_CHANCE = 10


def real_rows(table: TablePlan, ids: pl.Series, summary: Mask, first_values: NDArray[Any], blank: Mask) -> Mask:
    """Leave out empty rows, remarks, totals, size factors, and the counts of reads that belong to no gene."""
    below_all_values = np.logical_and.accumulate(blank[::-1])[::-1]
    padding = below_all_values.copy() if table.ids is None else blank & ids.str.contains("^(#|```|[-:]*$)").to_numpy()
    padding[0] |= blank[0] and heads_ids(ids[0])  # pandas gives the heading of the ids a row of its own.
    # Cluster and TreeView keep their settings in rows.
    footnote = (
        ids.is_in(["EWEIGHT", "EORDER"]).to_numpy() | below_all_values & ids.str.contains(r"\s.*\s|:\s").to_numpy()
    )
    factors = ids.str.contains(SCALING_FACTOR).to_numpy()
    others = ~(padding | footnote | summary | factors)
    # A file that announces its rows has no others.
    total = _totals(table, ids, first_values, others) if table.stated_rows is None else np.zeros_like(others)
    kinds = {"reads that belong to no gene": summary, "totals": total, "size factors": factors, "remarks": footnote}
    for what, rows in kinds.items():
        if rows.any():
            note(f"Left out the rows of {what} in {table.body.name}: {listing(ids.filter(rows))}.")
    keep: Mask = others & ~total
    if not keep.any():
        msg = f"{table.body.name} has no rows of values."
        raise InputError(msg)
    return keep


def _totals(table: TablePlan, ids: pl.Series, first_values: NDArray[Any], among: Mask) -> Mask:
    total: Mask = ids.str.contains(TOTAL).to_numpy(writable=True)
    rest = np.flatnonzero(among & ~total)
    if not len(rest):
        return total
    last = int(rest[-1])
    for row in np.flatnonzero(total).tolist():
        total[row] = (table.genes_in_rows and row > last) or _sums_up(first_values[row], first_values[rest], ids[row])
        if not total[row]:
            note(f"Kept the row {ids[row]!r} of {table.body.name}, as it does not sum up the others.")
    if len(rest) > (_ROWS_BEYOND_CHANCE if ids[last] else 2) and pattern(ids[last]) != pattern(ids[int(rest[-2])]):
        total[last] = _ends_in_total(first_values, rest)
    return total


def _sums_up(row: NDArray[Any], others: NDArray[Any], label: str) -> bool:
    """Tell a row called total or mean from a gene or sample of that name. The table may have been filtered since."""
    known = ~np.isnan(row)
    row, others = row[known], np.nan_to_num(others[:, known].astype(float), posinf=0, neginf=0)
    if re.search(r"(?i)mean|average", label):
        return np.allclose(row, others.mean(axis=0), rtol=0.01, atol=0.5)
    sums = others.sum(axis=0)
    return bool((row >= sums - 0.01 * np.abs(sums)).all())


def _ends_in_total(values: NDArray[Any], rows: NDArray[np.intp]) -> bool:
    """Recognize a total under any label, or none, by its values."""
    with np.errstate(all="ignore"):
        is_sum = np.allclose(np.nansum(values[rows[:-1]], axis=0), values[rows[-1]], rtol=1e-6, atol=0)
    return bool(is_sum and values[rows[-1]].any() and np.count_nonzero(values[rows[:-1]], axis=0).max() > 1)
