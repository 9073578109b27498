"""Keeping out of a shared file what the study no longer has: dropped samples, their names, and sliced genes."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkit._core import access, blocks, rankings, slots
from bulkit._core.contrast_tables import is_summary
from bulkit._core.copies import assembled, parts_of
from bulkit._core.errors import InputError, listing
from bulkit._core.messages import note, warn
from bulkit._core.slots import Slot
from bulkit._core.survey import Survey
from bulkit._core.symbols import symbols_of
from bulkit._core.types import Integers, Matrix
from bulkit._provenance import (
    Extent,
    History,
    accounted_genes,
    forget_genes,
    note_ids,
    tree_labels,
    widen_counts,
)
from bulkit.stats.moments import gene_moments

_GENES_COMPARED, _GENES_INSPECTED = 20, 200
_RAW = "raw"
_MEMBER_LISTS = {"genes", "leading_edge"}
_USUAL_COLUMNS = [
    Slot("var", name)
    for name in ("means", "dispersions", "dispersions_norm", "variance", "iqr", "mad", "fold_difference")
]


def shareable(adata: AnnData, *, keep_stale: bool, layers: Collection[str | None] | None = None) -> AnnData:
    """Give a stand-in for the study, on the same matrices, that tells nothing of what was dropped or renamed.

    ``layers`` are the matrices that will be written (``None`` is ``X``), if not all are.
    """
    history = History.load(adata)
    if history is None and slots.SAMPLE_TAGS not in adata.obsm:
        return adata
    present = np.arange(0) if history is None else history.present_samples(adata)
    parts = parts_of(adata)
    if not keep_stale:
        refuse_revealing_matrices(adata, [None, *adata.layers] if layers is None else layers)
        if layers is None and parts["raw"]:
            refuse_revealing_matrices(_raw_as_a_study(parts), [_RAW], ".raw")
        _leave_out_stale(parts, adata, history, present)
    for key, result in list(parts["uns"].items()):
        if isinstance(result, Mapping) and {"merge", "labels"} <= result.keys():
            names = tree_labels(adata, Slot("uns", key))
            labels = [f"dropped {leaf}" if name is None else name for leaf, name in enumerate(names, 1)]
            parts["uns"][key] = {**result, "labels": np.array(labels, dtype=object)}
    if history is None or len(present) < history.n_samples:
        for name in parts["obs"].columns[parts["obs"].dtypes == "category"].unique():
            parts["obs"][name] = parts["obs"][name].cat.remove_unused_categories()
    shared = assembled(parts)
    widen_counts(shared, history)
    if slots.ID_HASHES in shared.obsm:
        note_ids(shared)  # The hash of a name can be guessed.
    if history is None:
        return shared
    if not keep_stale:
        _leave_out_sliced_genes(shared, history)
    if layers is None and any(step.definition.mixes_genes for step in history.steps):
        note("The file also holds the values of the genes behind the scores. A .csv holds the scores alone.")
    for state in history.states:
        # Dask's names can hold a path.
        state.fingerprint = replace(state.fingerprint.without_absent(present), graph="")
    shared.uns[slots.HISTORY] = history.to_json()
    return shared


def _raw_as_a_study(parts: dict[str, Any]) -> AnnData:
    raw = parts["raw"]
    varm = {key: value for key, value in raw["varm"].items() if key == slots.GENE_TAGS}
    return assembled(
        {**raw, "varm": varm, "layers": {_RAW: raw["X"]}} | {key: parts[key] for key in ("obs", "obsm", "uns")}
    )


def refuse_revealing_matrices(adata: AnnData, layers: Collection[str | None], called: str = "") -> None:
    """Refuse those of the matrices (``None`` is ``X``) from which a dropped sample's values could be worked out.

    Leaving them out or computing them anew would save other numbers than the user has.
    """
    history = History.load(adata)
    extent = history and history.extent_of(adata)
    if history and extent and adata.n_obs >= max(history.n_samples, history.pooled_samples):
        return
    for layer in layers:
        values = adata.X if layer is None else adata.layers.get(layer)  # The writer names a missing one.
        if values is None or values.dtype.kind != "f":
            continue
        values = access.matrix(adata, layer)
        maker = _pooling_maker(history, values, extent, layer) if history and extent else None
        if maker or (slots.SAMPLE_TAGS in adata.obsm and _are_z_scores_less_one(values)):
            name = called or ("X" if layer is None else f"layers[{layer!r}]")
            msg = (
                f"{name} was made by {maker or 'scaling'} with samples that are now dropped, whose values can be "
                "worked out from it. Drop them first and run that again; or, if they are not confidential, pass "
                "`keep_stale=True` (--keep-stale)."
            )
            raise InputError(msg)


def _pooling_maker(history: History, values: Matrix, extent: Extent, layer: str | None) -> str | None:
    """Name what made a matrix with samples that are now gone, if the history knows of it."""
    state = history.find_state(Survey(values), extent, layer)
    if state is None and layer is not None:
        return None
    # An X that the history does not know was most likely made from the last one that it knew.
    state = history.current if state is None else state
    if names := [step.name for step in history.pooling_steps(state) if step.saw_others(extent.samples)]:
        return listing(names)
    from_input = history.states[state].layer is None and history.states[state].scale != "counts"
    return "scaling or batch removal" if from_input and len(extent.samples) < history.pooled_samples else None


def _are_z_scores_less_one(values: Matrix) -> bool:
    """Tell by the values alone, whatever tool made them: with minus its sum added, each gene has unit variance."""
    genes = blocks.as_floats(values[:, :: 1 + values.shape[1] // _GENES_INSPECTED])
    genes = genes[:, np.isfinite(genes).all(axis=0) & genes.any(axis=0)]
    lost, n_left = genes.sum(axis=0), len(genes)
    squares = (genes**2).sum(axis=0) + lost**2
    unit = np.isclose(squares, n_left, rtol=1e-4) | np.isclose(squares, n_left + 1, rtol=1e-4)
    return bool(2 * (unit & (np.abs(lost) > 1e-3)).sum() > len(lost))


def without_sliced_genes(adata: AnnData) -> AnnData:
    """Give a stand-in for the study, on the same matrices, whose kept input lacks the genes that were sliced away."""
    if (history := History.load(adata)) is None:
        return adata
    shared = assembled(parts_of(adata))
    _leave_out_sliced_genes(shared, history)
    shared.uns[slots.HISTORY] = history.to_json()
    return shared


def _leave_out_sliced_genes(shared: AnnData, history: History) -> None:
    if (extent := history.extent_of(shared)) is None:
        return
    kept = accounted_genes(shared, history, extent.genes)
    if history.steps and len(kept) < history.n_genes:
        if n_lost := len(np.setdiff1d(history.genes_of(0), kept)):
            note(
                f"{n_lost:,} genes that were sliced away are left out of the file, so R cannot redo the steps that "
                "read them. `keep_stale=True` (--keep-stale) keeps them."
            )
        forget_genes(shared, history, extent, kept)
        _leave_out_gene_lists(shared, history, kept)
    for key, result in list(shared.uns.items()):
        if _is_ranking(result) and rankings.POSITIONS in result:
            tracked = history.writer_of(Slot("uns", key)) is not None
            field, wanted = (rankings.POSITIONS, kept) if tracked else (rankings.NAMES, shared.var_names)
            shared.uns[key] = rankings.of_genes(result, field, wanted)
        elif isinstance(result, Mapping) and "set" in result and result.keys() & _MEMBER_LISTS:
            writer = history.writer_of(Slot("uns", key))
            if writer is None or not np.isin(history.steps[writer].extent.genes, kept).all():
                shared.uns[key] = _of_present_members(shared, key)


def _of_present_members(adata: AnnData, key: str) -> dict[str, Any]:
    """Cut the overlaps or leading edges of gene sets to the study's genes, and drop a ranking that has others."""
    texts = [name for name, column in adata.var.items() if isinstance(name, str) and column.dtype.kind != "b"]
    names = {name for column in [None, *texts] for name in symbols_of(adata, column)}
    cut = dict(result := adata.uns[key])
    for field in result.keys() & _MEMBER_LISTS:
        lists = (filter(names.__contains__, members.split(";")) for members in result[field])
        cut[field] = np.array([";".join(members) for members in lists], dtype=object)
        if not np.array_equal(cut[field], result[field]):
            note(f"The file's uns[{key!r}] lists only the genes that the study has; its numbers are those of the test.")
    if not names.issuperset(result.get("ranked_ids", ())):
        cut = {field: value for field, value in cut.items() if field not in slots.GSEA_RANKING}
    return cut


