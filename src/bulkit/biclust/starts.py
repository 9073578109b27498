"""Where the search for a bicluster begins. Each start grows from one gene."""

from functools import partial

import numpy as np

from bulkit._core.compiled import vectorized
from bulkit._core.interrupts import holding_ctrl_c
from bulkit._core.threads import in_threads
from bulkit._core.types import Floats, Integers
from bulkit.biclust.field import Field, Fields, Singles
from bulkit.biclust.genes import LEVEL_PRIOR, MOST_COHERENT_NOISE, Prior, fit_genes
from bulkit.biclust.refine import FEWEST_GENES, FEWEST_SAMPLES, Fit, log_choose, refine

_NEARBY = 1000
_NO_GENES = np.empty(0, np.intp)


def candidates(fields: Fields, rng: np.random.Generator, effort: float = 1.0) -> list[Fit]:
    """Grow many starts; fewer in a large matrix, where each costs more."""
    starts = int(effort * np.clip(3e7 / fields.level.z.size, 120, 500))
    return in_threads(partial(_grow, fields, seed=int(rng.integers(2**63))), range(starts))


@holding_ctrl_c()
def _grow(fields: Fields, number: int, seed: int) -> Fit:
    """Draw a start and refine it. The kinds of start take turns by ``number``."""
    rng = np.random.default_rng([seed, number])
    n_samples, n_genes = fields.level.z.shape
    height = _size(rng, min(FEWEST_GENES + 2, n_genes), min(40, n_genes / 4))
    width = _size(rng, FEWEST_SAMPLES + 1, n_samples / 2)
    start = _STARTS[number % len(_STARTS)](fields, rng, height, width)
    if len(start.samples) < FEWEST_SAMPLES:
        return start
    field = fields.level if start.level else fields.coherent
    if n_genes < 3 * _NEARBY:
        return refine(field, start, height, width)
    return _refine_nearby(field, start, height, width)


def _refine_nearby(field: Field, start: Fit, height: int, width: int) -> Fit:
    """Refine among the genes that fit the start best. Most starts lead nowhere, and this finds out cheaply."""
    if len(start.genes):  # It spans all samples, where a covariance is far cheaper than a fit.
        gains = np.abs(_covariances(field.z, start.profile)).astype(np.float64)
    else:
        gains = fit_genes(field, start.samples, start.profile, start.prior, start.level).gain
    nearby = np.union1d(np.argpartition(-gains, _NEARBY)[:_NEARBY], start.genes)
    part = Field(field.z.take(nearby, axis=1), field.log_density.take(nearby, axis=1))
    fit = refine(part, start._replace(genes=nearby.searchsorted(start.genes)), height, width)
    underpaid = log_choose(len(gains), len(fit.genes)) - log_choose(len(nearby), len(fit.genes))
    fit = fit._replace(score=fit.score - underpaid, genes=nearby[fit.genes])
    return refine(field, fit, 0, 0) if len(fit.genes) > _NEARBY / 2 else fit


def _size(rng: np.random.Generator, low: float, high: float) -> int:
    """Draw uniformly on the log scale."""
    return round(float(low * max(high / low, 1.0) ** rng.random()))


def _start(level: bool, samples: Integers, profile: Floats, prior: Prior, genes: Integers = _NO_GENES) -> Fit:
    return Fit(-np.inf, level, samples.copy(), profile, genes, np.empty(0), prior)


def _some_genes(z: Singles, rng: np.random.Generator) -> Singles:
    """Draw a few genes or many, so that the best of them is now an ordinary gene and now a striking one."""
    return z.T[rng.integers(z.shape[1], size=_size(rng, 1, 100))]


def _extremes(fields: Fields, rng: np.random.Generator, height: int, width: int) -> Fit:
    """Start from the samples in which a gene is highest, or lowest."""
    genes = _some_genes(fields.level.z, rng)
    genes = np.fmax(np.concatenate([genes, -genes]), 0)
    levels = np.sort(genes, axis=1)[:, -width:].mean(axis=1)
    samples = np.argsort(genes[levels.argmax()], kind="stable")[-width:]
    return _start(True, samples, np.full(len(samples), max(float(levels.max()), 1.0)), LEVEL_PRIOR)


def _plateau(fields: Fields, rng: np.random.Generator, height: int, width: int) -> Fit:
    """Start from the samples in which a gene is most nearly constant."""
    genes = _some_genes(fields.coherent.z, rng)
    ordered = np.sort(genes, axis=1)
    spans = np.fmin(ordered[:, width - 1 :] - ordered[:, : 1 - width], np.inf)
    gene, first = divmod(int(spans.argmin()), spans.shape[1])
    samples = np.argsort(genes[gene], kind="stable")[first : first + width]
    return _start(False, samples, np.zeros(width), Prior(0.2, 0.0, 1.0, 0.01, 0.01))


def _neighbours(fields: Fields, rng: np.random.Generator, height: int, width: int) -> Fit:
    """Start from the genes that covary most with a gene, in the same direction or in both."""
    z, mirrored = fields.coherent.z, rng.random() < 0.5
    covariances = _covariances(z, z[:, rng.integers(z.shape[1])].astype(np.float64))
    genes = np.sort(np.argpartition(-np.abs(covariances) if mirrored else -covariances, height - 1)[:height])
    profile = np.nan_to_num(z[:, genes] * np.sign(covariances[genes])).astype(np.float64).mean(axis=1)
    prior = Prior(MOST_COHERENT_NOISE, 0.0, 0.1, 0.02, 0.5 if mirrored else 0.01)
    return _start(False, np.arange(len(z)), profile, prior, genes)


@vectorized
def _covariances(z: Singles, profile: Floats) -> Singles:
    products = np.zeros(z.shape[1], np.float32)
    for sample in range(len(z)):
        row, value = z[sample], np.float32(profile[sample])
        for gene in range(len(row)):
            product = row[gene] * value
            products[gene] += product if product == product else np.float32(0)
    return products


_STARTS = (_extremes, _neighbours, _extremes, _neighbours, _plateau)
