"""Tied components are defined only up to rotation, so their tests may rightly differ from R's."""

from collections.abc import Iterator

import numpy as np

from bulkit.r._checks.tl_pca import TIED
from bulkit.r._differences import compare_values
from bulkit.r._replay import Redone
from bulkit.r._verification import Finding


def compare(redone: Redone) -> Iterator[Finding]:
    """Compare the tests and the confounders."""
    if "associations" not in redone.current:
        return
    name, ours = str(redone.record.results["associations"]), redone.stored("associations")
    expected, sdev = redone.from_r("associations"), redone.from_r("sdev")
    tied = (-np.diff(sdev[: redone.record.parameters["n_comps"] + 1]) <= TIED * sdev[0]).any()
    for finding in compare_values(name, ours, {"tests": expected["tests"]}):
        excused = tied and finding.status == "differs"
        yield Finding(finding.result, "not checked", reason="its components are tied") if excused else finding
    if expected["confounders"] is not None:
        yield from compare_values(name, ours, {"confounders": expected["confounders"]})
