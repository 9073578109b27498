"""Test problems for biclustering in the manner of published benchmarks, matrices with no structure, and cancer sets.

The generators follow the papers' descriptions loosely and are not their data. Matrices are samples by genes.
"""

import os
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm

from bulkit.biclust.result import Bicluster, from_masks

DATA = Path(os.environ.get("BULKIT_TEST_DATA", "."))
CANCER_SETS = Path(os.environ.get("BULKIT_CANCER_SETS", DATA / "biclustering/cancer"))


@cache
def prostate():
    table = pd.read_csv(DATA / "prostate/GDS2545_108.csv.gz", index_col=0).drop(columns="IDENTIFIER")
    return np.log2(table.to_numpy().T.clip(1))


@cache
def cancer_sets():
    """Give the log-scale matrix and the classes of each set of de Souto et al. (2008)."""
    sets = {}
    for path in sorted(CANCER_SETS.glob("*.txt")):
        table = pd.read_csv(path, sep="\t", header=None, index_col=0, dtype=str)
        values = table.iloc[1:].to_numpy(float).T
        sets[path.stem] = (np.log2(values) if values.min() > 0 else values, table.iloc[0].to_numpy())
    return sets


def class_score(classes, found):
    """Average each class's best Jaccard index with the samples of the first ten biclusters, weighted by class size."""
    score = 0.0
    for label in set(classes):
        members = set(np.flatnonzero(classes == label))
        matches = [len(members & set(b.samples)) / len(members | set(b.samples)) for b in found[:10]]
        score += max(matches, default=0) * len(members) / len(classes)
    return score


def shuffled(rng, values, genes=500):
    return rng.permuted(values[:, rng.permutation(values.shape[1])[:genes]], axis=0)


def diagonal(count, samples, genes, shared_samples=0, shared_genes=0):
    return [
        Bicluster(np.arange(samples) + k * (samples - shared_samples), np.arange(genes) + k * (genes - shared_genes))
        for k in range(count)
    ]


def modules(rng, noise, overlap=0, width=10):
    """Ten modules of ones among zeros, after Prelić et al. (2006)."""
    truth = diagonal(10, width + overlap, 10 + overlap, overlap, overlap)
    values = np.zeros((10 * width + overlap, 100 + overlap))
    for block in truth:
        values[block.cells] = 1
    return values + rng.normal(0, noise, values.shape), truth


def blocks(rng, pattern, noise=0.0, count=3, shape=(200, 500), size=(50, 50), overlap=0, background="normal"):
    """Blocks with normal effects, and noise over the whole matrix, after Eren et al. (2013)."""
    truth = diagonal(count, *size, overlap, overlap)
    values = rng.normal(size=shape) if background == "normal" else rng.uniform(-1.73, 1.73, shape)
    for block in truth:
        profile, offset, slope = rng.normal(size=(size[0], 1)), rng.normal(size=size[1]), rng.normal(size=size[1])
        if pattern == "plaid":
            values[block.cells] += rng.choice([-3, 3]) + (offset + profile) / 2
        else:
            patterns = {"zero": 0, "up": 5, "shift": offset + profile, "scale": slope * profile}
            values[block.cells] = patterns.get(pattern, offset + slope * profile)
    return values + rng.normal(0, noise, shape), truth


def factors(rng, terms=None):
    """Ten sparse products that add up under strong noise, after Hochreiter et al. (2010). ``terms`` collects them."""
    values, truth = rng.normal(0, 3, (100, 1000)), []
    for _ in range(10):
        samples, genes = rng.permutation(100)[: rng.integers(5, 26)], rng.permutation(1000)[: rng.integers(10, 211)]
        factor, loading = rng.normal(0, 0.2, 100), rng.normal(0, 0.2, 1000)
        factor[samples] = rng.normal(2, 1, len(samples))
        loading[genes] = rng.normal(3, 1, len(genes)) * rng.choice([-1, 1], len(genes))
        values += np.outer(factor, loading)
        if terms is not None:
            terms.append((factor, loading))
        truth.append(Bicluster(np.sort(samples), np.sort(genes)))
    return values, truth


def factors_by_oracle(rng):
    """Give the true biclusters of `factors`, and each sample's and gene's Bayes decision if all else were known."""
    values, truth = factors(rng, terms := [])
    noise, found = values - sum(np.outer(*term) for term in terms), []

    def members(estimates, regressor, mean, share, sides):
        error = 9 / (regressor @ regressor)
        inside = share / sides * norm.pdf(estimates, mean, (1 + error) ** 0.5)
        return np.flatnonzero(inside > (1 - share) * norm.pdf(estimates, 0, (0.04 + error) ** 0.5))

    for true, (factor, loading) in zip(truth, terms, strict=True):
        samples = members(factor + noise @ loading / (loading @ loading), loading, 2, len(true.samples) / 100, 1)
        genes = members(abs(loading + factor @ noise / (factor @ factor)), factor, 3, len(true.genes) / 1000, 2)
        found.append(Bicluster(samples, genes))
    return truth, found


