"""From the check of the samples to the genes that biclusters vote for."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

import bulkit as bk
from bulkit._core import slots
from bulkit._core.errors import InputError
from bulkit._core.symbols import append_symbols
from bulkit._provenance import LARGEST_LOG, find_source
from bulkit.get.gene_matching import match_gene_sets
from bulkit.policy import _values
from bulkit.policy._analysis import Analysis, analysing
from bulkit.policy._gene_sets import GeneSetTests
from bulkit.policy._options import BiclusterOptions

_SELECTED = 2000


def bicluster(adata: AnnData, group: str | None = None, *, out: str | Path | None = None, **options: Any) -> Analysis:
    """Prepare the values as :func:`bulkit.explore` does, and search them as ``bulkit bicluster`` does.

    Parameters
    ----------
    adata, group, out
        As for :func:`bulkit.explore`.
    **options
        The command's flags, as in ``reference="normal", pathway="genes.txt"``; ``rng`` is ``--seed``.
    """
    chosen = BiclusterOptions.checked(group=group, **options)
    methods, deltas = np.atleast_1d(chosen.method).tolist(), np.atleast_1d(chosen.delta).tolist()
    _check(chosen, methods, deltas)
    with analysing(adata, "bicluster", chosen) as analysis:
        study = analysis.adata
        if find_source(study).survey.lowest >= 0 and find_source(study).survey.highest > LARGEST_LOG:
            _values.require_known_scale(analysis)
        gene_sets = None if chosen.gene_sets is None else GeneSetTests(analysis, chosen.gene_sets, chosen)
        pathway = None if chosen.pathway is None else bk.read_gene_sets(chosen.pathway)
        symbols = pathway and match_gene_sets(study, pathway, chosen.gene_symbols, min_match=0).column
        _values.check_samples(analysis)
        _values.drop_incomplete(analysis, chosen)
        _values.transform(analysis, chosen)
        search: dict[str, Any] = {"n": chosen.n, "genes": _select_genes(analysis, chosen), "rng": chosen.rng}
        method = methods[0] if methods else "auto"
        bk.tl.bicluster(study, method=method, delta=deltas[0] if deltas and method != "auto" else None, **search)
        if pathway:
            sweep = ({"method": methods} if len(methods) > 1 else {}) | ({"delta": deltas} if deltas else {})
            search |= {"method": methods[0] if methods else None, "sweep": sweep or None}
            bk.tl.vote_genes(study, pathway, top=chosen.top, gene_symbols=symbols or None, **search)
            analysis.tables["votes"] = bk.get.votes(study)
            analysis.tables["sweep"] = bk.get.votes(study, sweep=True).rename_axis("rank")
        if gene_sets:
            _enrich(analysis, gene_sets, voted=bool(pathway))
        _tabulate(analysis)
    if out is not None:
        analysis.write(out)
    return analysis


def _check(options: BiclusterOptions, methods: list[str], deltas: list[float]) -> None:
    for option, needed in {"reference": "group", "shortlist": "reference"}.items():
        if getattr(options, option) is not None and getattr(options, needed) is None:
            msg = f"`{option}=` needs `{needed}=`."
            raise InputError(msg)
    if max(len(methods), len(deltas)) > 1 and not options.pathway:
        msg = "Several values of `method=` or `delta=` make a sweep, which needs `pathway=` to rank its biclusters."
        raise InputError(msg)
    if deltas and (set(methods) == {"auto"} or not (methods or options.pathway)):
        msg = '`delta=` is for `method="cheng_church"` or `method="cheng_church_extended"`; auto needs none.'
        raise InputError(msg)


def _select_genes(analysis: Analysis, options: BiclusterOptions) -> str | list[str]:
    adata, group, reference = analysis.adata, str(options.group), str(options.reference)
    if options.reference is None:
        if options.select:
            bk.pp.variable_genes(adata, n_top=min(options.select, adata.n_vars))
        return slots.HIGHLY_VARIABLE if options.select else "all"
    _values.impute(analysis, options, "SVM-RFE")
    bk.pp.reference_cdf(adata, group, reference=reference)
    count = options.select or _SELECTED
    shortlist = min(options.shortlist or 2 * count, adata.n_vars)
    bk.tl.rank_genes(adata, group, method="svm_rfe", shortlist=shortlist, eliminate=max(1, shortlist // 200))
    genes = bk.get.top_genes(adata, reference, min(count, shortlist))
    analysis.say(
        f"Values become probabilities under the {reference!r} samples. A t-test against those keeps {shortlist:,} "
        f"genes (`shortlist=`), and SVM-RFE {len(genes):,} of them (`select=`)."
    )
    code = {"genes": f"bk.get.top_genes(adata, {reference!r}, {len(genes)})"}
    analysis.supplied |= {"biclusters": code, "votes": code}
    return genes


def _enrich(analysis: Analysis, gene_sets: GeneSetTests, *, voted: bool) -> None:
    found = analysis.adata.varm["biclusters"]
    if not (analysis.adata.var["votes"] if voted else found).any():
        analysis.say("There are no genes to test the gene sets on.")
        return
    code = "None" if voted else "bk.get.bicluster_genes(adata, 0)"
    gene_sets.enrich("enrichment", {"genes": code}, genes=None if voted else found[:, 0])
    analysis.say(f"Gene sets are tested on {'genes with half the most votes or more' if voted else 'bicluster 0'}.")


def _tabulate(analysis: Analysis) -> None:
    adata, tables = analysis.adata, analysis.tables
    tables["biclusters"] = bk.get.biclusters(adata)
    numbers, samples = np.nonzero(adata.obsm["biclusters"].T)
    tables["bicluster_samples"] = pd.DataFrame(
        {"sample": adata.obs_names[samples]}, pd.Index(numbers, name="bicluster")
    )
    numbers, genes = np.nonzero(adata.varm["biclusters"].T)
    members = {"gene": adata.var_names[genes], "inverted": adata.varm["biclusters_inverted"][genes, numbers]}
    tables["bicluster_genes"] = pd.DataFrame(members, pd.Index(numbers, name="bicluster"))
    append_symbols(tables["bicluster_genes"], adata, genes, analysis.gene_symbols)
