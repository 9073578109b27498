"""The smallest p-values matter most, so they are compared on the log scale."""

from collections.abc import Iterator

import numpy as np

from bulkit.r._checks.tl_bicluster import compare_with_record
from bulkit.r._differences import compare_values
from bulkit.r._replay import Redone
from bulkit.r._verification import Finding


def compare(redone: Redone) -> Iterator[Finding]:
    """Compare the counts and the tests."""
    if "table" in redone.current:
        ours, expected = dict(redone.stored("table")), redone.from_r("table")
        for side in (ours, expected):
            # The 1 keeps a table of nothing but p = 1 from being judged by its rounding.
            side |= {name: 1 - np.log10(np.maximum(side[name], 1e-300)) for name in ("pvalue", "padj")}
        yield from compare_values(str(redone.record.results["table"]), ours, expected)
        yield from compare_with_record(redone, "table", "set", "genes")
