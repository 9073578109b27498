"""The stored tests of genes, in one form: the groups of ``tl.rank_genes`` and the contrasts of a fitted design."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bulkit import get, tl
from bulkit._core import contrast_tables, rankings
from bulkit._core.errors import InputError
from bulkit._core.slots import Slot
from bulkit._core.types import Integers, Mask
from bulkit._core.wording import quoted
from bulkit._display.groups import groups, is_continuous
from bulkit._provenance import Record, why_stale
from bulkit._report.wording import SIGNIFICANT
from bulkit.get.positions import ranked_columns, ranked_groups, tested_columns

if TYPE_CHECKING:
    from bulkit._report.study import ReportedStudy


@dataclass
class Comparison:
    """One question, and each tested gene's answer."""

    name: str
    question: str  # follows "12 genes differ"
    table: pd.DataFrame  # the most convincing genes first
    genes: Integers  # the study's column for each row
    slot: Slot
    record: Record | None
    signed: bool = True  # its genes are higher or lower
    factor: str | None = None  # the column of labels that it compares, if it is one
    higher_in: str = ""  # the group, where one is set against another
    description: str = ""  # of a contrast, where the question does not give it
    error_rate: str = "false discovery rate"

    @property
    def has_pvalues(self) -> bool:
        """Whether it is a test, and no mere ranking."""
        return bool(self.table["padj"].notna().any())

    @property
    def significant(self) -> Mask:
        """The rows that beat chance."""
        return self.table["padj"].to_numpy() < SIGNIFICANT

    @property
    def model_columns(self) -> set[str]:
        """The columns of the sample sheet that the test took into account."""
        return {name for read in self.record.sheet for name in read.names} if self.record else set()


def stored_comparisons(study: "ReportedStudy") -> list[Comparison]:
    """List those that still describe the study."""
    found = []
    for key in study.keys(tl.rank_genes, rankings.KEY, latest_first=False):
        found += study.attempt(f"The ranking {quoted(key)}", _of_ranking, study, key) or []
    for key, summary in _contrast_summaries(study):
        found.append(study.attempt(f"The contrast {quoted(summary.name)}", _of_contrast, study, key, summary))
    return [comparison for comparison in found if comparison is not None and len(comparison.table)]


def _contrast_summaries(study: "ReportedStudy") -> Iterator[tuple[str, contrast_tables.ContrastSummary]]:
    """Give each stored contrast with its key, in the order in which they were tested."""
    names = (name for step in study.steps for name in step.parameters.get("contrasts", ()))
    asked = {name: place for place, name in enumerate(names)}  # A file sorts its keys.
    for_camera = [f"{key}_voom" for key in study.keys_added(tl.camera, "camera")]  # its own refit of a contrast
    for key in study.keys_added(tl.differential_expression, contrast_tables.KEY, latest_first=False):
        if key in for_camera:
            continue
        summaries = contrast_tables.summaries(study.original, key).values()
        yield from ((key, summary) for summary in sorted(summaries, key=lambda one: (one.fit, asked.get(one.name, 0))))


def _of_ranking(study: "ReportedStudy", key: str) -> list[Comparison | None]:
    if reason := why_stale(study.original, slot := Slot("uns", key)):
        msg = f"It is out of date: {reason}. Run `bk.tl.rank_genes` again."
        raise InputError(msg)
    ranked = ranked_groups(study.original, key)
    found: list[Comparison | None] = []
    for group in ranked:
        ranking = get.ranking(study.original, group, gene_symbols="ids", key=key)
        reference, signed = ranking.attrs["reference"], ranking.attrs["method"] != "svm_rfe"
        if len(ranked) == 2 and reference == "rest":  # one comparison, seen from both sides
            if group == ranked[0]:
                continue
            reference = ranked[0]
        score = ranking["score"].to_numpy()
        order = np.lexsort([-np.abs(score) if signed else np.arange(len(score)), ranking["pvalue"].to_numpy()])
        order = order[~np.isnan(score[order])]
        others = "the other samples" if reference == "rest" else quoted(reference)
        comparison = Comparison(
            name=f"{group} against {reference}" + f" ({key})" * (key != rankings.KEY),
            question=f"between {quoted(group)} and {others}",
            table=ranking.iloc[order],
            genes=ranked_columns(study.original, group, key)[order],
            slot=slot,
            record=study.record(slot),
            signed=signed,
            factor=ranking.attrs["groupby"] if ranking.attrs["groupby"] in study.adata.obs else None,
            higher_in=quoted(group),
        )
        if ranking.attrs["adjustment"] == "max-T":
            comparison.error_rate = "family-wise error rate"
        found.append(comparison)
    return found


def _of_contrast(study: "ReportedStudy", key: str, summary: contrast_tables.ContrastSummary) -> Comparison:
    slot = Slot("varm", contrast_tables.storage_key(key, summary.name))
    table = get.differential_expression(study.original, summary.name, gene_symbols="ids", key=key)
    tested = table["score"].notna().to_numpy()
    comparison = Comparison(
        name=summary.name + f" ({key})" * (key != contrast_tables.KEY),
        question=f"in the {'joint test' if summary.joint else 'contrast'} {quoted(summary.name)}",
        table=table[tested],
        genes=tested_columns(study.original, summary.name, key)[tested],
        slot=slot,
        record=study.record(slot),
        signed=not summary.joint,
        description=summary.description,
    )
    comparison.factor, sides = _compared_levels(study, summary)
    if sides:
        level, reference = sides
        comparison.question = f"between {quoted(level)} and {quoted(reference)}"
        comparison.name += f": {level} against {reference}"
        comparison.higher_in, comparison.description = quoted(level), ""
    return comparison


def _compared_levels(
    study: "ReportedStudy", summary: contrast_tables.ContrastSummary
) -> tuple[str | None, Sequence[object]]:
    """Give the column of labels that a contrast compares and, if it is no more than that, the level and reference."""
    if "levels" in summary.contrast:
        return summary.contrast["levels"][0], summary.contrast["levels"][1:]
    if (term := summary.contrast.get("term")) not in study.adata.obs or is_continuous(study.adata.obs[term]):
        return None, ()
    pairs = permutations(groups(study.adata, str(term)).labels[:2])
    return term, next((pair for pair in pairs if summary.description == f"{pair[0]} against {pair[1]} ({term})"), ())
