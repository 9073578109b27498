"""The text that stands for a value, or a table's names, in a file."""

from pathlib import PurePath
from typing import Any

import pandas as pd


def spelt(value: object) -> str:
    """Give any value as text. A path loses its folders, which belong to this machine."""
    if isinstance(value, PurePath):
        return value.name
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def header_and_columns(table: pd.DataFrame, *, index: bool) -> tuple[list[str], list["pd.Series[Any]"]]:
    """Give a table's names as text and its columns, with the levels of its ``index`` first if wanted."""
    levels = range(table.index.nlevels if index else 0)
    names = [*(table.index.names[level] or "" for level in levels), *table.columns]
    header = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in names]
    labels = [pd.Series(table.index.get_level_values(level)) for level in levels]
    return header, [*labels, *(column for _, column in table.items())]
