"""Turning fits into biclusters.

Against independent noise a level ends where its samples end. In tissue, genes go on varying together in the other
samples too: the fit is the far end of an axis, such as from one tumour type to another. The search then sees only
the core of a group. So the samples are divided along the axis, and each side is reported with the genes that it has up.
"""

import numpy as np

from bulkit._core.types import Floats, Mask
from bulkit.biclust.field import Singles
from bulkit.biclust.refine import FEWEST_GENES, FEWEST_SAMPLES, Fit
from bulkit.biclust.result import Bicluster

_MARKER_NATS = 10.0  # the evidence for two means against one that lets a gene draw the line
_FEW = 0.1  # a smaller share of genes in the other direction does not change the name
_SMALLEST_SIDE = 0.15  # of the samples; the rest of a smaller group is no group of its own
_STRAYS = 0.1  # of the smaller side: two divisions that differ in no more samples are the same


def as_found(fit: Fit) -> Bicluster:
    """Report a fit with its own members."""
    down = fit.slopes < 0
    direction = "down" if down.mean() > 1 - _FEW else "up" if down.mean() < _FEW else "up_down"
    inverted = down if down.mean() <= 0.5 or (fit.level and direction == "up_down") else ~down
    return Bicluster(fit.samples, fit.genes, fit.genes[inverted], fit.score, direction if fit.level else "")


def as_sides(fit: Fit, z: Singles) -> list[Bicluster]:
    """Report a level as the end of an axis: one bicluster, or two if both sides have genes of their own."""
    if not fit.level or len(z) < 2 * FEWEST_SAMPLES:
        return [as_found(fit)]
    inside, down = _divide(z[:, fit.genes].astype(np.float64), np.sign(fit.slopes)), fit.slopes < 0
    if min(down.sum(), (~down).sum()) < FEWEST_GENES or inside.mean() <= _SMALLEST_SIDE:
        return [as_found(fit._replace(samples=np.flatnonzero(inside)))]
    return [
        Bicluster(np.flatnonzero(side), fit.genes[up], score=fit.score * up.mean(), direction="up")
        for side, up in ((inside, ~down), (~inside, down))
    ]


def joined_sides(found: list[Bicluster], n_samples: int) -> list[Bicluster]:
    """Pool the levels that divide the samples alike, and report each side with the genes that it has up.

    Between two groups of like size, chance decides which is a gene's background. The search then finds some genes
    as up in one group, and others of the same kind as down in the other.
    """
    groups: list[tuple[Mask, list[Bicluster]]] = []
    for one in sorted((one for one in found if one.direction), key=lambda one: -one.score):
        inside = np.isin(np.arange(n_samples), one.samples)
        group = next((members for side, members in groups if _same_division(side, inside)), None)
        if group is None:
            groups.append((inside, [one]))
        else:
            group.append(one)
    pooled = [side for inside, members in groups for side in _pooled(inside, members)]
    return pooled + [one for one in found if not one.direction]


def _same_division(a: Mask, b: Mask) -> bool:
    return bool(min(np.sum(a != b), np.sum(a == b)) <= _STRAYS * min(a.sum(), (~a).sum()))


def _pooled(inside: Mask, levels: list[Bicluster]) -> list[Bicluster]:
    same_side = np.array([inside[one.samples].mean() > 0.5 for one in levels])
    one_each = len(levels) == 2 and not same_side.all() and levels[0].direction == levels[1].direction != "up_down"
    if len(levels) == 1 or one_each:
        return levels
    falls = np.array([one.direction == "down" for one in levels])
    up = np.concatenate([(one.signs > 0) == rises for one, rises in zip(levels, same_side != falls, strict=True)])
    evidence = np.concatenate([np.full(len(one.genes), one.score / len(one.genes)) for one in levels])
    genes = np.concatenate([one.genes for one in levels])
    sides = (
        Bicluster(np.flatnonzero(side), np.unique(genes[own]), score=evidence[own].sum(), direction="up")
        for side, own in ((inside, up), (~inside, ~up))
    )
    return [one for one in sides if len(one.genes) >= FEWEST_GENES and len(one.samples) >= FEWEST_SAMPLES] or levels


def _divide(block: Floats, signs: Floats) -> Mask:
    """Split the samples by two-means on the signed sum of the genes that best tell the two sides apart."""
    block = np.nan_to_num(block - np.nanmean(block, axis=0))
    block /= block.std(axis=0) + 1e-9
    inside = _upper_group((block * signs).sum(axis=1))
    for _ in range(5):
        correlations = block[inside].mean(axis=0) * np.sqrt(inside.sum() / (~inside).sum())
        nats = -len(block) / 2 * np.log1p(-np.minimum(correlations**2, 0.99))
        markers = nats >= min(_MARKER_NATS, np.sort(nats)[-FEWEST_GENES])
        inside = _upper_group((block[:, markers] * signs[markers]).sum(axis=1))
    return inside


def _upper_group(values: Floats) -> Mask:
    """Cut where the variance between the two groups is largest."""
    order = np.argsort(-values, kind="stable")
    sizes = np.arange(FEWEST_SAMPLES, len(values) - FEWEST_SAMPLES + 1)
    between = np.cumsum(values[order] - values.mean())[sizes - 1] ** 2 / (sizes * (len(values) - sizes))
    return np.isin(np.arange(len(values)), order[: sizes[between.argmax()]])
