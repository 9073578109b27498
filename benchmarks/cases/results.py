"""What follows an analysis: its tables, the selectors, results that R made, and commands on a saved study.

A call that nothing else offers is timed alone.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
import scanpy as sc
from cases.plots import rendered
from harness import Case, Contender, close, in_r, process, r_session, step
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from sklearn.feature_selection import SelectKBest, VarianceThreshold

import bulkit as bk
from bulkit.datasets._simulated import DEMO_COUNTS, DEMO_SAMPLES

GROUP = "treated"
GMT_IN_R = """
lines <- strsplit(readLines(path), "\\t", fixed = TRUE)
setNames(lapply(lines, function(fields) unique(fields[-(1:2)])), vapply(lines, `[`, "", 1))
"""


def analyse(workload):
    adata = workload.counts()
    for run in (bk.pp.cpm, bk.pp.log2, bk.pp.variable_genes, bk.tl.pca, bk.tl.hclust, bk.tl.fold_difference):
        run(adata)
    bk.tl.rank_genes(adata, "condition", method="welch")
    bk.tl.rank_genes(adata, "condition", method="s2n", key_added="s2n")
    bk.tl.sample_qc(adata, "condition")
    bk.tl.pc_associations(adata, "condition")
    return adata


def alone(name, run, study):
    return Case(name, Contender(run, study), {}, None)


def tables(study):
    yield Case(
        "get.ranking",
        Contender(lambda adata: bk.get.ranking(adata, GROUP)["score"].dropna(), study),
        {"scanpy": Contender(lambda adata: sc.get.rank_genes_groups_df(adata, GROUP)["scores"].dropna(), study)},
        close,
    )
    yield alone("get.top_genes", lambda adata: bk.get.top_genes(adata, GROUP), study)
    yield alone("get.ranking_overlap", lambda adata: bk.get.ranking_overlap(adata, "rank_genes_groups", "s2n"), study)
    for name in (
        *("history", "scale", "values", "pca", "pca_loadings", "pca_variance", "hclust"),
        *("fold_extremes", "sample_qc", "pc_associations", "confounders"),
    ):
        yield alone(f"get.{name}", getattr(bk.get, name), study)
    yield alone("pl.group_colors", lambda adata: bk.pl.group_colors(adata, "condition"), study)

    def linkage():
        return hierarchy.linkage(pdist(study().X[:, study().var["highly_variable"]]), "complete")

    yield Case(
        "cutree",
        step(lambda adata: bk.tl.cutree(adata, 3), study),
        {"scipy": Contender(lambda tree: hierarchy.cut_tree(tree, 3)[:, 0], cache(linkage))},
        lambda ours, theirs: np.array_equal(ours.obs["cluster"].cat.codes, theirs),
    )


def selectors(workload):
    def fitting(selector, study=workload.logged):
        return Contender(lambda adata: selector.fit(adata.X, adata.obs["condition"]), study)

    def same_choice(ours, theirs):
        return np.array_equal(ours.get_support(), theirs.get_support())

    best = {"scikit-learn": fitting(SelectKBest(k=50))}
    yield Case("ml.TopGenes", fitting(bk.ml.TopGenes(50, method="student")), best, same_choice)
    varying = {"scikit-learn": fitting(VarianceThreshold())}
    yield Case("ml.FilteredGenes", fitting(bk.ml.FilteredGenes(drop_constant=True)), varying, same_choice)
    n = workload.shape[0]
    yield Case(
        "ml.VariableGenes",
        fitting(bk.ml.VariableGenes()),
        {"scikit-learn": fitting(VarianceThreshold(1e-9))},
        lambda ours, theirs: close(ours.spread_ * (n - 1) / n, theirs.variances_),
    )
    yield Case("ml.ExpressedGenes", fitting(bk.ml.ExpressedGenes(), workload.counts), {}, None)


def from_r_with_rpy2(experiment):
    from rpy2 import robjects
    from rpy2.robjects import pandas2ri

    x = r_session().run("SummarizedExperiment::assay(x)", x=experiment)
    sheet = r_session().run("as.data.frame(SummarizedExperiment::colData(x))", x=experiment)
    with (robjects.default_converter + pandas2ri.converter).context() as converter:
        obs = converter.rpy2py(sheet)
    genes = pd.DataFrame(index=list(r_session().run("rownames(x)", x=x)))
    return sc.AnnData(np.array(x).reshape(-1, len(obs)).T, obs, genes)


def bridge(workload, study):
    experiment = cache(lambda: bk.r.to_r(workload.logged()))
    peer = {"rpy2": Contender(from_r_with_rpy2, experiment)}
    yield Case("r.from_r", Contender(bk.r.from_r, experiment), peer, lambda ours, theirs: close(ours.X, theirs.X))
    yield alone("r.compare", lambda tree: bk.r.compare(study(), tree), cache(lambda: bk.r.to_r(study(), "hclust")))


def commands(workload, study):
    saved = workload.folder / "finished.h5ad"
    save = cache(lambda: bk.write(study(), saved))
    for command in ("report", "verify"):
        yield alone(f"bulkit {command}", process("bulkit", command, saved).run, save)


@cache
def biclustered():
    adata = bk.datasets.planted("constant_up", n=4, rng=2027)
    bk.tl.bicluster(adata)
    genes = bk.get.bicluster_genes(adata)
    bk.tl.vote_genes(adata, genes[:10])
    bk.tl.enrich(adata, {f"set{k}": adata.var_names[k::20] for k in range(20)}, genes)
    return adata


def biclusters():
    yield alone(
        "vote_genes, 500 × 100", lambda adata: bk.tl.vote_genes(adata, adata.var_names[:10]), biclustered().copy
    )
    for name in ("biclusters", "bicluster_genes", "bicluster_samples", "votes", "enrichment"):
        yield alone(f"get.{name}", getattr(bk.get, name), biclustered)
    for name in ("bicluster_heatmap", "bicluster_profile", "votes", "enrichment"):
        yield Case(f"pl.{name}", rendered(getattr(bk.pl, name), biclustered), {}, None)


def gene_sets(folder):
    path, rng = folder / "sets.gmt", np.random.default_rng(0)
    members = ([f"GENE{gene}" for gene in rng.choice(20_000, rng.integers(15, 300))] for _ in range(5000))
    path.write_text("".join("\t".join([f"set{k}", "none", *genes]) + "\n" for k, genes in enumerate(members)))
    return Case(
        "read_gene_sets, 5,000 sets",
        Contender(lambda _: bk.read_gene_sets(path)),
        {"base R": in_r(GMT_IN_R, lambda: {"path": str(path)})},
        lambda ours, theirs: ours == {name: list(genes) for name, genes in theirs.items()},
    )


def cases(workload):
    if workload.name == "fixed":
        yield from biclusters()
        yield gene_sets(workload.folder)
        yield Case("bulkit demo", process("bulkit", "demo", "--out", workload.folder / "demo"), {}, None)
        inputs = DEMO_COUNTS, "--samples", DEMO_SAMPLES, "--out", workload.folder / "biclusters"
        yield Case("bulkit bicluster, demo", process("bulkit", "bicluster", *inputs), {}, None)
    elif workload.form == "dense":
        study = cache(partial(analyse, workload))
        yield from tables(study)
        yield from selectors(workload)
        yield from bridge(workload, study)
        yield from commands(workload, study)
