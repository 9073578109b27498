"""Components are defined up to sign, tied ones up to rotation, and those without variance not at all."""

from collections.abc import Iterator

import numpy as np

from bulkit._core.types import Floats
from bulkit.r._differences import compare_numbers, compare_values
from bulkit.r._replay import Redone
from bulkit.r._verification import Finding

# Both are shares of the first component's standard deviation.
TIED = 1e-5
_NOISE = 1e-6


def rotation_onto(ours: Floats, theirs: Floats, sdev: Floats) -> Floats:
    """Find the signs, and the rotations among tied components, that bring R's columns closest to ours."""
    ours = np.where(np.isfinite(ours), ours, 0)
    rotation = np.zeros((theirs.shape[1], ours.shape[1]))
    group_starts = np.flatnonzero(-np.diff(sdev[: theirs.shape[1]]) > TIED * sdev[0]) + 1
    for group in np.split(np.arange(theirs.shape[1]), group_starts):
        if (kept := group[group < ours.shape[1]]).size:
            left, _, right = np.linalg.svd(theirs[:, group].T @ ours[:, kept], full_matrices=False)
            rotation[np.ix_(group, kept)] = left @ right
    return rotation


def compare_loadings(result: str, ours: Floats, theirs: Floats, sdev: Floats, rotation: Floats | None) -> Finding:
    """Compare loadings times their component's spread, since the weaker it is, the less rounding leaves of them."""
    ours, theirs = ours * sdev[: ours.shape[1]], theirs * sdev[: theirs.shape[1]]
    if rotation is None:
        rotation = rotation_onto(ours, theirs, sdev)
    defined = np.count_nonzero(sdev[: ours.shape[1]] > _NOISE * sdev[0])
    # Tied components may trade places, and their spreads differ a little.
    spreads = sdev[: rotation.shape[1]] / np.maximum(sdev[: rotation.shape[0], None], _NOISE * _NOISE * sdev[0])
    finding = compare_numbers(result, ours[:, :defined], (theirs @ (rotation * spreads))[:, :defined])
    return finding.with_reason("" if defined == ours.shape[1] else "components without variance are left out")


def compare(redone: Redone) -> Iterator[Finding]:
    """Compare scores, loadings, variances and the centring."""
    names = {role: str(slot) for role, slot in redone.record.results.items()}
    sdev, n_comps = redone.from_r("sdev"), redone.record.parameters["n_comps"]
    # Beyond the last component that is tied with one of ours, R's columns are not needed.
    width = n_comps + np.argmax(np.append(-np.diff(sdev[n_comps - 1 :]) > TIED * sdev[0], True))

    def leading(role: str) -> Floats:
        code = "outcome[[role]][, seq_len(width), drop = FALSE]"
        return np.asarray(redone.session.evaluate(code, outcome=redone.outcome, role=role, width=width))

    rotation = None
    if "scores" in redone.current:
        ours, theirs = redone.aligned("scores", leading("scores"))
        rotation = rotation_onto(np.asarray(ours[:, :n_comps], dtype=np.float64), theirs, sdev)
        yield compare_numbers(names["scores"], ours, theirs @ rotation if rotation.shape[1] == n_comps else theirs)
    if "loadings" in redone.current:
        ours, theirs = np.asarray(redone.stored("loadings"), np.float64), _over_genes(redone, leading("loadings"), 0)
        if ours.shape[1] != n_comps:
            yield compare_numbers(names["loadings"], ours, theirs[:, :n_comps])
        else:
            usable = rotation is not None and rotation.shape[1] == n_comps
            yield compare_loadings(names["loadings"], ours, theirs, sdev, rotation if usable else None)
    if "centering" in redone.current:
        code = "with(outcome$pca, cbind(center, if (isFALSE(scale)) 1 else scale))"
        theirs = _over_genes(redone, redone.session.evaluate(code, outcome=redone.outcome), np.nan)
        yield compare_numbers(names["centering"], redone.stored("centering"), theirs)
    if "summary" in redone.current:
        yield from _compare_summary(names["summary"], redone, sdev, n_comps)


def _over_genes(redone: Redone, theirs: Floats, unused: float) -> Floats:
    spread, present = np.full((redone.adata.n_vars, theirs.shape[1]), unused, np.float64), redone.here.genes >= 0
    spread[redone.here.genes[present]] = theirs[present]
    return spread


def _compare_summary(result: str, redone: Redone, sdev: Floats, n_comps: int) -> Iterator[Finding]:
    stored, variance, total = redone.stored("summary"), sdev[:n_comps] ** 2, sdev @ sdev
    expected = {
        "sdev": sdev[:n_comps],
        "variance": variance,
        "variance_ratio": variance / total,
        "total_variance": total,
    }
    yield from compare_values(result, stored, expected)
    # As variances: a cross product cannot resolve a standard deviation below 1e-8 of the first.
    known = np.asarray(stored["all_sdev"], dtype=np.float64)
    yield compare_numbers(f"{result}['all_sdev']", known * abs(known), sdev[: max(n_comps, len(known))] ** 2)
