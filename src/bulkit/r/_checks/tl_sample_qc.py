"""The table of flags is compared column by column, in the study's order of samples."""

from collections.abc import Iterator

import pandas as pd

from bulkit.r._differences import compare_numbers, compare_role, compare_values
from bulkit.r._replay import Redone
from bulkit.r._verification import Finding

# Their unit is 1, and in a tiny study each may be zero but for rounding.
_SHARES = {"correlation", "nearest_correlation", "label_position"}


def compare(redone: Redone) -> Iterator[Finding]:
    """Compare the measures, the flags and the limit."""
    if "table" in redone.current:
        ours, expected = redone.stored("table").iloc[redone.here.samples], redone.from_r("table")
        ours, expected = (
            table.assign(resembles=_folded(table["resembles"]), follows=_folded(table["follows"]))
            for table in (ours, expected)
        )
        name = str(redone.record.results["table"])
        for column in expected:
            if column in _SHARES and column in ours:
                yield compare_numbers(f"{name}[{column!r}]", ours[column], expected[column], scale=1)
            else:
                yield from compare_values(name, ours, expected[[column]])
    if "summary" in redone.current:
        yield from compare_role(redone, "summary")


def _folded(labels: pd.Series) -> list[str]:
    """Give labels as text. R spells one such as True its own way."""
    return ["" if pd.isna(label) else {"TRUE": "True", "FALSE": "False"}.get(label, label) for label in labels]
