from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from batched import in_batches
from studies import counts, explore

import bulkit as bk

pytestmark = pytest.mark.r


def assert_confirmed(adata):
    verification = bk.r.verify(adata)
    assert verification.ok, verification.table.query("status != 'match'").to_string()


def damaged(n_samples, seed):
    adata, random = counts(n_samples, 600, seed), np.random.default_rng(seed)
    labels = adata.obs["condition"].to_numpy(object)
    labels[[0, -1]], labels[3] = labels[[-1, 0]], None
    labels[4 : n_samples // 4] = "BCR/ABL"
    adata.obs["condition"] = labels
    adata.X[1] = np.rint(adata.X[1] * random.lognormal(-2, 1, 600))
    return adata


@pytest.mark.parametrize(("n_samples", "seed"), [(5, 0), (8, 1), (14, 2), (30, 3), (70, 4)])
def test_flags_on_counts(n_samples, seed):
    adata = explore(damaged(n_samples, seed))
    bk.tl.sample_qc(adata, "condition")
    assert bk.get.sample_qc(adata)["flagged"].any()
    assert_confirmed(adata[::-1].copy())


def test_outliers_beside_a_sample_with_few_replicates():
    adata = in_batches("a" + "b" * 11 + "ab" * 6)
    adata.X = np.log2(adata.X + 1)
    adata.X[12:] += np.random.default_rng(0).normal(0, 0.7, 1000)
    adata.X[5] += np.random.default_rng(1).normal(0, 1, 1000)
    adata.X[6] += (adata.X[12::2].mean(axis=0) - adata.X[7:12].mean(axis=0)) / 2
    bk.tl.sample_qc(adata, "condition")
    table = bk.get.sample_qc(adata)
    past = table["distance"] > adata.uns["sample_qc"]["distance_limit"]
    assert (np.flatnonzero(past).tolist(), np.flatnonzero(table["outlier"]).tolist()) == ([0, 5, 6], [5, 6])
    assert_confirmed(adata[::-1].copy())


def test_a_stored_study_is_judged_by_the_rule_that_it_records():
    """Commit 629f2ac wrote this simulated study, and flagged a sample that has few replicates in its batch."""
    adata = bk.read(Path(__file__).with_name("qc-few-replicates.h5ad"))
    assert bk.get.sample_qc(adata)["outlier"].any()
    assert_confirmed(adata)
    bk.tl.sample_qc(adata, "condition", key_added="again")
    assert not adata.obsm["again"]["outlier"].any()
    assert_confirmed(adata)


@pytest.mark.parametrize("mixed_in", [0.3, 0.4, 0.5, 0.6])
def test_a_swap_with_one_doubtful_half(mixed_in):
    adata = counts(24, 600)
    adata.X = np.log2(adata.X + 1)
    adata.X[0] += mixed_in * (adata.X[12:].mean(axis=0) - adata.X[:12].mean(axis=0))
    adata.obs.iloc[[0, -1], 0] = ["treated", "control"]
    bk.tl.sample_qc(adata, "condition")
    assert bk.get.sample_qc(adata)["mislabelled"].iloc[-1]
    assert_confirmed(adata)


@pytest.mark.parametrize("scale", ["linear", "log2", "unknown"])
def test_flags_with_missing_values(scale):
    adata = damaged(14, 5)
    adata.X = np.log2(adata.X + 1) if scale == "log2" else adata.X - 3.5
    adata.X[np.random.default_rng(0).random(adata.shape) < 0.05] = np.nan
    adata.X[:, 0] = np.nan
    bk.pp.set_scale(adata, scale)
    bk.tl.sample_qc(adata, "condition")
    bk.tl.sample_qc(adata, key_added="ungrouped")
    assert_confirmed(adata)


@pytest.mark.parametrize("groupby", ["condition", "run", None])
def test_associations_with_every_kind_of_column(groupby):
    adata, random = counts(24), np.random.default_rng(0)
    adata.obs = adata.obs.assign(
        run=[1, 2, 3] * 8,
        age=np.r_[np.nan, random.normal(50, 9, 23)],
        treated=adata.obs["condition"] == "treated",
        day=pd.to_datetime(["2020-01-01", "2020-02-01", "2020-02-01", None] * 6),
        **{"the site": ["x", "y", " ", None, "x", "z"] * 4},
    )
    bk.tl.pc_associations(explore(adata), groupby)
    assert_confirmed(adata[::-1].copy())


def test_associations_are_those_of_anova_and_chisq_test(r):
    adata = explore(counts(24))
    adata.obs["lab"] = list("aaabbcaabacbccbcbccbaccb")
    bk.tl.pc_associations(adata, "condition")
    row = bk.get.pc_associations(adata).set_index(["column", "component"]).loc["lab", "PC2"]
    sheet = bk.get.pca(adata, labels=["condition", "lab"])
    expected = r(
        """c(summary(lm(PC2 ~ lab, d))$r.squared, anova(lm(PC2 ~ lab, d))[1, 5],
             anova(lm(PC2 ~ condition + lab, d))[2, 5], chisq.test(d$lab, d$condition)$p.value,
             anova(lm(cbind(PC1, PC2) ~ condition + lab, d), test = "Wilks")["lab", 6])""",
        d=sheet,
    )
    ours = [row["r2"], row["pvalue"], row["pvalue_within"], bk.get.confounders(adata).loc["lab", "pvalue"]]
    np.testing.assert_allclose([*ours, row["pvalue_joint"]], expected, rtol=1e-9)


def test_an_edited_flag_or_p_value_is_reported():
    adata = explore(counts())
    bk.tl.sample_qc(adata, "condition")
    bk.tl.pc_associations(adata, "condition")
    adata.obsm["sample_qc"].loc["sample01", "outlier"] = True
    adata.uns["pc_associations"]["tests"].loc[3, "padj"] += 1e-3
    differing = bk.r.verify(adata).table.query("status == 'differs'")
    assert differing["step"].tolist() == ["tl.sample_qc", "tl.pc_associations"]


@pytest.mark.parametrize("batches", ["ababab", "accbba", "aaaaaaabbbbbbbba"])
def test_suspects_that_follow_a_batch(batches):
    adata = in_batches(batches)
    adata.obs.insert(0, "the site", [None, " ", *["x", "y"] * (len(batches) // 2 - 1)])
    bk.tl.sample_qc(adata, "condition")
    assert bk.get.sample_qc(adata)["follows"].notna().any()
    assert_confirmed(adata[::-1].copy())
