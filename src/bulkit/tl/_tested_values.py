"""Which values and genes a test reads.

A test of counts reads the counts behind ``X``, or else ``layers["counts"]``. Any other test reads ``X`` as it was
before batch removal, and if it shrinks variances, before z-scores too. Removed batches go into the model. Genes that
were dropped for their variance come back, since they belong in the prior; so do those sliced away from a panel of
counts, since normalization needs them. Where that cannot be done, the test refuses.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import dropwhile
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from bulkit._core import slots
from bulkit._core.errors import InputError, listing
from bulkit._core.messages import note
from bulkit._core.types import Floats, Integers, Matrix
from bulkit._provenance import (
    LOG_SCALES,
    Record,
    Scale,
    Step,
    StepDefinition,
    before_variance_cuts,
    find_source,
    is_panel,
    take_positions,
    untraced_batches,
    widen_panel,
)
from bulkit.pp._cpm import may_be_counts
from bulkit.pp._lengths import TranscriptLengths, transcript_lengths
from bulkit.stats import transforms
from bulkit.stats.transcript_lengths import length_scaled_counts
from bulkit.tl._counts_layer import require_layer_follows_x, require_layer_unchanged
from bulkit.tl._normalization import panel_error, require_sound_normalization

Reading = Literal["auto", "counts", "logs", "as_is"]
"""``"auto"`` is ``"counts"`` where the study has any, and otherwise ``"logs"``, which logs linear values and undoes
what distorts a prior of variances. ``"as_is"`` only undoes batch removal."""


@dataclass
class TestedValues:
    """What a test reads. ``step`` is its step in progress, whose record says which state and genes these are."""

    step: Step
    values: Matrix  # samples by genes
    scale: Scale
    genes: Integers  # their positions in the input
    batches: list[str]  # columns of obs whose effects were removed from X, and which the model must hold
    filtered: bool = False  # the user has dropped weak genes, so no default filter applies
    factors: str | None = None  # the normalization factors that the user chose for CPM
    lengths: TranscriptLengths | None = None  # set if counts are to be corrected for them

    def counts_for_voom(self) -> Matrix:
        """Give the counts or, if there are transcript lengths, tximport's ``lengthScaledTPM``."""
        if self.lengths is None:
            return self.values
        counts, tpm, length, held = self.lengths
        return take_positions(length_scaled_counts(counts, tpm, length), held, self.genes)

    def gene_lengths(self) -> Floats | None:
        """Give each gene's average transcript length in each sample, for offsets, if there are any."""
        return None if self.lengths is None else take_positions(self.lengths.length, self.lengths.genes, self.genes)


def tested_values(
    adata: AnnData, definition: StepDefinition, parameters: Mapping[str, Any], *, layer: str | None, reads: Reading
) -> TestedValues:
    """Begin a test's step, and turn it to the values and genes that it has to read."""
    step = Step(adata, definition, parameters, layer=layer)
    found = step.source.state
    removed = [record.parameters["batch"] for record in step.lineage if record.definition.removes_batch]
    batches = list(dict.fromkeys([*untraced_batches(adata, step.source.history), *removed]))
    if gone := [name for name in batches if name not in adata.obs]:
        msg = (
            f"Cannot run {step.label}: the batches in {listing(gone)} were removed from X, so they belong in the "
            "model, and obs no longer has that column. Put it back under that name."
        )
        raise InputError(msg)
    if reads in {"auto", "counts"} and layer is None and _only_the_layer_has_counts(step):
        require_layer_follows_x(step, batches)
        step = Step(adata, definition, parameters, layer=slots.COUNTS)
    step.record.details["found_state"] = found  # R works out from it which batches belong in the model.
    if reads == "counts" or (reads == "auto" and _counts_state(step) is not None):
        return _counts(step, batches)
    return _uncorrected(step, batches, reads)


def _counts_state(step: Step) -> int | None:
    """Give the latest counts from which the values descend, gene for gene."""
    state, states, lineage = step.source.state, step.source.history.states, step.lineage
    while states[state].scale != "counts":
        if not lineage or lineage[-1].merged_into is not None or _denies_counts(step, lineage[-1]):
            return None
        state = lineage.pop().source
    return state


def _denies_counts(step: Step, record: Record) -> bool:
    """Tell whether a step declared that values which were taken for counts are none."""
    was_counts = step.source.history.states[record.source].scale == "counts"
    return record.definition.declares_scale and was_counts and record.parameters["scale"] != "counts"


def _only_the_layer_has_counts(step: Step) -> bool:
    if _counts_state(step) is not None or slots.COUNTS not in step.adata.layers:
        return False
    if step.source.history.counts_state is not None and any(_denies_counts(step, record) for record in step.lineage):
        return False
    return find_source(step.adata, slots.COUNTS).scale == "counts"


