import dask.array as da
import numpy as np
import pytest
from anndata import AnnData
from numpy.testing import assert_allclose
from pl import drawn
from scipy.stats import gaussian_kde
from studies import counts

import bulkit as bk


def test_library_sizes_are_the_sums_in_group_order(study):
    study.obs["library_size"] = 1e9
    ax = bk.pl.library_sizes(study[:, :10], color="batch")
    order = np.argsort(study.obs["batch"].to_numpy(), kind="stable")
    x, _, tops, colors = drawn.bars(ax)
    assert_allclose(tops[np.argsort(x)], counts().X.sum(axis=1)[order])
    assert drawn.ticks(ax.xaxis) == list(study.obs_names[order])
    assert colors == [drawn.legend(ax)[batch] for batch in study.obs["batch"]]


def test_a_users_total_counts_column_is_not_trusted():
    adata = counts()
    adata.obs["total_counts"] = 5.0
    assert_allclose(drawn.bars(bk.pl.library_sizes(adata))[2], adata.X.sum(axis=1))


def test_a_failed_library_shows_among_a_thousand():
    adata = counts(1000, 30)
    adata.X[500] = 0
    ax = bk.pl.library_sizes(adata)
    assert drawn.points(ax)[0][500].tolist() == [500, 0]
    assert (drawn.ticks(ax.xaxis), ax.get_xlabel()) == ([], "1,000 samples")


def test_library_sizes_refuse_logs():
    adata = AnnData(np.log2(counts().X + 1))
    bk.pp.set_scale(adata, "log2")
    with pytest.raises(bk.InputError, match="needs raw counts"):
        bk.pl.library_sizes(adata)


def test_boxes_are_quartiles_of_the_genes_that_were_seen(array_type):
    values = counts().X
    values[:, :100] = 0
    values[0, 150] = np.nan
    ax = bk.pl.distributions(AnnData(array_type(values)))
    logged = np.log2(values[:, np.nansum(values, axis=0) > 0] + 1)
    assert_allclose(drawn.bars(ax)[1:3], np.nanquantile(logged, [0.25, 0.75], axis=1))
    assert_allclose([line[0, 1] for line in ax.collections[-1].get_segments()], np.nanmedian(logged, axis=1))
    assert ax.get_ylabel() == "log₂(counts + 1)"


@pytest.mark.parametrize("hold", [np.array, lambda values: da.from_array(values, chunks=(7, 40))])
def test_histogram_and_curve_match_numpy_and_scipy(hold):
    values = np.random.default_rng(0).normal(size=(20, 200))
    values[3, 4] = np.nan
    ax = bk.pl.histogram(AnnData(hold(values)))
    present = values[~np.isnan(values)]
    heights, edges = np.histogram(present, 50)
    assert_allclose(ax.patches[0].get_data().values, heights)
    assert_allclose(ax.patches[0].get_data().edges, edges)
    x, y = ax.lines[0].get_data()
    # The curve is estimated from binned values.
    assert_allclose(y, gaussian_kde(present)(x) * len(present) * np.diff(edges)[0], atol=1e-3 * y.max())


def test_logged_values_are_not_logged_again(study):
    ax = bk.pl.histogram(study)
    assert (ax.get_xlabel(), ax.patches[0].get_data().edges[-1]) == ("log₂ CPM", study.X.max())
    with pytest.raises(bk.InputError, match="already logged"):
        bk.pl.histogram(study, log=True)


@pytest.mark.parametrize("step", [lambda adata: None, bk.pp.cpm])
def test_counts_and_cpm_of_a_gene(step):
    adata, raw = counts(), counts().X
    step(adata)
    top, bottom = bk.pl.counts_vs_cpm(adata, adata.var_names[7]).axes
    assert_allclose(drawn.bars(top)[2], raw[:, 7])
    assert_allclose(drawn.bars(bottom)[2], 1e6 * raw[:, 7] / raw.sum(axis=1))


def test_cpm_of_a_gene_uses_the_factors_in_force():
    adata = counts()
    for factors in ("tmm", None):
        bk.pp.cpm(adata, factors=factors, layer=None if factors else "counts")
        assert_allclose(drawn.bars(bk.pl.counts_vs_cpm(adata, adata.var_names[7]).axes[1])[2], adata.X[:, 7])


def test_a_gene_by_group_shows_counts_as_log_cpm(study):
    adata = counts()
    adata.var["symbol"] = ["TP53" if i == 7 else None for i in range(adata.n_vars)]
    ax = bk.pl.gene(adata, "TP53", "condition", color="batch", gene_symbols="symbol")
    xy, colors = drawn.points(ax)
    assert_allclose(xy[:, 1], study.X[:, 7])
    assert [drawn.ticks(ax.xaxis)[round(x)] for x in xy[:, 0]] == list(adata.obs["condition"])
    assert colors == [drawn.legend(ax)[batch] for batch in adata.obs["batch"]]
    medians = study.to_df().iloc[:, 7].groupby([adata.obs["condition"], adata.obs["batch"]], observed=True).median()
    assert_allclose([line.get_ydata()[0] for line in ax.lines], medians)
    assert (ax.get_title(), ax.get_ylabel()) == ("TP53", "log₂(CPM + 1)")


def test_unknown_and_ambiguous_genes_are_refused(study):
    study.var["symbol"] = "same"
    with pytest.raises(bk.InputError, match="no gene 'nope'"):
        bk.pl.gene(study, "nope", "condition")
    with pytest.raises(bk.InputError, match="300 genes are called 'same'"):
        bk.pl.gene(study, "same", "condition", gene_symbols="symbol")


def test_colours_with_replicates_get_a_median_each():
    adata = bk.datasets.simulate(12, 50)
    adata.obs["tissue"], adata.obs["donor"] = ["liver", "lung"] * 6, list("aabbcd" * 2)
    values = adata.to_df().iloc[:, 0]

    def medians(**options):
        bk.pp.set_scale(adata, "linear")
        return [line.get_ydata()[0] for line in bk.pl.gene(adata, values.name, "condition", log=False, **options).lines]

    by_cell = values.groupby([adata.obs["condition"], adata.obs["tissue"]], observed=True).median()
    assert medians(color="tissue") == by_cell.tolist()
    assert (
        medians(color="donor") == medians() == values.groupby(adata.obs["condition"], observed=True).median().tolist()
    )


def test_a_study_without_a_test_is_told_of_both_kinds():
    with pytest.raises(bk.InputError, match=r"tl.differential_expression` or `bk.tl.rank_genes"):
        bk.pl.volcano(bk.datasets.simulate(6, 50))
