"""Finding every bicluster that the data support, with no threshold or count to choose."""

from functools import partial

import numpy as np

from bulkit._core.progress import progress
from bulkit._core.threads import in_threads
from bulkit._core.types import Floats
from bulkit.biclust.background import centre_and_spread, standardize
from bulkit.biclust.chance import beyond_pairs, chance_score
from bulkit.biclust.field import BOLD_POOLING, CAUTIOUS_POOLING, LEAST_HANDICAP, Fields, Outlook, shared_information
from bulkit.biclust.redundancy import first_copies, first_replicates, varying_genes
from bulkit.biclust.refine import FEWEST_GENES, FEWEST_SAMPLES, Fit
from bulkit.biclust.result import Bicluster, distinct
from bulkit.biclust.select import resume, select
from bulkit.biclust.sides import as_found, as_sides, joined_sides
from bulkit.biclust.starts import candidates
from bulkit.biclust.ties import spread_ties

MOST_BICLUSTERS = 50  # unless more are asked for

_MOST_ROUNDS = 8
_NEGLIGIBLE = 0.02  # of the evidence so far


def auto(values: Floats, n: int | None, rng: np.random.Generator) -> list[Bicluster]:
    """Find up to ``n`` biclusters, best first."""
    samples, sample_of = np.unique(first_copies(values), return_inverse=True)
    values = values[samples]
    columns = varying_genes(values, FEWEST_SAMPLES + 1)
    if len(columns) < FEWEST_GENES:
        return []
    genes, gene_of = np.unique(first_copies(values.T[columns]), return_inverse=True)
    if len(genes) < FEWEST_GENES:
        return []
    values = spread_ties(_near_one(values.take(columns[genes], axis=1)), rng)
    found = _find(values, max(n or 0, MOST_BICLUSTERS), rng)
    return [one.with_copies(sample_of, gene_of).among(columns) for one in found[:n]]


def _near_one(values: Floats) -> Floats:
    """Scale by a power of two, which rounds nothing, so that the unit of the values cannot matter."""
    _, exponent = np.frexp(np.median(np.fmax.reduce(values) - np.fmin.reduce(values)))
    scaled: Floats = np.ldexp(values, -exponent)
    return scaled


def _find(values: Floats, limit: int, rng: np.random.Generator) -> list[Bicluster]:
    z = standardize(values, np.zeros(values.shape, bool))
    first = first_replicates(z)
    handicap = shared_information(z[np.unique(first)]) + LEAST_HANDICAP
    outlook = Outlook(CAUTIOUS_POOLING, handicap, centre_and_spread(z.T)[1], first)
    floor = chance_score(z, rng)
    fits = beyond_pairs(_search(Fields.of(z, outlook), floor, limit, rng), z, outlook, rng)
    found = _settle(values, fits, outlook, floor, limit) if fits else []
    # Replicates took no part in coherent patterns, and follow their first sample.
    genes = np.arange(z.shape[1])
    return distinct(joined_sides([one if one.direction else one.with_copies(first, genes) for one in found], len(z)))


def _settle(values: Floats, fits: list[Fit], outlook: Outlook, floor: float, limit: int) -> list[Bicluster]:
    """Fit everything again, against a background that the biclusters no longer distort."""
    covered = np.zeros(values.shape, bool)
    for fit in fits:
        covered[np.ix_(fit.samples, fit.genes)] = True
    fields = Fields.of(standardize(values, covered), outlook._replace(pooling=BOLD_POOLING))
    whole = fields.level.z.copy()
    settled = select(fields, in_threads(partial(resume, fields), fits), floor, limit)
    if shared_information(fields.level.z[~outlook.repeats]) > 0:  # Genes go together elsewhere too, as in tissue.
        return [side for fit in settled for side in as_sides(fit, whole)]
    return [as_found(fit) for fit in settled]


def _evidence(fits: list[Fit]) -> float:
    return sum(fit.score for fit in fits)


def _search(fields: Fields, floor: float, limit: int, rng: np.random.Generator) -> list[Fit]:
    """Search in rounds, each among the cells that earlier ones left, until one adds next to nothing."""
    found: list[Fit] = []
    with progress("Biclustering") as advance:
        for _ in range(_MOST_ROUNDS):
            new = select(fields, candidates(fields, rng), floor, limit - len(found))
            found += new
            advance()
            if len(found) >= limit or _evidence(new) <= _NEGLIGIBLE * _evidence(found):
                break
    return found
