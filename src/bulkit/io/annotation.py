"""Turning columns of text into the columns of ``obs`` and ``var``."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from anndata.utils import make_index_unique

from bulkit._core.errors import listing
from bulkit._core.messages import note, warn
from bulkit.io.text.cells import MISSING_LABELS, Kind, as_numbers, kinds, tidy_all
from bulkit.io.vocabulary import heads_codes
from bulkit.stats.design import may_be_labels


def named(ids: Any) -> pd.DataFrame:
    """Make annotation that has only ids."""
    return pd.DataFrame(index=pd.Index(ids, dtype=str))


def typed(
    columns: Mapping[str, Sequence[str] | pl.Series], ids: Any, missing: Sequence[str] = (), *, of_samples: bool = False
) -> pd.DataFrame:
    """Build annotation from text: numbers where a whole column is numbers, and NaN where missing."""
    data: dict[str, Any] = {}
    for name, column in columns.items():
        cells = tidy_all(pl.Series(column, dtype=pl.String))
        known = ~cells.is_in([*MISSING_LABELS, *missing]).to_numpy()
        numbers = None if heads_codes(name) else as_numbers(cells.filter(known))
        if numbers is None:
            data[name] = np.where(known, cells.to_numpy(), np.nan)
        elif known.all():
            data[name] = numbers
        else:
            data[name] = np.full(len(known), np.nan)
            data[name][known] = numbers
            # As floats, numbered batches would become a slope once the unlabelled samples are dropped.
            if of_samples and may_be_labels(pd.Series(numbers, name=name)):
                data[name] = pd.array(data[name], dtype="Int64")
                note(
                    f"obs[{name!r}] has whole numbers and blanks. AnnData refuses a mask with blanks, so select as in "
                    f"`adata[(adata.obs[{name!r}] == {numbers[0]}).fillna(False)]`."
                )
    return pd.DataFrame(data, index=pd.Index(ids, dtype=str))


def distinct(names: Iterable[str]) -> list[str]:
    """Tell repeated names apart with ``-1``, ``-2`` and so on, as AnnData does."""
    with warnings.catch_warnings(action="ignore"):  # It warns where "A-1" is taken, and goes on to "A-2".
        return list(make_index_unique(pd.Index(list(names), dtype=object)))


def with_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """Make the columns of text categorical, without the categories that no row has."""
    frame = frame.copy()
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            frame[name] = column.cat.remove_unused_categories()
        elif pd.api.types.is_object_dtype(column) or pd.api.types.is_string_dtype(column):
            frame[name] = column.astype(object).map(str, na_action="ignore").astype("category")
    return frame


def add_columns(frame: pd.DataFrame, added: pd.DataFrame, source: str) -> pd.DataFrame:
    """Join annotation for the same rows. A column that is replaced by other values stays as ``<name>_original``."""
    added = added.set_axis(frame.index)
    shared = [name for name in added if name in frame]
    changed = [name for name in shared if not added[name].astype(str).equals(frame[name].astype(str))]
    if changed:
        note(f"{source} replaces {listing(changed)}; the earlier values are kept with the suffix '_original'.")
    kept = frame.drop(columns=[name for name in shared if name not in changed])
    joined = pd.concat([kept.rename(columns={name: f"{name}_original" for name in changed}), added], axis=1)
    return joined.set_axis(distinct(map(str, joined.columns)), axis=1)


def with_storable_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Replace the slashes in names such as GEO's ``genotype/variation``, which .h5ad and .zarr take for paths."""
    renamed = {name: re.sub(r"[/\\]", "_", str(name)) for name in frame if re.search(r"[/\\]", str(name))}
    if not renamed:
        return frame
    note(f"Columns {listing(renamed)} are named {listing(renamed.values())}, as stored files allow no slash.")
    return frame.set_axis(distinct(renamed.get(name, str(name)) for name in frame), axis=1)


def point_out_typos(frame: pd.DataFrame, source: str) -> None:
    """Warn of labels that would make groups of their own by accident."""
    for name, column in frame.select_dtypes("category").items():
        labels = [str(label) for label in column.cat.categories]
        spellings: dict[str, list[str]] = {}
        for label in labels:
            folded = unicodedata.normalize("NFKC", label).casefold()
            spellings.setdefault(re.sub(r"\s+|\.$", "", folded), []).append(label)
        if alike := next((group for group in spellings.values() if len(group) > 1), None):
            warn(
                f"Column {name!r} of {source} has labels that differ only in letter case or form ({listing(alike)}). "
                "They count as separate groups; correct the sheet if they are one."
            )
        is_text = (kinds([labels], len(labels))[0] == Kind.TEXT) | np.char.startswith(labels or [""], "#")
        if is_text.sum() == 1 and len(labels) > 3 and not heads_codes(str(name)):
            odd = labels[int(is_text.argmax())]
            sample = column.index[column == odd][0]
            warn(
                f"Column {name!r} of {source} holds numbers but for {odd!r} (sample {sample!r}), so it is read as text."
            )