def _leave_out_gene_lists(shared: AnnData, history: History, kept: Integers) -> None:
    for index, record in enumerate(history.steps):
        if not (lists := record.definition.gene_lists) or np.isin(record.extent.genes, kept).all():
            continue
        record.details = {name: value for name, value in record.details.items() if name not in lists}
        for slot in record.results.values():
            if slot.exists(shared) and history.writer_of(slot) == index:
                shared.uns[slot.key] = {name: value for name, value in slot.read(shared).items() if name not in lists}


def _leave_out_stale(parts: dict[str, Any], adata: AnnData, history: History | None, present: Integers) -> None:
    steps = history.steps if history else []
    recorded = {slot for step in steps for slot in step.results.values()}
    exposed = [*(history.slots_that_saw_others(present) if history else []), *_joined_stale(adata, history, recorded)]
    left_out = [str(slot) for slot in dict.fromkeys(exposed) if _removed_if_per_gene(slot, parts)]
    # .raw keeps copies from whenever it was set, which may be older than the step that last wrote their slot.
    exposed += [slot for step in steps if step.saw_others(present) for slot in step.results.values()]
    exposed += [slot for slot, result in (history.inherited if history else {}).items() if result.outlived_samples]
    left_out += [f"raw.{slot}" for slot in dict.fromkeys(exposed) if _removed_if_per_gene(slot, parts["raw"] or {})]
    if left_out:
        warn(
            f"Left out of the file: {', '.join(left_out)}. They were computed with samples that are now "
            "dropped, whose values could be worked out from them. Run their steps again, or pass `keep_stale=True`."
        )


