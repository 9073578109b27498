"""What the search finds by chance, which a bicluster has to beat."""

import numpy as np

from bulkit._core.types import Floats, Integers
from bulkit.biclust.field import CAUTIOUS_POOLING, LEAST_HANDICAP, Fields, Outlook
from bulkit.biclust.refine import Fit
from bulkit.biclust.starts import candidates

_INDEPENDENT = 0.75  # of a fit's samples


def chance_score(z: Floats, rng: np.random.Generator, first_replicate: Integers | None = None) -> float:
    """Give a score safely above what the search reaches where genes have nothing to do with each other."""
    first = np.arange(len(z)) if first_replicate is None else first_replicate
    outlook = Outlook(CAUTIOUS_POOLING, LEAST_HANDICAP, np.ones(len(z)), first)
    shuffled = Fields.of(rng.permuted(z, axis=0)[first], outlook)
    return max(10.0, *(1.5 * fit.score + 25 for fit in candidates(shuffled, rng, 0.3)))


def beyond_pairs(fits: list[Fit], z: Floats, outlook: Outlook, rng: np.random.Generator) -> list[Fit]:
    """Drop the fits that chance would give where samples come in pairs, each of which shows one thing twice.

    Three or more replicates are a group of their own, whose markers are a finding.
    """
    first = outlook.first_replicate
    paired = np.bincount(first)[first] == 2
    shares = [outlook.independent_share(fit.samples) for fit in fits]
    if not paired.any() or min(shares, default=1) > _INDEPENDENT:
        return fits
    floor = chance_score(z, rng, np.where(paired, first, np.arange(len(z))))
    return [fit for fit, share in zip(fits, shares, strict=True) if share > _INDEPENDENT or fit.score / share > floor]