def _counts(step: Step, batches: list[str]) -> TestedValues:
    if may_be_counts(step):  # Only a method of counts that the user named gets here.
        step.assume_scale("counts")
    if (state := _counts_state(step)) is None:
        step.require_scale("counts", fix='The test needs counts. Pass their `layer=`, or use `method="auto"`.')
        state = step.source.state
    history = step.source.history
    factors = history.chosen_factors(step.source.state) or history.chosen_factors(history.current)
    require_layer_unchanged(step, state)
    genes = before_variance_cuts(step.adata, history, step.source.extent.genes)
    is_held = np.isin(genes, history.genes_of(state)).all()  # not by a layer that was first seen after the cut
    if is_held and len(widened := widen_panel(history, genes, state)) > len(genes):
        genes = widened
        note(f"The study is a panel, so all {len(genes):,} genes from before it was cut are normalized and tested.")
    normalized = any(record.definition.normalizes_samples for record in step.lineage)
    if is_panel(history, np.union1d(history.genes_of(state), genes)) or not step.turn_to(state, genes):
        other = ' If X was normalized before the cut, `method="moderated"` tests that.' * normalized
        raise panel_error(step, "The study no longer holds the other counts.", other)
    filtered = history.is_filtered(genes)
    lengths = transcript_lengths(step, genes)
    step.record.details["length_correction"] = lengths is not None
    return TestedValues(step, step.values, "counts", genes, batches, filtered, factors, lengths)


def _uncorrected(step: Step, batches: list[str], reads: Reading) -> TestedValues:
    for_a_prior = reads != "as_is"
    genes = _turn_back(step, for_a_prior=for_a_prior)
    fix = 'Use `method="auto"`, which models counts, or run `bk.pp.cpm` and `bk.pp.log2` first.'
    step.require_scale("unknown", "linear", "unitless", *LOG_SCALES, fix=fix)
    step.require_decided()
    require_sound_normalization(step, genes, method_is_named=reads != "auto")
    values, scale = _logged(step) if for_a_prior else (step.values, step.scale)
    return TestedValues(step, values, scale, genes, batches)


def _turn_back(step: Step, *, for_a_prior: bool) -> Integers:
    """Turn the step to the values from before batch removal and, for a prior, before rescaling. Give their genes."""
    step.require_traced_batches("a test on them would give false discoveries")
    since = list(dropwhile(lambda record: not record.definition.removes_batch, step.lineage))
    if any(record.definition.normalizes_samples for record in since):
        msg = (
            f"Cannot run {step.label}: it tests the values from before remove_batch, and these were not yet "
            "normalized. Normalize first, and then remove the batch effects."
        )
        raise InputError(msg)
    history = step.source.history
    state, genes = since[0].source if since else step.source.state, step.source.extent.genes
    lineage = history.lineage(state)
    if for_a_prior:
        genes = before_variance_cuts(step.adata, history, genes)
        while lineage and lineage[-1].definition.rescales_genes:
            state = lineage.pop().source
    scales = [history.states[index].scale for index in (state, *(record.source for record in lineage))]
    scaled = set(scales) == {"unitless"}
    if not (for_a_prior and scaled) and step.turn_to(state, genes):
        return genes
    if since:
        undone, fix = "remove_batch", 'keep them in a layer: `adata.layers["uncorrected"] = adata.X.copy()`'
    else:
        undone = "genes were rescaled or dropped by variance"
        method = "welch" if scaled else "moderated"  # Scaling does not change Welch's t.
        fix = f'pass their `layer=`, or test X as it is with `method="{method}"`'
    msg = (
        f"Cannot run {step.label}: a sound test needs the values from before {undone}, and they cannot be rebuilt. "
        f"Test before that step, or {fix}."
    )
    raise InputError(msg)


def _logged(step: Step) -> tuple[Matrix, Scale]:
    # Large values of unknown scale could be estimated counts or intensities; small ones need no log either way.
    if may_be_counts(step):
        step.require_scale(fix="")
    if step.scale != "linear":
        return step.values, step.scale
    step.require_finite(allow_missing=True)
    if step.survey.lowest < 0:
        step.refuse_cells(lambda cells: cells < 0, "negative", "They have no log: set a floor with `bk.pp.clip`.")
    pseudocount = step.record.details["pseudocount"] = int(step.survey.lowest == 0)
    note(f"{step.label} tests log2(x{' + 1' * pseudocount}).")
    return transforms.log2(step.values, pseudocount), "log2"
