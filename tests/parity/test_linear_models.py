"""The pieces of the moderated tests, each against R's own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bulkit.stats.block_correlation import consensus_correlation
from bulkit.stats.linear_fits import LinearModel, as_given
from bulkit.stats.variance_priors import prior_by_likelihood, prior_by_moments, robust_prior
from bulkit.stats.weighted_fits import Observations, weighted_fit

pytestmark = pytest.mark.r


def variances(n_genes, prior_df, *, unequal=False, outliers=0):
    rng = np.random.default_rng(n_genes)
    df = rng.integers(2, 9, n_genes).astype(float) if unequal else np.full(n_genes, 6.0)
    mean = rng.uniform(2, 12, n_genes)
    values = rng.f(df, prior_df) * (np.exp(-mean / 5) if prior_df < 100 else 1)
    values[:outliers] *= 40
    return values, df, mean


@pytest.mark.parametrize("n_genes", [4, 12, 40, 1500])
@pytest.mark.parametrize(("prior_df", "outliers"), [(4, 0), (10, 3), (1e6, 0), (1e6, 3)])
@pytest.mark.parametrize("unequal", [False, True])
def test_the_priors_by_moments_are_limmas(r, n_genes, prior_df, outliers, unequal):
    values, df, mean = variances(n_genes, prior_df, unequal=unequal, outliers=outliers)
    for covariate in (None, mean):
        # R stops the robust search at 1e-8 of df / (1 + df).
        for ours, theirs, tolerance in [(prior_by_moments, "fitFDist", 1e-8), (robust_prior, "fitFDistRobustly", 1e-5)]:
            code = f"fit <- limma::{theirs}(x, df, covariate); n <- length(x)"
            code += "; cbind(c(fit$df2.shrunk, rep(fit$df2, n))[1:n], rep_len(fit$scale, n))"
            expected = r(code, x=values, df=df, covariate=covariate)
            for found, wanted in zip(ours(values, df, covariate), expected.T, strict=True):
                assert_allclose(found, wanted, rtol=tolerance, err_msg=f"{theirs}, trend={covariate is not None}")


@pytest.mark.parametrize(
    ("prior_df", "limma_3_68"),
    [
        (1, (2.00062098866, 0.434856095696)),
        (8, (3.91371455009, 0.18838538655)),
        (1e6, (45.8776775277, 0.865556658355)),
    ],
)
def test_the_prior_for_unequal_df_is_current_limmas(prior_df, limma_3_68):
    values, df, _ = variances(500, prior_df, unequal=True)
    values[:2] = 1e-30
    assert_allclose(prior_by_likelihood(values, df), limma_3_68, rtol=1e-7)  # of fitFDistUnequalDF1(values, df)


@pytest.mark.parametrize(("sizes", "missing"), [([2] * 4, 0), ([3, 3, 2, 4, 1, 3], 0), ([3] * 6, 0.1)])
@pytest.mark.parametrize("weighted", [False, True])
def test_correlated_samples_are_fitted_as_in_limma(r, sizes, missing, weighted):
    rng = np.random.default_rng(1)
    subjects = np.repeat(np.arange(len(sizes)), sizes)
    design = np.column_stack([np.ones(len(subjects)), np.arange(len(subjects)) % 2])
    x = rng.normal(size=(len(subjects), 150)) + rng.normal(size=(len(sizes), 150))[subjects]
    weights = (rng.uniform(0.5, 2, x.shape) if weighted else np.ones(x.shape)) * (rng.random(x.shape) >= missing)
    model = LinearModel(design)
    observations = Observations(x, as_given, np.zeros((2, 150)), lambda *_: weights)

    correlation = consensus_correlation(observations, model, subjects, np.ones(150, dtype=bool))
    fit = weighted_fit(observations, model, model.translate([np.array([[0, 1.0]])]), subjects, correlation)

    given = {"x": np.where(weights > 0, x, np.nan).T, "design": design, "block": subjects, "w": weights.T}
    expected = r("limma::duplicateCorrelation(x, design, block = block, weights = w)$consensus", **given)
    assert correlation == pytest.approx(expected, abs=1e-4)  # R stops short of each gene's maximum.
    code = "f <- limma::lmFit(x, design, block = block, correlation = rho, weights = w)"
    expected = r(f"{code}; unname(cbind(f$coef[, 2], f$stdev.unscaled[, 2]^2, f$sigma^2))", rho=correlation, **given)
    assert_allclose(np.column_stack([*fit.estimates[0][:2], fit.residual_squares / fit.df]), expected, rtol=1e-9)


@pytest.mark.parametrize("sizes", [[6, 4, 2], [5, 3, 3, 1], [2, 2, 2, 2, 2, 1, 1], [110, 4, 3]])
def test_of_two_peaks_the_correlation_is_at_the_one_that_limma_reaches(r, sizes):
    rng = np.random.default_rng(2)
    subjects = np.repeat(np.arange(len(sizes)), sizes)
    design = np.column_stack([np.ones(len(subjects)), subjects % 2 if len(sizes) > 3 else np.arange(len(subjects)) % 2])
    x = rng.normal(size=(len(subjects), 1000)) + 0.6 * rng.normal(size=(len(sizes), 1000))[subjects]

    observations = Observations(x, as_given, np.zeros((2, 1000)))
    correlation = consensus_correlation(observations, LinearModel(design), subjects, np.ones(1000, dtype=bool))

    expected = r("limma::duplicateCorrelation(x, d, block = block)$consensus", x=x.T, d=design, block=subjects)
    assert correlation == pytest.approx(expected, abs=1e-3)  # R's steps can still leap to the other in a few genes.
