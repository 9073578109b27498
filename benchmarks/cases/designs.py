"""Differential expression with formulas, beside limma and beside smaller designs of our own."""

from functools import cache

import numpy as np
from harness import Case, close, in_r, step

import bulkit as bk

VOOM = """
design <- model.matrix(%s, sheet); y <- edgeR::DGEList(x)
y <- edgeR::calcNormFactors(y[edgeR::filterByExpr(y, design), , FALSE])
span <- limma::chooseLowessSpan(nrow(y), small.n = 50, min.span = 0.3, power = 1/3)
v <- limma::voom(y, design, span = span)
"""
LAST = "limma::topTable(limma::eBayes(%s), ncol(design), Inf, sort.by = 'none')$t"
BLOCKED = """
rho <- limma::duplicateCorrelation(v, design, block = sheet$pair)$consensus
v <- limma::voom(y, design, block = sheet$pair, correlation = rho, span = span)
rho <- limma::duplicateCorrelation(v, design, block = sheet$pair)$consensus
"""


@cache
def simulated(n_samples, n_genes):
    adata = bk.datasets.simulate(n_samples, n_genes, batch_sd=0.3, rng=2027)
    turn = adata.obs.groupby("condition", observed=True).cumcount()
    adata.obs["pair"] = turn.astype("category")
    adata.obs["group"] = (turn % 25).astype(str).str.cat(adata.obs["condition"].astype(str)).astype("category")
    adata.obs["age"] = np.random.default_rng(0).uniform(20, 80, n_samples)
    return adata


def ours(shape, design, contrast=None, *, logs=False, **options):
    def study():
        adata = simulated(*shape).copy()
        adata.X = np.log2(adata.X + 1) if logs else adata.X
        bk.pp.set_scale(adata, "log2" if logs else "counts")
        return adata

    options = {"method": "moderated" if logs else "auto"} | options
    return step(lambda adata: bk.tl.differential_expression(adata, design, contrast, **options), study)


def limma(shape, code, *, logs=False):
    def values():
        adata = simulated(*shape)
        x = adata.X.T.astype(float)
        return {"x": np.log2(x + 1) if logs else x, "sheet": adata.obs}

    return {"limma": in_r(code, values)}


def same_scores(tolerance=1e-8):
    def agree(adata, theirs):
        scores = next(table for key, table in adata.varm.items() if key.startswith("de_"))["score"]
        return close(scores if len(scores) == len(theirs) else scores.dropna(), theirs, tolerance)

    return agree


def beside_limma(shape):
    crossed = "~ batch * condition"
    fit = VOOM % crossed + "fit <- limma::lmFit(v, design); "
    first = simulated(*shape).obs["batch"].cat.categories[0]
    within = bk.cond(batch=first, condition="treated") - bk.cond(batch=first, condition="control")
    code = fit + "limma::topTable(limma::eBayes(fit), 'conditiontreated', Inf, sort.by = 'none')$t"
    yield Case(
        "voom, a contrast in an interaction", ours(shape, crossed, within), limma(shape, code), same_scores(), 10
    )
    code = fit + "limma::topTreat(limma::treat(fit, lfc = 0.5), 'conditiontreated', n = Inf, sort.by = 'none')$t"
    yield Case("voom, treat", ours(shape, crossed, within, lfc_threshold=0.5), limma(shape, code), same_scores(), 10)
    curved = "~ condition + ns(age, 3)"
    code = "ns <- splines::ns" + VOOM % curved + "limma::topTable(limma::eBayes(limma::lmFit(v, design)), 3:5, Inf)$F"
    yield Case("voom, a joint test (limma's F is approximate)", ours(shape, curved), limma(shape, code), None, 10)
    code = VOOM % "~ pair + condition" + LAST % "limma::lmFit(v, design)"
    yield Case("voom, paired", ours(shape, "~ pair + condition"), limma(shape, code), same_scores(), 10)
    code = "design <- model.matrix(~ age, sheet);" + LAST % "limma::lmFit(x, design), trend = TRUE, robust = TRUE"
    slope = ours(shape, "~ age", logs=True, trend=True, robust=True)
    yield Case("moderated t, trend and robust", slope, limma(shape, code, logs=True), same_scores(1e-6), 10)
    few = (shape[0], shape[1] // 10)  # limma takes many minutes for all
    code = VOOM % "~ condition" + BLOCKED + LAST % "limma::lmFit(v, design, block = sheet$pair, correlation = rho)"
    blocked = ours(few, "~ condition", block="pair")
    yield Case("voom with block, a tenth of the genes", blocked, limma(few, code), same_scores(1e-4), 10)


def cases(workload):
    if workload.name == "middle" and workload.form == "dense":
        yield from beside_limma(workload.shape)
    if workload.name == "fixed":
        many, few = (ours((2 * pairs, 20_000), "~ pair + condition") for pairs in (200, 50))
        yield Case("voom, 200 pairs", many, {"50 pairs": few}, None, 1 / 4)
        many, few = (ours((5_000, 20_000), design) for design in ("~ group", "~ condition"))
        yield Case("voom, 5,000 samples in 50 groups", many, {"two groups": few}, None, 1 / 3)
