"""R confirms what is said of each bicluster, not the search. A perfect pattern's residue is rounding noise."""

from collections.abc import Iterator

import numpy as np

from bulkit.r._differences import compare_exactly, compare_numbers, compare_role
from bulkit.r._replay import Redone
from bulkit.r._verification import Finding
from bulkit.tl._bicluster import digests_of

_NOISE = 1e-20  # of the largest squared value


def compare(redone: Redone) -> Iterator[Finding]:
    """Compare the members, patterns and scores with those recorded, and each size and residue with R's."""
    if not redone.record.details["found_rows"]:
        for role in redone.current:
            ours = redone.stored(role)
            count = len(ours["residue"]) if role == "summary" else ours.shape[1]
            yield compare_exactly(str(redone.record.results[role]), count, 0).with_reason("there is no bicluster")
        return
    for role in redone.current:
        if role != "summary":
            yield from (found.with_reason("as recorded; R does not search") for found in compare_role(redone, role))
            continue
        name, ours, expected = redone.record.results[role], redone.stored(role), redone.from_r(role)
        for size in ("n_genes", "n_samples"):
            yield compare_exactly(f"{name}[{size!r}]", ours[size], expected[size])
        noise = _NOISE * redone.session.evaluate("max(x^2, na.rm = TRUE)", x=redone.given["x"])
        residues = (np.where(np.abs(side["residue"]) <= noise, 0, side["residue"]) for side in (ours, expected))
        unchecked = "" if "digests" in redone.record.details else "scores and patterns are unrecorded, so not checked"
        yield compare_numbers(f"{name}['residue']", *residues).with_reason(unchecked)
        yield from compare_with_record(redone, role, "pattern", "score")


def compare_with_record(redone: Redone, role: str, *names: str) -> Iterator[Finding]:
    """Compare entries that R cannot recompute with their digests. A history without digests vouches for none."""
    if (recorded := redone.record.details.get("digests")) is None:
        return
    for name, digest in digests_of(redone.stored(role), *names).items():
        result = f"{redone.record.results[role]}[{name!r}]"
        if digest == recorded[name]:
            yield Finding(result, "match", 0.0, "as recorded; R has no counterpart")
        else:
            yield Finding(result, "differs", reason="it was changed after the step")
