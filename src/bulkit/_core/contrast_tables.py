"""How a contrast is stored: its table in ``varm``, and what was tested in ``uns``, under one key."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from anndata import AnnData

from bulkit._core.errors import InputError

KEY = "de"
COLUMNS = ["mean_expression", "log2fc", "se", "score", "pvalue", "padj"]


class ContrastSummary(NamedTuple):
    """What a table answers. It holds no sample's name, and no level that the contrast does not name."""

    name: str
    description: str
    design: str  # the user's formula
    batches: list[str]  # adjusted for besides
    contrast: dict[str, Any]  # as `read_contrast` takes it
    joint: bool
    method: str
    scale: str  # of `mean_expression`
    lfc_threshold: float
    block: str | None
    correlation: float | None
    df: float | None  # of the typical gene's moderated t
    level_orders: dict[str, list[int]]
    design_digest: int  # of the design's column names, which change if numbers become groups
    fit: int  # counts up with each call

    def stored(self) -> dict[str, str]:
        """Give the entry for ``uns``: JSON, which every file format returns as it was."""
        return {"contrast_summary": json.dumps(self._asdict())}


def read_summary(entry: Mapping[str, str]) -> dict[str, Any]:
    """Give the fields of a stored summary."""
    return dict(json.loads(entry["contrast_summary"]))


def storage_key(key: str, name: str) -> str:
    """Give a contrast's key, in characters that R and every file system take."""
    return f"{key}_" + re.sub(r"\W+", "_", name)


def is_summary(entry: object) -> bool:
    """Tell whether an entry of ``uns`` says what a contrast tested."""
    return isinstance(entry, Mapping) and "contrast_summary" in entry


def is_contrast(adata: AnnData, stored_key: str) -> bool:
    """Tell whether a key of ``uns`` and ``varm`` holds a contrast."""
    return is_summary(adata.uns.get(stored_key)) and stored_key in adata.varm


def summaries(adata: AnnData, key: str = KEY) -> dict[str, ContrastSummary]:
    """Give the stored contrasts by name, the latest fit's first."""
    found = []
    for own_key, entry in adata.uns.items():
        if is_contrast(adata, own_key):
            try:
                summary = ContrastSummary(**read_summary(entry))
                found += [(-int(summary.fit), summary)] * (storage_key(key, summary.name) == own_key)
            except (TypeError, ValueError):
                msg = f"uns[{own_key!r}] is damaged. Delete it, and run `bk.tl.differential_expression` again."
                raise InputError(msg) from None
    return {summary.name: summary for _, summary in sorted(found, key=lambda pair: pair[0])}
