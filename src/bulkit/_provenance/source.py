"""Finding where a matrix stands in the history, or starting a new history where it does not."""

from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from bulkit._core import access, blocks, slots
from bulkit._core.survey import Survey, expressed_genes
from bulkit._provenance.fingerprint import Fingerprint
from bulkit._provenance.foreign import foreign_scale, log_base_by_slope
from bulkit._provenance.history import History
from bulkit._provenance.identity import Extent
from bulkit._provenance.marks import tagged_n_expressed
from bulkit._provenance.records import State
from bulkit._provenance.recovery import recover
from bulkit._provenance.scale import LOG_BASES, Scale
from bulkit._provenance.scale_evidence import infer_scale
from bulkit._provenance.sliced_genes import coverage, marks_every_gene


@dataclass
class Source:
    """A matrix and its place in the history. Finding it changes nothing in the AnnData."""

    history: History
    extent: Extent
    state: int
    survey: Survey
    new_input: Survey | None = None  # set if the history starts here
    restart_reason: str | None = None  # set if it replaces another
    replaces_counts: bool = False  # X was changed since bulkit wrote the layer of counts

    @property
    def scale(self) -> Scale:
        """The scale of the matrix."""
        return self.history.states[self.state].scale


def find_source(adata: AnnData, layer: str | None = None, *, declared: Scale | None = None) -> Source:
    """Place ``X`` or a layer in the history. A new history starts on the ``declared`` scale, if one is given."""
    survey = Survey(access.matrix(adata, layer))
    in_x = survey if layer is None or adata.X is None else Survey(access.matrix(adata))
    source = _resume(adata, in_x, declared)
    if in_x is not survey:
        history = source.history
        state = history.find_state(survey, source.extent, layer)
        if state is None:
            state = len(history.states)
            scale = infer_scale(survey.values)
            scale = "counts" if layer == slots.COUNTS and scale in {"unknown", "linear"} else scale
            history.states.append(State(scale, Fingerprint.of(survey, source.extent), layer))
        source.state, source.survey, source.replaces_counts = state, survey, False
    return source


def new_history(adata: AnnData, survey: Survey, scale: Scale) -> History:
    """Start a history whose input is the surveyed matrix."""
    fingerprint = Fingerprint.of(survey, Extent.whole(adata.shape))
    counts = adata.layers.get(slots.COUNTS) if scale != "counts" else None
    history = History(
        adata.n_obs,
        adata.n_vars,
        [State(scale, fingerprint)],
        expressed_genes(survey.values if counts is None else counts),
    )
    if marks_every_gene(adata, slots.HIGHLY_VARIABLE):  # Another tool has left only the variable genes.
        history.coverage = 0.0
    elif n_expressed := tagged_n_expressed(adata):  # A join keeps no positions of genes, so only their number tells.
        history.coverage = min(1.0, len(history.expressed) / n_expressed)
    return history


def _resume(adata: AnnData, survey: Survey, declared: Scale | None) -> Source:
    old = History.load(adata)
    extent = old.extent_of(adata) if old else None
    state = _state_in_x(adata, survey, old, extent) if old and extent else None
    if old and old.steps and extent and state is not None:
        old.current = state
        return Source(old, extent, state, survey)

    if declared is None and old and state is not None:
        declared = old.states[state].scale
    elif declared is None:
        declared = foreign_scale(adata, survey.values)
        if declared in LOG_BASES and old and extent:
            declared = log_base_by_slope(adata, survey.values, old, extent) or declared
    history = new_history(adata, survey, declared)
    if old and extent:
        history.coverage = coverage(old, extent.genes)
        history.filtered = old.is_filtered(extent.genes)
        history.factors = None if declared == "counts" else old.chosen_factors(old.current)
        history.restarted = old.restarted or state is None
        pooled = [old.pooled_samples, *(len(step.extent.samples) for step in old.pooling_steps(old.current))]
        scaled_elsewhere = declared == "unitless" and state is None
        history.pooled_samples = 0 if declared == "counts" else max(*pooled, adata.n_obs * scaled_elsewhere)
    reason = None
    if old and old.steps:
        history.inherited = old.bequest(adata)
        reason = "X was changed outside bulkit" if extent else "Samples or genes were joined or repeated"
    elif slots.INPUT in adata.obsm:
        reason = "The history is missing, as after `ad.concat`"
    replaces_counts = bool(old and extent and old.counts_state is not None)
    return Source(history, Extent.whole(adata.shape), 0, survey, survey, reason, replaces_counts)


def _state_in_x(adata: AnnData, survey: Survey, history: History, extent: Extent) -> int | None:
    """Find the state in ``X``. A lazy one's fingerprint may lack these samples; then one is worked out again."""
    state = history.find_state(survey, extent, None)
    if state is None or history.states[state].fingerprint.covers(survey, extent):
        return state
    expected = recover(adata[:1], history, Extent(extent.samples[:1], extent.genes), state, extent.genes)
    if expected is None:
        return None
    return (
        state if np.allclose(blocks.as_floats(expected), blocks.as_floats(survey.values[:1]), equal_nan=True) else None
    )
