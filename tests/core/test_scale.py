from pathlib import Path

import numpy as np
import pytest
from anndata import AnnData
from studies import counts

import bulkit as bk

RNG = np.random.default_rng(0)
COUNTS = counts(10, 2000).X
INTENSITIES = 2 ** RNG.normal(7, 2.2, (10, 2000))


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        (COUNTS, "counts"),
        (COUNTS / COUNTS.sum(axis=1, keepdims=True) * 1e6, "linear"),
        (COUNTS * RNG.uniform(0.9, 1, COUNTS.shape), "unknown"),
        (INTENSITIES, "linear"),
        (np.log2(INTENSITIES + 4), "log2"),
        (np.clip(INTENSITIES.round(), 20, 16000), "unknown"),
        (RNG.lognormal(0, 0.7, (10, 2000)), "unknown"),
        (RNG.normal(0, 1.5, (10, 2000)), "unknown"),
        ((INTENSITIES - INTENSITIES.mean(axis=0)) / INTENSITIES.std(axis=0), "unitless"),
        (np.full((3, 3), np.nan), "unknown"),
    ],
    ids=["counts", "cpm", "estimated", "intensities", "rma", "clipped", "ratios", "log_ratios", "z_scores", "missing"],
)
def test_values_tell_their_scale_or_say_that_they_cannot(values, scale, array_type):
    assert bk.get.scale(AnnData(array_type(values))) == scale


def test_a_declared_scale_outranks_the_values_until_they_change():
    adata = AnnData(COUNTS.copy())
    bk.pp.set_scale(adata, "linear")
    assert bk.get.scale(adata[:5, :100]) == "linear"
    adata.X = np.log1p(adata.X)
    assert bk.get.scale(adata) == "unknown"


CASES = Path(__file__).parents[1] / "cases"


def sequenced(depths=(1, 1.3, 1.1, 3, 2.6, 3.2), n_genes=4000):
    """Counts without any true difference, and their FPKM."""
    rng = np.random.default_rng(1)
    means = np.outer(depths, rng.lognormal(3.5, 2.5, n_genes))
    reads = rng.poisson(means * rng.gamma(25, 1 / 25, means.shape)).astype(float)
    return reads, reads / (20 * np.array(depths)[:, None] * rng.lognormal(0.7, 0.6, n_genes))


def per_million(values):
    return values / values.sum(axis=1, keepdims=True) * 1e6


READS, FPKM = sequenced()
SHARED = READS + (RNG.random(READS.shape) < 0.4) * RNG.random(READS.shape) * (READS > 0)
STRONG = READS.min(axis=0) >= 10
KINDS = {
    "counts": (READS, "counts"),
    "filtered counts": (READS[:, (READS >= 10).sum(axis=0) >= 3], "counts"),
    "counts without zeros": (READS[:, READS.all(axis=0)], "counts"),
    "two samples": (READS[:2], "counts"),
    "typed counts": (np.array([[0.0, 12, 250], [15, 30, 410]]), "counts"),
    "estimated counts": (SHARED, "counts"),
    "filtered estimated counts": (SHARED[:, STRONG], "unknown"),
    "length-scaled counts": (READS * RNG.lognormal(0, 0.05, READS.shape), "unknown"),
    "normalized counts": (READS / np.array([1, 1.3, 1.1, 3, 2.6, 3.2])[:, None] * 1.07, "linear"),
    "coverage": (np.maximum(READS * 76 - RNG.integers(0, 60, READS.shape), 0), "unknown"),
    "fpkm": (FPKM * RNG.uniform(0.7, 1.3, (6, 1)), "linear"),
    "fpkm to one decimal": (FPKM.round(1), "linear"),
    "rounded fpkm": (FPKM.round(), "unknown"),
    "tpm": (per_million(FPKM).round(2), "linear"),
    "rounded tpm": (per_million(FPKM).round(), "linear"),
    "intensities less a background": (INTENSITIES * RNG.uniform(1, 2, (10, 1)) - 30, "linear"),
    "intensities on a floor": (np.maximum(INTENSITIES * RNG.uniform(1, 2, (10, 1)), 20), "linear"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_counts_and_normalized_values_each_need_evidence(kind):
    values, scale = KINDS[kind]
    assert bk.get.scale(AnnData(values)) == scale


@pytest.mark.parametrize("name", ["estimated_counts.csv", "whole_intensities.tsv", "sra.gene_sums.SRP000001.G026"])
def test_files_that_only_resemble_counts_or_normalized_values(name):
    assert bk.get.scale(bk.read(CASES / name)) == "unknown"


@pytest.mark.real
@pytest.mark.parametrize(
    ("name", "scale"),
    [
        ("airway/airway_rawcounts.csv", "counts"),
        ("pasilla/pasilla_gene_counts.tsv", "counts"),
        ("formats/nfcore/salmon.merged.gene_counts.tsv", "counts"),
        ("formats/r_write_table/SRP029880.raw_counts.tsv", "unknown"),  # sums of coverage, billions a sample
        ("formats/geo_gds/GDS507.soft.gz", "linear"),
        ("prostate/GDS2545_108.csv.gz", "linear"),
    ],
)
def test_real_values_tell_their_scale_also_when_filtered(name, scale, real_data):
    values = bk.read(real_data / name).X
    assert bk.get.scale(AnnData(values)) == scale
    if scale == "counts":
        assert bk.get.scale(AnnData(values[:, (values >= 10).mean(axis=0) >= 0.5])) == scale


@pytest.mark.parametrize("step", [bk.tl.pca, bk.tl.hclust])
def test_comparing_samples_by_raw_counts_is_pointed_out(step, caplog):
    step(adata := counts())
    assert "runs on raw counts" in caplog.text
    caplog.clear()
    bk.pp.cpm(adata)
    step(adata)
    assert "runs on raw counts" not in caplog.text
