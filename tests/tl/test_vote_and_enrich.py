import joblib
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy.stats import fisher_exact

import bulkit as bk
from bulkit._provenance import History


@pytest.fixture
def study():
    adata = bk.datasets.planted("shift", n=3, n_samples=60, n_genes=200)
    adata.var["symbol"] = [f"S{number}" for number in range(200)]
    return adata


def symbols(adata, column):
    return list(adata.var["symbol"][adata.varm["planted"][:, column]])


def methods_text(adata):
    record = History.load(adata).steps[-1]
    return record.definition.methods(record)


def test_half_of_a_bicluster_elects_the_whole(study):
    half = symbols(study, 1)[::2]
    bk.tl.vote_genes(study, {"set": [*half, "ABSENT"]}, method="auto", sweep={"rng": [0, 1]})
    np.testing.assert_array_equal(study.var["votes"], 2 * study.varm["planted"][:, 1])
    assert list(bk.get.votes(study).query("in_set")["symbol"]) == half
    assert list(bk.get.votes(study, sweep=True)["overlap"]) == [len(half)] * 2 + [0] * 4


def test_probes_of_one_gene_count_once(study):
    study.var.loc[study.varm["planted"][:, 0], "symbol"] = "MANY"
    bk.tl.vote_genes(study, ["MANY", *symbols(study, 2)[:2]], method="auto", sweep={"rng": [0]}, top=1)
    np.testing.assert_array_equal(study.var["votes"], study.varm["planted"][:, 2])


def test_default_votes_are_the_same_from_seeds_that_share_no_run(study):
    for seed in (0, 1):
        bk.tl.vote_genes(study, symbols(study, 0)[::2], rng=seed, key_added=f"seed{seed}")
        np.testing.assert_array_equal(study.var[f"seed{seed}"], 5 * study.varm["planted"][:, 0])
    assert not set(study.uns["seed0"]["rng"]) & set(study.uns["seed1"]["rng"])
    assert "with 5 random seeds, by bulkit's likelihood-based search" in methods_text(study)


def test_a_sweep_of_delta_needs_no_method(study):
    bk.tl.vote_genes(study, symbols(study, 0), n=2, sweep={"delta": [0.1, 0.2]})
    assert set(bk.get.votes(study, sweep=True)["method"]) == {"cheng_church_extended"}
    assert "a range of settings, by the algorithm of Cheng and Church (2000), then" in methods_text(study)


def test_cheng_church_sweeps_delta_and_any_method_can_join(study):
    bk.tl.vote_genes(study, symbols(study, 0), method="cheng_church_extended", n=3)
    table = bk.get.votes(study, sweep=True)
    assert (set(table["method"]), table["delta"].nunique()) == ({"cheng_church_extended"}, 5)
    bk.tl.vote_genes(study, symbols(study, 0), n=2, sweep={"method": ["auto", "cheng_church"], "delta": [0.1, 0.2]})
    assert bk.get.votes(study, sweep=True)["method"].value_counts().to_dict() == {"cheng_church": 4, "auto": 2}


@pytest.mark.parametrize("method", ["auto", "cheng_church_extended"])
def test_unexpressed_genes_get_no_votes(method, study):
    adata = AnnData(np.hstack([study.X, np.zeros((60, 100))]))
    bk.tl.vote_genes(adata, list(adata.var_names[:200:2]), method=method, n=3)
    assert adata.var["votes"].iloc[:200].any()
    assert not adata.var["votes"].iloc[200:].any()


def test_generators_can_be_swept(study):
    seed = np.random.default_rng(0).integers(2**31 - 1)
    bk.tl.vote_genes(study, symbols(study, 0), method="auto", sweep={"rng": [np.random.default_rng(0)]})
    assert set(bk.get.votes(study, sweep=True)["rng"]) == {seed}


