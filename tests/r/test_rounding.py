"""On tiny studies, scaling leaves many values equal but for rounding. That is no difference; an error still is."""

import warnings
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from sharing import status_of
from studies import counts

import bulkit as bk
from bulkit.r import _pieces, _replay

pytestmark = pytest.mark.r

STEPS = {
    "cdf": partial(bk.pp.reference_cdf, groupby="condition", reference="control"),
    "zscore": bk.pp.zscore,
    "minmax": bk.pp.minmax,
    "quantiles": bk.pp.quantile_normalize,
    "batch": partial(bk.pp.remove_batch, batch="batch", keep="condition"),
    "variable": partial(bk.pp.variable_genes, by="mad"),
    "qc": partial(bk.tl.sample_qc, groupby="condition"),
    "pca": bk.tl.pca,
    "hclust": bk.tl.hclust,
    "wilcoxon": partial(bk.tl.rank_genes, groupby="condition", method="wilcoxon"),
}


def after(names, n_samples, seed):
    adata = counts(n_samples, 40, seed)
    bk.pp.log2(adata)
    for name in names:
        with warnings.catch_warnings(action="ignore", category=bk.BulkitWarning), suppress(bk.InputError):
            STEPS[name](adata)
    return adata


@pytest.mark.parametrize(
    ("chain", "n_samples", "seed"),
    [
        ("cdf zscore zscore quantiles hclust", 4, 1068),
        ("cdf cdf quantiles quantiles", 6, 2219),
        ("cdf zscore wilcoxon minmax", 4, 2554),
        ("cdf zscore batch minmax", 4, 2418),
        ("cdf zscore batch cdf", 6, 4964),
        ("cdf zscore batch minmax qc", 4, 1084),
    ],
)
def test_rounding_is_not_blamed(chain, n_samples, seed):
    verification = bk.r.verify(after(chain.split(), n_samples, seed))
    assert verification.verdict != "differs", verification


def test_random_chains_are_never_blamed_and_mostly_confirmed():
    verdicts = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        chain = ["cdf", *rng.choice(list(STEPS), 4)]
        verdicts.append(bk.r.verify(after(chain, int(rng.choice([4, 6])), seed)).verdict)
        assert verdicts[-1] != "differs", (seed, chain)
    assert verdicts.count("confirmed") >= 30


def test_wrong_ranks_are_blamed_while_the_ranked_matrix_is_stored():
    adata = after(["cdf", "zscore", "wilcoxon"], 4, 2554)
    assert bk.r.verify(adata).ok
    adata.uns["rank_genes_groups"]["pvals"]["treated"][0] /= 2
    assert status_of(bk.r.verify(adata), "uns['rank_genes_groups']['pvals']") == {"differs"}


def test_ties_that_the_counts_had_excuse_nothing(monkeypatch):
    adata = counts(6, 40)
    adata.X = adata.X + np.random.default_rng(0).random(adata.shape)
    adata.X[:, :5] = adata.X[:, :1]
    bk.pp.set_scale(adata, "log2")
    STEPS["batch"](adata)
    bk.pp.quantile_normalize(adata)
    assert bk.r.verify(adata).ok
    other = _pieces.pieces()["pp.quantile_normalize"].replace("ties = TRUE", "ties = FALSE")
    monkeypatch.setattr(_replay, "pieces", lambda: {**_pieces.pieces(), "pp.quantile_normalize": other})
    assert status_of(bk.r.verify(adata), "X") == {"differs"}
