"""R counts the votes again, from the recorded biclusters. It does not repeat the sweep."""

from collections.abc import Iterator

from bulkit.biclust.sweep import Settings
from bulkit.r._checks.tl_bicluster import compare_with_record
from bulkit.r._differences import compare_step
from bulkit.r._replay import Redone
from bulkit.r._verification import Finding


def compare(redone: Redone) -> Iterator[Finding]:
    """Compare the votes and overlaps with R's, and the rest of the sweep with the record."""
    yield from compare_step(redone)
    if "sweep" in redone.current:
        yield from compare_with_record(redone, "sweep", *Settings._fields, "n_samples")
