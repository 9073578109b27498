import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from studies import assert_close, counts, snapshot

import bulkit as bk

TREATED = np.array([0, 0, 0, 0, 1, 1, 0, 0, 1, 1, 1, 1])
RUN = np.repeat([1, 2], 6)


def study(noise=0.1, **columns):
    """Treatment adds 2 and the second run adds 3; most treated samples are in the second run."""
    values = 8 + (2 * TREATED + 3 * (RUN == 2))[:, None] + np.random.default_rng(0).normal(0, noise, (12, 200))
    sheet = {"treated": TREATED.astype(bool), "run": RUN, **columns}
    adata = AnnData(values, pd.DataFrame(sheet, [f"s{i}" for i in range(12)]))
    bk.pp.set_scale(adata, "log2")
    return adata


def treatment_effect(adata):
    return adata.X[TREATED == 1].mean() - adata.X[TREATED == 0].mean()


@pytest.mark.parametrize("method", ["linear", "combat"])
def test_the_batch_goes_and_only_a_kept_condition_stays(method):
    protected, unprotected = study(), study()
    bk.pp.remove_batch(protected, "run", keep="treated", method=method)
    bk.pp.remove_batch(unprotected, "run", keep=None, method=method)

    assert np.abs(protected.X.mean(axis=1) - (9.5 + 2 * TREATED)).max() < 0.05
    assert treatment_effect(unprotected) < 1.85
    assert bk.get.history(protected)["parameters"].iloc[-1] == {"batch": "run", "keep": ["treated"], "method": method}


def test_gaps_stay_and_do_not_bias_the_fit():
    adata = study(noise=0)
    adata.X[np.random.default_rng(1).random(adata.shape) < 0.05] = np.nan
    adata = AnnData(adata.X, adata.obs)
    bk.pp.set_scale(adata, "log2")
    expected = np.where(np.isnan(adata.X), np.nan, (9.5 + 2 * TREATED)[:, None])
    bk.pp.remove_batch(adata, "run", keep="treated")

    assert_close(adata.X, expected)


@pytest.mark.parametrize("method", ["linear", "combat"])
def test_a_constant_gene_stays_exactly_constant(method):
    adata = AnnData(np.column_stack([np.full(12, 7.1), study().X]), study().obs)
    bk.pp.set_scale(adata, "log2")
    bk.pp.remove_batch(adata, "run", keep="treated", method=method)

    assert (adata.X[:, 0] == 7.1).all()
    assert np.isfinite(adata.X).all()


@pytest.mark.parametrize("method", ["linear", "combat"])
@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (TREATED, "'other' is confounded with 'treated'"),
        (TREATED * 2 + np.arange(12) % 2, "'other' is confounded with 'treated'"),
        ("same", "nothing to remove"),
        ([None, *RUN[1:]], "no value for 1 of 12 samples: 's0'"),
    ],
)
def test_unusable_batches_are_refused(method, batch, message):
    adata = study(other=batch)
    before = snapshot(adata)
    with pytest.raises(bk.InputError, match=message):
        bk.pp.remove_batch(adata, "other", keep="treated", method=method)
    assert snapshot(adata) == before


def test_other_misuses_are_refused():
    with pytest.raises(TypeError, match="keep"):
        bk.pp.remove_batch(study(), "run")
    with pytest.raises(bk.InputError, match="not in `keep`"):
        bk.pp.remove_batch(study(), "run", keep=["run"])
    with pytest.raises(bk.InputError, match="too few for the 12 batches"):
        bk.pp.remove_batch(study(sample=np.arange(12)), "sample", keep=None)
    with pytest.raises(bk.InputError, match="raw counts"):
        bk.pp.remove_batch(counts(), "batch", keep="condition")
    with pytest.raises(bk.InputError, match="fewer than 2 vary"):
        bk.pp.remove_batch(study(noise=0), "run", keep="treated", method="combat")


@pytest.mark.parametrize("method", ["linear", "combat"])
def test_numbered_conditions_are_protected_as_groups(method):
    numbers = np.array([0, 0, 1, 1, 1, 2, 0, 0, 1, 2, 2, 2])
    numbered, named = study(kind=numbers), study(kind=numbers.astype(str))
    for adata in (numbered, named):
        bk.pp.remove_batch(adata, "run", keep="kind", method=method)

    assert_close(numbered.X, named.X)


@pytest.mark.r
@pytest.mark.parametrize("method", ["linear", "combat"])
def test_r_confirms_numbered_conditions_and_a_gene_that_they_explain(method):
    numbers = np.array([0, 0, 1, 1, 1, 2, 0, 0, 1, 2, 2, 2])
    adata = AnnData(np.column_stack([numbers * 0.7, study().X]), study(kind=numbers).obs)
    bk.pp.set_scale(adata, "log2")
    bk.pp.remove_batch(adata, "run", keep="kind", method=method)

    assert_close(adata.X[:, 0], numbers * 0.7)
    assert bk.r.verify(adata).ok


@pytest.mark.parametrize("rescale", [bk.pp.zscore, bk.pp.minmax])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.r
def test_a_gene_that_the_batches_explain_leaves_no_rounding_to_blow_up(rescale, gaps):
    adata = study(run=np.repeat([1, 2, 3], 4))
    adata = AnnData(adata.X, adata.obs)
    shifts = np.random.default_rng(1).normal(size=(3, 50))
    adata.X[:, :50] = (shifts - shifts.mean(axis=0))[adata.obs["run"] - 1]
    if gaps:
        adata.X[0, :25] = np.nan
    missing = np.isnan(adata.X)
    bk.pp.set_scale(adata, "log2")
    bk.pp.remove_batch(adata, "run", keep="treated")
    rescale(adata)
    assert_close(adata.X[:, :50], np.where(missing, np.nan, 0)[:, :50])
    assert (np.ptp(adata.X[:, 50:], axis=0) > 0.99).all()
    assert bk.r.verify(adata).ok
