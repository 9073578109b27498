"""Storing a finished step. What can fail comes before the first write, or is undone."""

import json
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from anndata import AnnData

import bulkit
from bulkit._core import slots
from bulkit._core.copies import fill, make_actual, shallow_copy, with_genes
from bulkit._core.errors import InputError
from bulkit._core.interrupts import holding_ctrl_c
from bulkit._core.messages import warn
from bulkit._core.palette import remember_colors
from bulkit._core.slots import Slot
from bulkit._core.survey import Survey
from bulkit._core.types import Floats, Mask, Matrix
from bulkit._provenance.collisions import entries_to_rescue, free_name
from bulkit._provenance.fingerprint import Fingerprint, digest_result
from bulkit._provenance.kept import compact_copy, counts_copy, keep_input, widen_counts
from bulkit._provenance.marks import lost_mark_in_a_join, tell_scanpy, write_tags
from bulkit._provenance.records import Record, State
from bulkit._provenance.scale import Scale
from bulkit._provenance.source import Source

Stored = tuple[Slot, Any]


def commit(
    adata: AnnData,
    source: Source,
    record: Record,
    results: Mapping[str, Stored],
    x: Matrix | None,
    scale: Scale | None,
    keep_genes: Mask | None,
) -> None:
    """Write a step's results and its record; see :meth:`Step.commit`."""
    history = source.history
    for slot, _ in results.values():
        _require_usable_key(slot.key)
    rescued, lost_mark = entries_to_rescue(adata, history, record, results.values()), lost_mark_in_a_join(adata)
    kept_input = None if source.new_input is None else compact_copy(source.new_input)
    counts = None if record.definition.mixes_genes else _counts_layer(adata, source, scale if x is None else None)
    if counts is not None:
        history.counts_state = source.state
    record.parameters, record.details = _as_json(record.parameters), _as_json(record.details)
    if source.restart_reason:
        warn(f"{source.restart_reason}, so a new history starts from the current X. R can verify steps from here on.")
    for slot, name in rescued.items():
        warn(f"{slot} was not written by bulkit, so it is kept as {name!r}.")
    old_counts = free_name(slots.COUNTS, adata.layers) if counts is not None and slots.COUNTS in adata.layers else None
    if old_counts:
        warn(f"X holds other counts than layers[{slots.COUNTS!r}] did. The old ones are kept as {old_counts!r}.")

    with holding_ctrl_c():
        x = x(_spare_x(adata, source.survey)) if callable(x) else x
        _append(source, record, results, x, scale, keep_genes)
        text, scale_of_x = history.to_json(), history.states[history.current].scale

        # A filter works on a copy, so that the study stays whole if memory runs out while the genes are cut.
        drops = keep_genes is not None and not keep_genes.all()
        study, adata = adata, shallow_copy(adata) if drops else adata
        make_actual(adata)
        if kept_input is not None:
            keep_input(adata, kept_input, adata)
            adata.uns[slots.INPUT_GENES] = adata.var_names.to_numpy(dtype=str)
        for slot, name in rescued.items():
            getattr(adata, slot.container)[name] = slot.read(adata)
        if old_counts:
            adata.layers[old_counts] = adata.layers[slots.COUNTS]
        if counts is not None:
            adata.layers[slots.COUNTS] = counts
        widen_counts(adata, history)
        for slot, value in results.values():
            getattr(adata, slot.container)[slot.key] = value
        if x is not None:
            adata.X = x
        if record.output is not None:
            tell_scanpy(adata, scale_of_x)
        write_tags(adata, source.extent, history, corrected=lost_mark)
        adata.uns[slots.HISTORY] = text
        remember_colors(adata)
        if drops and keep_genes is not None:
            fill(study, with_genes(adata, keep_genes))


def _references(survey: Survey) -> int:
    return sys.getrefcount(survey.values)


def _spare_x(adata: AnnData, survey: Survey) -> Floats | None:
    """Give ``X`` to write over, if only the study and this step hold it, so that nobody can tell.

    NumPy reuses temporaries by the same test. It saves a second matrix, which is a third of the peak memory.
    """
    if adata.is_view or adata.X is not survey.values or _references(survey) != _references(Survey(np.empty(0))) + 1:
        return None
    x = survey.values
    return x if type(x) is np.ndarray and x.dtype == np.float64 and x.flags.owndata and x.flags.carray else None


def _append(
    source: Source,
    record: Record,
    results: Mapping[str, Stored],
    x: Matrix | None,
    scale: Scale | None,
    keep_genes: Mask | None,
) -> None:
    history = source.history
    digest = digest_result({role: value for role, (_, value) in results.items()})
    if x is not None or scale is not None:
        unchanged = history.states[source.state].fingerprint
        fingerprint = unchanged if x is None else Fingerprint.of(Survey(x), source.extent)
        record.output = history.current = len(history.states)
        history.states.append(State(scale or source.scale, fingerprint))
        digest = digest_result(fingerprint.checksums, digest)
    if keep_genes is not None:
        record.kept_genes = source.extent.genes[keep_genes]
        digest = digest_result(keep_genes, digest)
    record.results = {role: slot for role, (slot, _) in results.items()}
    record.fingerprint, record.version = f"{digest:08x}", bulkit.__version__
    history.steps.append(record)


def _as_json(values: dict[str, Any]) -> dict[str, Any]:
    def plain(value: object) -> object:
        if isinstance(value, set | frozenset):
            return sorted(value)
        return value.tolist() if hasattr(value, "tolist") else str(value)

    converted: dict[str, Any] = json.loads(json.dumps(values, default=plain))
    return converted


def _require_usable_key(key: object) -> None:
    if not isinstance(key, str) or not key or "/" in key or key == slots.HISTORY or key.startswith("bulkit_"):
        msg = f"{key!r} cannot name a result. Choose a `key_added` without '/' that does not start with 'bulkit'."
        raise InputError(msg)


def _counts_layer(adata: AnnData, source: Source, relabelled: Scale | None) -> Matrix | None:
    if (relabelled or source.scale) != "counts" or (slots.COUNTS in adata.layers and not source.replaces_counts):
        return None
    return counts_copy(source.survey.values)
