"""camera and GSVA beside R code that is written apart from the steps' own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from studies import counts

import bulkit as bk

pytestmark = pytest.mark.r

CAMERA = """
design <- model.matrix(~ batch + condition)
if (use_voom) {
  dge <- edgeR::calcNormFactors(edgeR::DGEList(x[kept <- edgeR::filterByExpr(x, design), ]))
  y <- limma::voom(dge, design, span = limma::chooseLowessSpan(nrow(dge), small.n = 50, min.span = 0.3, power = 1/3))
} else y <- x[kept <- apply(x, 1, sd) > 0, ]
index <- limma::ids2indices(sets, ids[kept])
limma::camera(y, index, design, inter.gene.cor = correlation, trend.var = trend, sort = FALSE)
"""
GSVA = """
rownames(x) <- ids
colnames(x) <- seq_len(ncol(x))
if (kernel == "Poisson") storage.mode(x) <- "integer"  # by which GSVA knows counts
is_old <- packageVersion("GSVA") < "1.50"
t(suppressWarnings(if (is_old) GSVA::gsva(x, sets, method = method, kcdf = kernel, verbose = FALSE)
  else GSVA::gsva((if (method == "gsva") GSVA::gsvaParam else GSVA::ssgseaParam)(x, sets), verbose = FALSE)))
"""


def some_sets(adata):
    rng = np.random.default_rng(0)
    return {f"of {size}": list(rng.choice(adata.var_names, size, replace=False)) for size in (8, 15, 40, 200)}


@pytest.mark.parametrize(("use_voom", "trend", "correlation"), [(True, False, 0.01), (False, True, 0.05)])
def test_camera_is_limmas(r, use_voom, trend, correlation):
    adata = counts(8, 600)
    if not use_voom:
        adata.X = np.log2(adata.X + 1)
        bk.pp.set_scale(adata, "log2")
    sets, given = some_sets(adata), {"x": adata.X.T, "ids": list(adata.var_names), **adata.obs[["batch", "condition"]]}
    expected = r(CAMERA, sets=sets, use_voom=use_voom, trend=trend, correlation=correlation, **given)
    bk.tl.differential_expression(adata, "~ batch + condition", method="voom" if use_voom else "moderated", trend=trend)
    bk.tl.camera(adata, sets, inter_gene_correlation=correlation)
    found = bk.get.camera(adata).loc[list(sets)]
    assert found["size"].tolist() == expected["NGenes"].tolist()
    assert found["direction"].tolist() == expected["Direction"].str.lower().tolist()
    assert_allclose(found[["pvalue", "padj"]], expected[["PValue", "FDR"]], rtol=1e-8)


@pytest.mark.filterwarnings("ignore:GSVA of raw counts")
@pytest.mark.parametrize(
    ("method", "kernel", "n_samples"),
    [("gsva", "Gaussian", 36), ("gsva", "Poisson", 9), ("gsva", "none", 200), ("ssgsea", "none", 9)],
)
def test_scores_are_the_gsva_packages(r, method, kernel, n_samples):
    adata = counts(n_samples, 500)
    if kernel != "Poisson":
        adata.X = np.log2(adata.X + 1)  # with many ties
    sets = some_sets(adata)
    if kernel == "Gaussian":
        # One sample lies far below the others in many genes, whose sums then differ by rounding at most.
        adata.X[0] = adata.X[1:].min(axis=0) - np.linspace(1.9, 2.5, adata.n_vars) * adata.X[1:].std(axis=0)
    adata.X[:, adata.var_names.get_loc(sets["of 15"][0])] = 3
    expected = r(GSVA, x=adata.X.T, ids=list(adata.var_names), sets=sets, method=method, kernel=kernel)
    assert_allclose(bk.tl.gsva(adata, sets, method=method).X, expected, atol=1e-12)
