"""Making sure that the samples which a test compares were normalized, and on more than a panel of genes."""

import numpy as np

from bulkit._core import slots
from bulkit._core.errors import InputError
from bulkit._core.messages import note
from bulkit._core.survey import some_samples
from bulkit._core.types import Integers, Matrix
from bulkit._provenance import LOG_BASES, Scale, Step, accounted_genes, are_logs_of_raw_counts, is_panel


def require_sound_normalization(step: Step, genes: Integers, *, method_is_named: bool) -> None:
    """Judge by the steps that normalized the values or, if there were none, by the values."""
    history = step.source.history
    if normalizers := [record for record in step.lineage if record.definition.normalizes_samples]:
        for record in normalizers:
            if is_panel(history, accounted_genes(step.adata, history, record.genes_read)):
                raise panel_error(step, f"{record.name} has done so.")
    elif is_panel(history, genes) and _have_equal_totals(step.values, step.scale):
        raise panel_error(step, "Their totals are equal, so that has been done.")
    elif step.scale in LOG_BASES and not _were_linear(step) and are_logs_of_raw_counts(step.values):
        problem = (
            "These are logs of whole numbers whose level differs between samples, as of counts that were never "
            "normalized, so depth would pass for differential expression. Go back to the counts, as with "
            "`adata.X = np.rint(2**adata.X - 1)` for log2(count + 1), or normalize the logs with "
            "`bk.pp.quantile_normalize` (--normalize quantile)."
        )
        if not method_is_named:
            msg = f'{problem} If they are normalized, or to test them anyway, name the test: `method="moderated"`.'
            raise InputError(msg)
        note(problem)


def panel_error(step: Step, cause: str, other_way: str = "") -> InputError:
    """Say that a panel of genes is too little to normalize on."""
    if step.source.history.coverage:  # Otherwise var says that only variable genes are left.
        other_way += f" If you do mean to normalize on these genes, say so: `del adata.obsm[{slots.SAMPLE_TAGS!r}]`."
    return InputError(
        f"Cannot run {step.label}: the study was cut to a panel of genes, and normalizing on those would remove what "
        f"they have in common. {cause} Test the whole study first and slice afterwards: results follow their genes."
        + other_way
    )


def _were_linear(step: Step) -> bool:
    """Tell whether the values were known to be no counts before their log: intensities may be whole numbers too."""
    return any(step.source.history.states[record.source].scale == "linear" for record in step.lineage)


def _have_equal_totals(values: Matrix, scale: Scale) -> bool:
    """Tell whether another tool scaled the samples to one total over just these genes."""
    rows = some_samples(values)
    with np.errstate(over="ignore", invalid="ignore"):
        totals = (LOG_BASES[scale] ** rows - 1 if scale in LOG_BASES else rows).sum(axis=1)
        return bool(np.ptp(totals) < 1e-5 * totals[0])
