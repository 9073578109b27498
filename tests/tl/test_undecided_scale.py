"""Estimated counts at threefold depths, whose values do not tell their scale. No gene truly differs."""

from pathlib import Path

import numpy as np
import pytest
import scanpy as sc
from anndata import AnnData
from click.testing import CliRunner

import bulkit as bk
from bulkit.cli import main

CASE = Path(__file__).parents[1] / "cases/estimated_counts.csv"


@pytest.fixture
def estimated():
    adata = bk.read(CASE)
    adata.obs["group"] = list("aaabbb")
    return adata


def run(adata, steps):
    for name in steps:
        getattr(bk.pp, name)(adata, *["group"] * (name == "filter_by_expression"))


def discoveries(adata, **options):
    bk.tl.rank_genes(adata, "group", reference="a", **options)
    return (bk.get.ranking(adata)["padj"] < 0.05).sum()


@pytest.mark.parametrize("method", ["auto", "moderated", "welch"])
@pytest.mark.parametrize(
    "steps", [[], ["log2"], ["filter_by_expression"], ["filter_by_expression", "log2"], ["log2", "zscore"]], ids=str
)
def test_no_step_settles_the_scale_in_passing(steps, method, estimated):
    run(estimated, steps)
    with pytest.raises(bk.InputError, match="--scale"):
        discoveries(estimated, method=method)


@pytest.mark.parametrize(
    ("steps", "method"),
    [
        ([], "voom"),
        (["cpm", "log2"], "auto"),
        (["filter_by_expression", "cpm"], "auto"),
        (["log2", "quantile_normalize"], "auto"),
    ],
    ids=str,
)
def test_normalizing_by_name_removes_the_depth(steps, method, estimated):
    run(estimated, steps)
    assert discoveries(estimated, method=method) <= 2


def test_the_scale_can_be_declared_later(estimated):
    logged = estimated.copy()
    bk.pp.filter_by_expression(estimated, "group")
    bk.pp.set_scale(estimated, "counts")
    bk.pp.log2(logged)
    bk.pp.set_scale(logged, "log2")

    assert discoveries(estimated) <= 2
    assert discoveries(logged) > 150  # the user's word holds, right or wrong


def test_a_reference_group_is_no_way_around(estimated):
    bk.pp.log2(estimated)
    with pytest.raises(bk.InputError, match="--scale"):
        bk.pp.reference_cdf(estimated, "group", reference="a")


def test_logs_of_clipped_intensities_need_no_declaration():
    rng = np.random.default_rng(0)
    adata = AnnData(np.clip(rng.lognormal(4, 2, 300) * rng.uniform(1, 2, (6, 1)), 20, 16000).round())
    adata.obs["group"] = list("aaabbb")
    bk.pp.log2(adata, pseudocount=0)
    bk.tl.rank_genes(adata, "group", reference="a")
    assert bk.get.ranking(adata).attrs["method"] == "moderated"


@pytest.mark.parametrize("command", [["explore"], ["rank"], ["rank", "--method", "welch"], ["bicluster"]], ids=" ".join)
def test_commands_ask(command, estimated, tmp_path):
    estimated.obs.to_csv(sheet := tmp_path / "samples.csv")
    out = tmp_path / ("genes.csv" if "rank" in command else "results")
    result = CliRunner().invoke(
        main, [*command, str(CASE), "--samples", str(sheet), "--group", "group", "--out", str(out)]
    )
    assert result.exit_code
    assert "--scale" in result.output.splitlines()[-1]


@pytest.mark.parametrize("log", [np.log2, np.log, lambda values: np.log2(values).round(4)])
def test_logs_of_raw_counts_are_not_taken_for_normalized_values(log):
    rng = np.random.default_rng(0)
    reads = rng.poisson(np.repeat([1, 3], 4)[:, None] * rng.lognormal(3, 2, 500))
    adata = AnnData(log(reads + 1.0))
    adata.obs["group"] = np.repeat(["a", "b"], 4)
    with pytest.raises(bk.InputError, match="never normalized"):
        bk.tl.differential_expression(adata, "~ group")
    adata.X = log(reads / reads.sum(axis=1, keepdims=True) * 1e6 + 1)
    bk.tl.differential_expression(adata, "~ group")
    assert (bk.get.differential_expression(adata)["padj"] < 0.05).mean() < 0.05


@pytest.mark.parametrize("route", ["read", "set_scale", "scanpy"])
def test_declaring_logs_does_not_vouch_for_their_normalization(route, tmp_path, caplog):
    rng = np.random.default_rng(0)
    adata = AnnData(rng.poisson(np.repeat([1, 3], 4)[:, None] * rng.lognormal(3, 2, 500)).astype(float))
    adata.obs["group"] = np.repeat(["a", "b"], 4)
    if route == "scanpy":
        sc.pp.log1p(adata)
    else:
        adata.X = np.log2(adata.X + 1)
        adata.write_h5ad(tmp_path / "logs.h5ad")
        adata = bk.read(tmp_path / "logs.h5ad", scale="log2" if route == "read" else None)
    if route == "set_scale":
        bk.pp.set_scale(adata, "log2")
    with pytest.raises(bk.InputError, match="never normalized"):
        discoveries(adata)
    assert discoveries(adata, method="moderated") > 300  # as limma would, for whoever asks for just that
    assert "never normalized" in caplog.text
    bk.pp.quantile_normalize(adata)
    assert discoveries(adata) < 25


@pytest.mark.parametrize("log", [np.log2, np.log, np.log10])
@pytest.mark.parametrize(("pseudocount", "least"), [(0.25, 0), (0.5, 0), (2, 0), (0, 1), (1, 10), (0.5, 10)])
def test_logs_of_raw_counts_show_under_any_pseudocount_and_filter(log, pseudocount, least):
    rng = np.random.default_rng(0)
    reads = rng.poisson(np.repeat([1, 3], 4)[:, None] * rng.lognormal(3, 2, 500))
    adata = AnnData(log(reads[:, reads.min(axis=0) >= least] + pseudocount).round(5))
    adata.obs["group"] = np.repeat(["a", "b"], 4)
    with pytest.raises(bk.InputError, match="never normalized"):
        discoveries(adata)


def test_logs_of_whole_intensities_are_not_taken_for_those_of_counts():
    rng = np.random.default_rng(0)
    adata = AnnData((np.tile([1, 1.5], 4)[:, None] * rng.lognormal(4, 2, 500) + rng.normal(0, 20, (8, 500))).round())
    adata.obs["group"] = np.repeat(["a", "b"], 4)
    assert bk.get.scale(adata) == "linear"
    bk.pp.clip(adata, 1)
    bk.pp.log2(adata, pseudocount=0)
    assert discoveries(adata) < 5


def test_logs_with_two_decimals_are_refused_only_if_of_raw_counts():
    rng = np.random.default_rng(0)
    reads = rng.poisson(np.repeat([4, 12], 4)[:, None] * rng.lognormal(3, 2, 6000))
    raw, normalized = (
        AnnData(np.log2(values + 1).round(2), {"group": np.repeat(["a", "b"], 4)})
        for values in (reads, np.rint(reads / reads.sum(axis=1, keepdims=True) * 1e6))
    )
    with pytest.raises(bk.InputError, match="never normalized"):
        discoveries(raw)
    bk.pp.set_scale(normalized, "log2")
    discoveries(normalized)
    assert abs(bk.get.ranking(normalized)["log2fc"].median()) < 0.05