def _joined_stale(adata: AnnData, history: History | None, recorded: set[Slot]) -> list[Slot]:
    """List results whose history ``ad.concat`` dropped, if the study shows that samples left since."""
    every_pca = [[*slots.pca_slots(key)[:2], slots.centering_slot(key)] for key in slots.centered_pcas(adata)]
    pcas = [places for places in every_pca if places[0] not in recorded]
    some_left = any(_lost_a_sample(scores, adata) for scores, *_ in pcas)
    if history is None:
        positions = np.unique(np.asarray(adata.obsm[slots.SAMPLE_TAGS])[:, 0])
        some_left |= len(positions) <= positions.max(initial=-1) or _has_other_variances(adata)
    tables = [Slot("varm", key) for key, value in adata.varm.items() if "pvalue" in getattr(value, "columns", ())]
    unrecorded = [*_USUAL_COLUMNS, *tables, *(slot for _, *per_gene in pcas for slot in per_gene)] if some_left else []
    return [slot for slot in unrecorded if slot not in recorded]


def _has_other_variances(adata: AnnData) -> bool:
    if "variance" not in adata.var or adata.var["variance"].dtype.kind != "f" or adata.X is None:
        return False
    own = gene_moments(blocks.as_floats(access.matrix(adata)[:, :_GENES_COMPARED])).variance
    return not np.allclose(own, adata.var["variance"].iloc[:_GENES_COMPARED], equal_nan=True)


def _lost_a_sample(scores: Slot, adata: AnnData) -> bool:
    """Tell by a PCA's scores, which add up to zero over the samples that it was fitted on."""
    values = np.asarray(scores.read(adata)) if scores.exists(adata) else np.zeros((1, 1))
    return bool(np.abs(values.sum(axis=0)).max(initial=0) > 1e-5 * np.abs(values).max(initial=0))


def _is_ranking(result: object) -> bool:
    return isinstance(result, Mapping) and {"names", "scores"} <= result.keys()


def _removed_if_per_gene(slot: Slot, parts: dict[str, Any]) -> bool:
    """Remove a result that has a measurement for each gene. Masks and counts give no value back."""
    if slot.container.startswith("obs") or slot.key not in parts.get(slot.container, ()):
        return False
    result = parts[slot.container][slot.key]
    if slot.container == "uns":
        measured = _is_ranking(result) or (isinstance(result, Mapping) and "ranked_scores" in result)
    else:
        measured = any(
            dtype.kind == "f" for dtype in (result.dtypes if isinstance(result, pd.DataFrame) else [result.dtype])
        )
    if measured:
        del parts[slot.container][slot.key]
        if slot.container == "varm" and is_summary(parts.get("uns", {}).get(slot.key)):
            del parts["uns"][slot.key]
    return measured
