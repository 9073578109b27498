"""Choosing, among many overlapping candidates, those that each explain cells of their own."""

import heapq

import numpy as np

from bulkit._core.interrupts import holding_ctrl_c
from bulkit.biclust.field import Fields
from bulkit.biclust.genes import LEVEL_PRIOR, MOST_COHERENT_NOISE, Prior
from bulkit.biclust.refine import Fit, refine

_TIGHT_NOISE = 0.1  # a pattern this tight may span any number of samples
_MOST_PARTS = 4
_MOST_OF = 0.85  # a score
_INSIDE = 0.8  # the share of its cells that a part must have in the whole


def select(fields: Fields, candidates: list[Fit], floor: float, limit: int, *, reconsider: bool = True) -> list[Fit]:
    """Take the best candidate, hide its cells in ``fields``, and repeat while scores stay above ``floor``.

    Hiding cells takes evidence from the others, so each is refined again when it comes up, and queues anew.
    To ``reconsider`` is to try the best as the other kind of pattern, and in parts, before taking it.
    """
    candidates = _without_twins([fit for fit in candidates if fit.score > floor])
    queue = [(-fit.score, order, -1, fit) for order, fit in enumerate(candidates)]
    chosen: list[Fit] = []
    while queue and len(chosen) < limit:
        _, order, refined_at, fit = heapq.heappop(queue)
        stale = refined_at < len(chosen)
        best = resume(fields, fit) if stale else _better_kind(fields, fit, reconsider)
        if not stale and best.score >= fit.score:
            for part in _parts(fields, best, candidates, floor) if reconsider else [best]:
                chosen.append(part)
                fields.hide(part.samples, part.genes)
        elif best.score > floor:
            heapq.heappush(queue, (-best.score, order, len(chosen), best))
    return chosen


@holding_ctrl_c()
def resume(fields: Fields, fit: Fit) -> Fit:
    """Refine a fit on fields that have changed. Replicates count once in its score."""
    refined = refine(fields.level if fit.level else fields.coherent, fit, 0, 0)
    return refined._replace(score=refined.score * fields.outlook.independent_share(refined.samples))


def _as_other_kind(fields: Fields, fit: Fit) -> Fit:
    """Start anew from a fit's members. The high corner of a shift pattern passes for a level, and the reverse."""
    block = np.nan_to_num((fields.coherent if fit.level else fields.level).z[np.ix_(fit.samples, fit.genes)])
    if not fit.level:
        level = float(np.abs(block.mean(axis=0)).mean())
        return fit._replace(level=True, profile=np.full(len(block), level), prior=LEVEL_PRIOR)
    profile = (block * np.sign(fit.slopes)).mean(axis=1)
    prior = Prior(MOST_COHERENT_NOISE / 2, 0.0, 4.0, 0.02, fit.prior.inverted_share)
    return fit._replace(level=False, profile=profile - profile.mean(), prior=prior)


def _better_kind(fields: Fields, fit: Fit, reconsider: bool) -> Fit:
    kinds = [fit, resume(fields, _as_other_kind(fields, fit))] if reconsider else [fit]
    local = (kind for kind in kinds if _is_local(kind, len(fields.level.z)))
    return max(local, key=lambda kind: kind.score, default=fit._replace(score=-np.inf))


def _is_local(fit: Fit, n_samples: int) -> bool:
    """Tell a bicluster from a loose module of genes that go together in nearly all samples."""
    if fit.level or fit.prior.noise < _TIGHT_NOISE:
        return True
    return fit.prior.noise < MOST_COHERENT_NOISE and len(fit.samples) <= 0.75 * n_samples


def _parts(fields: Fields, whole: Fit, candidates: list[Fit], floor: float) -> list[Fit]:
    """Break up a fusion: give the candidates inside ``whole`` instead, if together they explain more.

    Offsets and slopes can also bend a coherent pattern around a level and bits of its neighbours. So levels that
    explain most of it are enough.
    """
    inside = [fit for fit in candidates if _is_inside(fit, whole) and _size(fit) < 0.75 * _size(whole)]

    def explain(parts: list[Fit]) -> bool:
        in_levels = 0 if whole.level else sum(fit.score for fit in parts if fit.level)
        return max(sum(fit.score for fit in parts), in_levels / _MOST_OF) > whole.score

    if not explain(inside):
        return [whole]
    parts = select(fields.copy(), inside, floor, _MOST_PARTS, reconsider=False)
    parts = [fit for fit in parts if _is_inside(fit, whole)]
    return parts if explain(parts) else [whole]


def _without_twins(fits: list[Fit]) -> list[Fit]:
    """Sort by falling score, and keep one of the many starts that ended in the same place."""
    kept: list[Fit] = []
    for fit in sorted(fits, key=lambda fit: -fit.score):
        if not any(other.level == fit.level and _is_inside(fit, other) and _is_inside(other, fit) for other in kept):
            kept.append(fit)
    return kept


def _size(fit: Fit) -> int:
    return len(fit.samples) * len(fit.genes)


def _is_inside(part: Fit, whole: Fit) -> bool:
    share = len(np.intersect1d(part.samples, whole.samples, assume_unique=True)) / len(part.samples)
    if share > _INSIDE:
        share *= len(np.intersect1d(part.genes, whole.genes, assume_unique=True)) / len(part.genes)
    return share > _INSIDE