def subtypes(rng):
    """Log counts in which three subtypes of 5 to 45% of the samples raise their markers fourfold."""
    means = np.exp(rng.normal(4, 1.5, 3000)) * np.exp(rng.normal(0, 0.3, (60, 1)))
    truth = [
        Bicluster(np.sort(rng.permutation(60)[:width]), np.arange(60) + 60 * k) for k, width in enumerate((6, 15, 27))
    ]
    for block in truth:
        means[block.cells] *= 4
    return np.log2(1 + rng.negative_binomial(8, 8 / (8 + means))), truth


def groups(rng, count, share):
    """Draw groups of five samples that each raise or lower a random ``share`` of the genes, so many are in several."""
    samples, genes = np.eye(count).repeat(5, axis=0), rng.random((2000, count)) < share
    effects = genes * rng.uniform(2, 4, genes.shape) * rng.choice([-1, 1], genes.shape)
    return rng.normal(samples @ effects.T), from_masks(samples, genes)


OTHER_DESIGNS = {
    "modules, no noise": partial(modules, noise=0),
    "modules, 5 samples, noise 0.25": partial(modules, noise=0.25, width=5),
    "modules, overlap 4": partial(modules, noise=0.1, overlap=4),
    "modules, overlap 8": partial(modules, noise=0, overlap=8),
    **{f"50 × 50 {name}": partial(blocks, pattern=name) for name in ("zero", "up", "shift", "scale", "both", "plaid")},
    **{f"50 × 50 {name}, noise 0.75": partial(blocks, pattern=name, noise=0.75) for name in ("zero", "shift", "both")},
    "50 × 50 shift, overwritten by half": partial(blocks, pattern="shift", noise=0.2, overlap=25),
    "50 × 50 up, overlap by half": partial(blocks, pattern="up", noise=0.5, overlap=25),
    "50 × 50 plaid, overlap by half": partial(blocks, pattern="plaid", overlap=25),
    **{
        f"20 × 8 {name} in 1000 × 50": partial(blocks, pattern=name, noise=0.05, shape=(50, 1000), size=(8, 20))
        for name in ("shift", "both")
    },
    "100 × 8 shift in 2000 × 16": partial(blocks, pattern="shift", noise=0.2, count=2, shape=(16, 2000), size=(8, 100)),
    "60 × 20 up in 150 × 50": partial(blocks, pattern="plaid", count=2, shape=(50, 150), size=(20, 60)),
    "15 × 15 shift in uniform": partial(blocks, pattern="shift", shape=(100, 200), size=(15, 15), background="uniform"),
    "sparse factors": factors,
    "subtypes in counts": subtypes,
    **{f"ten groups, each with {p:.0%} of the genes": partial(groups, count=10, share=p) for p in (0.1, 0.2, 0.4)},
}


def log_counts(rng, shape=(100, 500), depths=0.3, divided=False):
    """Mostly weak genes, unfiltered. Divided by the depth, they are the CPM of a library of 20,000 such genes."""
    means = rng.lognormal(2, 2, shape[1]) * rng.lognormal(0, depths, (shape[0], 1))
    counts = rng.poisson(means * rng.gamma(8, 1 / 8, shape))
    return np.log2(1 + (50 * counts / counts.mean(axis=1, keepdims=True) if divided else counts))


NULLS = {
    "Gaussian": lambda rng: rng.normal(size=(100, 500)),
    "heavy-tailed": lambda rng: rng.standard_t(3, (100, 500)),
    "skewed": lambda rng: rng.lognormal(size=(100, 500)),
    "per-sample offsets": lambda rng: rng.normal(size=(100, 500)) + rng.normal(size=(100, 1)),
    "offsets, unequal genes": lambda rng: (
        rng.normal(0, rng.lognormal(0, 0.7, 500), (100, 500)) + rng.normal(size=(100, 1))
    ),
    "unequal samples": lambda rng: rng.normal(0, rng.lognormal(0, 0.3, (100, 1)), (100, 500)),
    "four noisy samples": lambda rng: rng.normal(size=(100, 500)) * np.repeat([3, 1], [4, 96])[:, None],
    "unequal contrast": lambda rng: (
        rng.normal(rng.normal(0, 2, 500), 0.3, (100, 500)) * rng.lognormal(0, 0.1, (100, 1))
    ),
    "technical duplicates": lambda rng: rng.normal(rng.normal(size=(50, 500)).repeat(2, axis=0), 0.3),
    "log counts, unequal depth": log_counts,
    "log counts, very unequal depth": partial(log_counts, depths=0.7),
    "log CPM, very unequal depth": partial(log_counts, depths=0.7, divided=True),
    "log CPM, 8 samples": partial(log_counts, shape=(8, 5000), divided=True),
    "shuffled prostate": lambda rng: shuffled(rng, prostate()),
    "shuffled cancer sets": lambda rng: shuffled(rng, list(cancer_sets().values())[rng.integers(8)][0], 2000),
}