def test_a_dask_cluster_gives_the_same_votes(study):
    from distributed import Client

    options = {"n": 3, "sweep": {"delta": [0.05, 0.2]}}
    bk.tl.vote_genes(study, symbols(study, 0), **options)
    with Client(processes=False, dashboard_address=None) as client, joblib.parallel_config(backend="dask"):
        bk.tl.vote_genes(study, symbols(study, 0), **options, key_added="there")
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] > 0
    assert list(study.var["there"]) == list(study.var["votes"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gene_set": ["Tp53"], "gene_symbols": "symbol"}, "'Tp53'; the study has 'S0'"),
        ({"gene_set": "pathway.txt"}, "must be a list of genes"),
        ({"gene_set": {"a": ["S1"], "b": ["S2"]}}, "Pick one"),
        ({"gene_set": ["S1"], "genes": np.arange(200) > 5}, "1 are measured and 0 are selected"),
        ({"gene_set": ["S1"], "sweep": {"alpha": [1]}}, "Unknown parameter to sweep"),
        ({"gene_set": ["S1"], "sweep": {"delta": 0.1}}, "must list values"),
    ],
)
def test_voting_names_what_is_wrong(options, message, study):
    with pytest.raises(bk.InputError, match=message):
        bk.tl.vote_genes(study, **options)


@pytest.fixture
def probes():
    names = ["A", "A", "A", "B", "C /// D", None, "", *"EFGHIJ"]
    return AnnData(np.ones((2, 13)), var=pd.DataFrame({"symbol": names}, [f"p{k}" for k in range(13)]))


SETS = {"hit": ["A", "B", "D", "E", "UNMEASURED"], "miss": ["F", "G"], "foreign": ["X"]}


@pytest.mark.parametrize("genes", [["p0", "p1", "p4", "p5"], ["A", "C", "D"], np.isin(np.arange(13), [2, 4, 6])])
def test_enrichment_counts_measured_symbols_once(genes, probes):
    bk.tl.enrich(probes, SETS, genes)
    table = bk.get.enrichment(probes)
    assert (table.attrs["n_genes"], table.attrs["n_background"]) == (3, 10)
    assert table[["size", "overlap", "genes"]].to_numpy().tolist() == [[4, 2, "A;D"], [2, 0, ""]]
    pvalue = fisher_exact([[2, 1], [2, 5]], alternative="greater").pvalue
    assert list(table["padj"]) == pytest.approx([2 * pvalue, 1])


def test_enrichment_keeps_to_its_background(probes):
    bk.tl.enrich(probes, SETS, ["A", "J"], background=list("ABEFG"))
    assert bk.get.enrichment(probes).attrs.items() >= {"n_genes": 1, "n_background": 5}.items()


def test_ids_count_as_users_type_them(probes):
    bk.tl.enrich(probes, {"hit": ["A ", " B", "A", None, "", "E"]}, iter(["A", "B "]))
    assert bk.get.enrichment(probes).loc["hit", ["size", "genes"]].tolist() == [3, "A;B"]


@pytest.mark.parametrize("members", [["1", 2], pd.Series([1, 2, np.nan])])
def test_numeric_ids_match_their_text(members, probes):
    probes.var["entrez"] = [*range(12), np.nan]
    bk.tl.enrich(probes, {"set": members}, ["p1"], gene_symbols="entrez")
    assert bk.get.enrichment(probes).loc["set", ["size", "overlap"]].tolist() == [2, 1]


@pytest.mark.parametrize(
    ("sets", "genes", "message"),
    [
        ({"mouse": ["Trp53"]}, ["p0"], "'Trp53'; the study has 'p0'"),
        (SETS, ["p0", "typo"], "no gene 'typo'"),
        (SETS, ["p5"], "None of the genes has a symbol"),
        (SETS, None, "Say which genes"),
        ({1: ["A"], "1": ["B"]}, ["p0"], "the same name"),
        (["A"], ["p0"], "by its name"),
    ],
)
def test_enrichment_names_what_is_wrong(sets, genes, message, probes):
    with pytest.raises(bk.InputError, match=message):
        bk.tl.enrich(probes, sets, genes)
