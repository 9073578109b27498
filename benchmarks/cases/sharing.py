"""Writing, exporting, converting and describing files, and the bridge to R."""

import shutil

import anndata as ad
import numpy as np
import polars as pl
from harness import Case, Contender, close, in_r, process, r_session

import bulkit as bk
from bulkit.r._script import INPUT

_EXCEL_CELLS = 300_000

_SOURCE_SCRIPT = "capture.output(source(path, local = TRUE)); tree$height"
_CONVERT_WITH_PANDAS = """
import sys, anndata, pandas
anndata.AnnData(pandas.read_csv(sys.argv[1], index_col=0, engine="pyarrow").T.astype(float)).write_h5ad(sys.argv[2])
"""
_INFO_WITH_ANNDATA = "import sys, anndata; print(anndata.read_h5ad(sys.argv[1], backed='r'))"


def _analysed(workload):
    adata = workload.counts()
    for run in (bk.pp.cpm, bk.pp.log2, bk.pp.variable_genes, bk.tl.pca, bk.tl.hclust):
        run(adata)
    return adata


def _writing(write, adata, path):
    """Time writing a new file; the result is its path."""

    def remove():
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)

    return Contender(lambda _: (write(adata, path), path)[1], remove)


def _by_gene(adata):
    return adata.to_df().T


def _with_polars(adata, path):
    table = pl.from_numpy(adata.to_df().to_numpy().T, list(adata.obs_names), orient="row")
    table.insert_column(0, pl.Series("gene", list(adata.var_names))).write_csv(path)


def _with_rpy2(adata):
    from rpy2 import robjects
    from rpy2.robjects import numpy2ri, pandas2ri

    with (robjects.default_converter + numpy2ri.converter + pandas2ri.converter).context() as converter:
        parts = {"obs": converter.py2rpy(adata.obs)}
        parts["x"] = converter.py2rpy(adata.to_df().to_numpy().T)
        parts["genes"] = robjects.StrVector(adata.var_names)
    code = "rownames(x) <- genes; SummarizedExperiment::SummarizedExperiment(list(X = x), colData = obs)"
    return r_session().run(code, **parts)


def _same_values(ours, theirs):
    return close(bk.read(ours).X, bk.read(theirs).X, 1e-7)


def _same_assay(ours, theirs):
    return close(*(r_session().evaluate("SummarizedExperiment::assay(x)", x=side) for side in (ours, theirs)))


def _file_cases(workload, study):
    def case(name, suffix, adata, peers, **target):
        ours = _writing(bk.write, adata, workload.folder / f"ours.{suffix}")
        others = {peer: _writing(write, adata, workload.folder / f"{peer}.{suffix}") for peer, write in peers.items()}
        return Case(name, ours, others, _same_values, **target)

    # anndata writes ours too, and the checksums come on top.
    yield case("write .h5ad", "h5ad", study, {"anndata": ad.AnnData.write_h5ad}, spare_seconds=0.5)
    yield case("write .zarr", "zarr", study, {"anndata": ad.AnnData.write_zarr}, spare_seconds=0.5)
    tables = {"pandas": lambda adata, path: _by_gene(adata).to_csv(path), "polars": _with_polars}
    if np.prod(workload.shape) > 10**7:
        del tables["pandas"]  # it takes minutes, and is never the fastest
    yield case("write .csv, counts", "csv", workload.counts(), tables)
    yield case("write .csv, logs", "csv", study, tables)
    if np.prod(workload.shape) <= _EXCEL_CELLS:
        peers = {"pandas": lambda adata, path: _by_gene(adata).to_excel(path, engine="xlsxwriter")}
        yield case("write .xlsx", "xlsx", workload.counts(), peers)


def _command_cases(workload, study):
    ours, theirs, saved = (workload.folder / f"{name}.h5ad" for name in ("converted", "by-pandas", "saved"))
    yield Case(
        "bulkit convert",
        process("bulkit", "convert", workload.csv[0], ours),
        {"pandas, anndata": process("python", "-c", _CONVERT_WITH_PANDAS, workload.csv[0], theirs)},
        lambda *_: _same_values(ours, theirs),
    )
    bk.write(study, saved)
    yield Case(
        "bulkit info",
        process("bulkit", "info", saved),
        {"anndata": process("python", "-c", _INFO_WITH_ANNDATA, saved)},
        lambda shown, printed: f"{study.n_vars:,}:" in shown and f"× {study.n_vars}" in printed,
    )


def _bridge_cases(workload, study):
    counts, logged, folder = workload.counts(), workload.logged(), workload.folder / "script"
    yield Case(
        "r.to_r", Contender(lambda _: bk.r.to_r(logged)), {"rpy2": Contender(lambda _: _with_rpy2(logged))}, _same_assay
    )
    # verify runs the script's code, and sends and compares besides. The peer's R has started already, as ours has.
    sourced = in_r(_SOURCE_SCRIPT, lambda: {"path": str(bk.r.script(study, folder))})
    yield Case(
        "r.verify",
        Contender(lambda _: bk.r.verify(study)),
        {"its script in R": sourced},
        lambda verification, heights: verification.ok and close(study.uns["hclust"]["height"], heights),
        target=0.75,
    )
    yield Case(
        "r.script",
        Contender(lambda _: bk.r.script(study, folder)),
        {"polars, the input as CSV": _writing(_with_polars, counts, workload.folder / "input.csv")},
        lambda *_: close(r_session().evaluate("t(readRDS(path)$counts)", path=str(folder / INPUT)), counts.X),
    )


def cases(workload):
    if workload.name == "fixed" or workload.form in {"groups", "missing"}:
        return
    study = _analysed(workload)
    yield from _file_cases(workload, study)
    if workload.form == "dense":
        yield from _command_cases(workload, study)
    yield from _bridge_cases(workload, study)
