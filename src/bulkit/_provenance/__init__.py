"""Where the values came from: the history, the identity of samples and genes, and the scale.

- Which sample or gene is this? ``identity``: its position in the input, which follows slicing and renaming.
- Which matrix is this? ``fingerprint`` and ``source``. The input is kept in ``obsm``, so it leaves with its sample.
- Is a result still current? ``history``: the same samples and labels, and no step that it built on run again.
- What was ``X`` before? ``recovery``.
- Is this slice a filter or a panel? ``sliced_genes``.
- May a result be stored here? ``collisions``.
- What survives ``ad.concat``? ``marks``.
"""

from bulkit._provenance.commit import Stored
from bulkit._provenance.declare import declare_scale, record_scale
from bulkit._provenance.definition import UNKNOWN_STEP, StepDefinition, definitions, step_name
from bulkit._provenance.derive import derive
from bulkit._provenance.fingerprint import digest_result
from bulkit._provenance.history import SAMPLES_DROPPED, History, tree_labels, why_stale
from bulkit._provenance.identity import Extent, locate, note_ids
from bulkit._provenance.in_r import (
    ORDER_OF_ONE,
    P_VALUES,
    CannotRedoError,
    Code,
    Column,
    InR,
    Rendering,
    Tolerance,
    as_given,
)
from bulkit._provenance.kept import gene_names, kept_input, widen_counts
from bulkit._provenance.marks import mark_corrected, stamped, untraced_batches
from bulkit._provenance.records import Record
from bulkit._provenance.recovery import take_positions
from bulkit._provenance.scale import DESCRIPTIONS, LARGEST_LOG, LOG_BASES, LOG_SCALES, Scale, in_a_sentence
from bulkit._provenance.scale_evidence import are_logs_of_raw_counts
from bulkit._provenance.sliced_genes import accounted_genes, before_variance_cuts, forget_genes, is_panel, widen_panel
from bulkit._provenance.source import Source, find_source
from bulkit._provenance.step import Step

__all__ = [
    "DESCRIPTIONS",
    "LARGEST_LOG",
    "LOG_BASES",
    "LOG_SCALES",
    "ORDER_OF_ONE",
    "P_VALUES",
    "SAMPLES_DROPPED",
    "UNKNOWN_STEP",
    "CannotRedoError",
    "Code",
    "Column",
    "Extent",
    "History",
    "InR",
    "Record",
    "Rendering",
    "Scale",
    "Source",
    "Step",
    "StepDefinition",
    "Stored",
    "Tolerance",
    "accounted_genes",
    "are_logs_of_raw_counts",
    "as_given",
    "before_variance_cuts",
    "declare_scale",
    "definitions",
    "derive",
    "digest_result",
    "find_source",
    "forget_genes",
    "gene_names",
    "in_a_sentence",
    "is_panel",
    "kept_input",
    "locate",
    "mark_corrected",
    "note_ids",
    "record_scale",
    "stamped",
    "step_name",
    "take_positions",
    "tree_labels",
    "untraced_batches",
    "why_stale",
    "widen_counts",
    "widen_panel",
]
