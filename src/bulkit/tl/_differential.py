from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkit._core import contrast_tables
from bulkit._core.arguments import require_number
from bulkit._core.contrast_tables import ContrastSummary, is_contrast, read_summary, storage_key, summaries
from bulkit._core.errors import InputError, listing, require_choice
from bulkit._core.memory import require_memory
from bulkit._core.messages import note
from bulkit._core.slots import Slot
from bulkit._core.types import Integers
from bulkit._core.wording import counted, joined
from bulkit._provenance import LOG_SCALES, Record, Step, StepDefinition, Stored, locate
from bulkit.stats.design import (
    Contrast,
    ContrastLike,
    Design,
    as_factor,
    build_design,
    may_be_labels,
    name_contrasts,
    parse_formula,
    read_contrast,
)
from bulkit.stats.linear_fits import LinearModel
from bulkit.tl._differential_methods import METHODS
from bulkit.tl._differential_types import FIT, Columns, Request, Results
from bulkit.tl._tested_values import tested_values

_SIGNIFICANT = 0.05
_SUMMARY = "summary of "  # before a contrast's name, the role of what it tests
_BYTES_PER_RESULT = 200  # of one gene in one contrast, at the peak


def differential_expression(
    adata: AnnData,
    design: str,
    contrasts: ContrastLike | Mapping[str, ContrastLike] | None = None,
    *,
    method: str = "auto",
    lfc_threshold: float = 0,
    block: str | None = None,
    trend: bool = False,
    robust: bool = False,
    layer: str | None = None,
    key_added: str = contrast_tables.KEY,
) -> None:
    """Fit a model to every gene, and test contrasts of it.

    In R, for counts: ``filterByExpr``, ``normLibSizes``, ``voom``, ``lmFit`` and ``eBayes``; for other values,
    ``lmFit`` and ``eBayes``. P-values are two-sided, and adjusted by Benjamini and Hochberg within each contrast.

    Writes a table for each contrast to ``varm["de_<name>"]``, and what it tests to ``uns["de_<name>"]``;
    :func:`bulkit.get.differential_expression` reads them. After :func:`bulkit.pp.remove_batch` the uncorrected values
    are tested, with the batch in the model.

    Parameters
    ----------
    adata, layer
        Samples by genes, and the layer to read (``None`` reads ``X``, or the counts behind it).
    design
        A formula of columns of ``obs``, such as ``"~ patient + treatment"`` or ``"~ sex * time"``. ``C(x)`` takes
        numbers as groups, ``I(x)`` and ``log2(x)`` as a slope, and ``ns(x, 3)`` as a natural spline.
    contrasts
        One contrast, or a dict of named ones; by default the design's last term. A contrast is two levels,
        ``("treatment", "drug", "control")``; a term, ``"sex:time"``, which is a joint test if it has several columns;
        a sum of :func:`bulkit.cond`; or a weight for each column of :func:`bulkit.get.design_matrix`. A list of sums,
        or a matrix of weights, is a joint test.
    method
        ``"voom"`` filters counts, unless you have, and normalizes them. ``"moderated"`` tests logs. ``"auto"`` is
        voom where the study has counts, whatever was done to ``X`` since. ``"deseq2"`` gives the results of ``DESeq``
        and ``results`` at their defaults, with a likelihood-ratio test for a joint contrast.
    lfc_threshold
        Test whether the absolute log2 fold change exceeds this, as limma's ``treat`` or DESeq2's ``lfcThreshold``
        does. Not for joint tests.
    block
        The column of subjects whose samples are correlated, as in limma's ``duplicateCorrelation``. Use it where
        groups of subjects are compared; where each subject has every condition, put the subject in the design.
    trend, robust
        Let the prior variance depend on a gene's mean, and keep outlying variances from shaping it, as in ``eBayes``.
    key_added
        What the stored keys start with.

    Raises
    ------
    InputError
        If the formula holds anything but columns and the functions above, a sample has no label, a contrast cannot be
        estimated, no degree of freedom is left, or the method does not suit the values.
    """
    require_choice("method", method, ["auto", *METHODS])
    require_number("lfc_threshold", lfc_threshold, low=0)
    formula = parse_formula(design)
    named = name_contrasts(contrasts, formula)
    if not isinstance(block, str | None):
        msg = f"`block` must name one column of obs, not be a {type(block).__name__}."
        raise InputError(msg)
    keys = _storage_keys(adata, key_added, list(named))
    options = {"block": block, "trend": bool(trend), "robust": bool(robust)}
    parameters = {"design": str(formula), "contrasts": {}, "method": method, "lfc_threshold": lfc_threshold}
    parameters |= {**options, "key_added": key_added}
    reads = "auto" if method == "auto" else METHODS[method].reads
    read = tested_values(adata, DIFFERENTIAL_EXPRESSION, parameters, layer=layer, reads=reads)
    step, test = read.step, method if method != "auto" else "voom" if read.scale == "counts" else "moderated"
    if unsupported := [name for name, value in options.items() if value and name not in METHODS[test].options]:
        msg = f'{test} does not take {listing(unsupported)}. Use `method="voom"`.'
        raise InputError(msg)

    sheet = step.annotation("sheet", list(dict.fromkeys([*formula.columns, *read.batches])))
    model = build_design(formula, sheet, read.batches)
    tests = {name: read_contrast(contrast, model) for name, contrast in named.items()}
    if lfc_threshold and (joint := [name for name, contrast in tests.items() if contrast.is_joint]):
        msg = f"`lfc_threshold` needs one fold change, and {listing(joint)} is a joint test. Test it in another call."
        raise InputError(msg)
    subjects = None if block is None else _read_subjects(step, block, model)
    require_memory(_BYTES_PER_RESULT * len(tests) * len(read.genes), f"Testing {len(tests):,} contrasts", "Test fewer.")
    step.record.parameters["contrasts"] = {name: contrast.form for name, contrast in tests.items()}
    step.record.details |= {"test": test, "batches": read.batches, "scale": read.scale}
    step.record.details |= {"level_orders": model.level_orders, "design_digest": model.digest}
    step.record.details["descriptions"] = [contrast.description for contrast in tests.values()]
    note(_describe_design(model, sheet))

    results = METHODS[test].run(read, Request(model, list(tests.values()), lfc_threshold, subjects, trend, robust))
    if all(np.isnan(table["score"]).all() for table in results.tables):
        msg = f"No gene can be tested: beside the design {model.formula}, the values do not vary."
        raise InputError(msg)
    step.commit(_lay_out(step, model, tests, keys, results))
    if block is not None:
        note(f"Samples of the same {block!r} have a correlation of {step.record.details['correlations'][-1]:.2f}.")
    for (name, contrast), table in zip(tests.items(), results.tables, strict=True):
        note(f"{name}: {contrast.description}: {_count_calls(contrast, table)} at padj < {_SIGNIFICANT}.")


def _methods(record: Record) -> str:
    given = record.settings
    batches = f", adjusting for {joined(given['batches'])} too" if given["batches"] else ""
    beyond = f", against an absolute log2 fold change of {given['lfc_threshold']:g}" * bool(given["lfc_threshold"])
    return (
        f"Differential expression was tested {METHODS[given['test']].in_words(record)}. The design was "
        f"{given['design']}{batches}. We tested {joined(given['descriptions'], 20)}{beyond}. "
        "P-values were adjusted by the method of Benjamini and Hochberg (1995)."
    )


DIFFERENTIAL_EXPRESSION = StepDefinition(
    differential_expression,
    methods=_methods,
    example=lambda adata: differential_expression(adata, "~ batch + condition"),
    takes=("counts", "linear", *LOG_SCALES, "unitless", "unknown"),
    in_r=lambda record: METHODS[record.details["test"]].in_r(record),
    labels_used=lambda record: parse_formula(record.parameters["design"]).columns,
)


def _storage_keys(adata: AnnData, key: str, names: list[Any]) -> list[str]:
    if not all(isinstance(name, str) and name.strip() for name in [key, *names]):
        msg = f"`key_added` and the contrasts' names must be text, and they are {[key, *names]!r}."
        raise InputError(msg)
    if taken := [name for name in names if name == FIT or name.startswith(_SUMMARY)]:
        msg = f"The name {taken[0]!r} is one that bulkit uses for itself. Give the contrast another."
        raise InputError(msg)
    keys = [storage_key(key, name) for name in names]
    if alike := [name for name, own in zip(names, keys, strict=True) if keys.count(own) > 1]:
        msg = f"The contrasts {listing(alike)} differ only in signs. Let their names differ in letters or digits."
        raise InputError(msg)
    for name, own in zip(names, keys, strict=True):
        if is_contrast(adata, own) and (other := read_summary(adata.uns[own])["name"]) != name:
            msg = f"The contrast {name!r} would replace {other!r}, which has the key {own!r} too. Give it another name."
            raise InputError(msg)
    return keys


def _read_subjects(step: Step, block: str, design: Design) -> Integers:
    subjects = as_factor(step.annotation("block", block)).codes.astype(np.intp)
    if subjects.max() + 1 == len(subjects):
        msg = f"Every sample has its own label in obs[{block!r}], so none is repeated. Leave `block` out."
        raise InputError(msg)
    if LinearModel(design.matrix, subjects).cells is not None:
        msg = (
            f"The design {design.formula} already fits a mean to each {block!r}. Give it there or as `block`, not both."
        )
        raise InputError(msg)
    return subjects


def _lay_out(
    step: Step, design: Design, tests: Mapping[str, Contrast], keys: list[str], results: Results
) -> dict[str, Stored]:
    """Give the tables over the genes that the study has now."""
    given, rows = step.record.settings, locate(step.source.extent.genes, results.genes)

    def of_present_genes(columns: Columns) -> pd.DataFrame:
        table = pd.DataFrame(columns).reindex(rows).set_axis(step.adata.var_names)
        return table.fillna(dict.fromkeys(table.columns[table.dtypes == object], ""))  # noqa: E721

    fit = 1 + max((summary.fit for summary in summaries(step.adata, given["key_added"]).values()), default=0)
    stored: dict[str, Stored] = {}
    for (name, contrast), key, table in zip(tests.items(), keys, results.tables, strict=True):
        summary = ContrastSummary(
            name=name,
            description=contrast.description,
            design=given["design"],
            batches=given["batches"],
            contrast=contrast.form,
            joint=contrast.is_joint,
            method=given["test"],
            scale=results.scale,
            lfc_threshold=float(given["lfc_threshold"]),
            block=given["block"],
            correlation=given.get("correlations", [None])[-1],
            level_orders=design.level_orders,
            df=given.get("moderated_df"),
            design_digest=design.digest,
            fit=fit,
        )
        stored[name] = Slot("varm", key), of_present_genes(table)
        stored[_SUMMARY + name] = Slot("uns", key), summary.stored()
    if results.per_gene is not None:
        stored[FIT] = Slot("varm", f"{given['key_added']}-fit"), of_present_genes(results.per_gene)
    return stored


def _describe_design(design: Design, sheet: pd.DataFrame) -> str:
    size = f"Design {design.formula}: {counted(len(design.names), 'coefficient')}, {design.residual_df:,} residual df."
    # Numbered patients arrive as floats from R, or after a join in pandas.
    slopes = (own for own in design.variables if not own.function and not design.factors((own,)))
    doubtful = (own for own in slopes if may_be_labels(sheet[own.column].convert_dtypes()))
    return size + "".join(f" {own} is fitted as a slope; C({own}) would make it groups." for own in doubtful)


def _count_calls(contrast: Contrast, table: Columns) -> str:
    called = table["padj"] < _SIGNIFICANT
    if contrast.is_joint:
        return counted(int(called.sum()), "gene")
    up, down = (int((sign * table["log2fc"][called] > 0).sum()) for sign in (1, -1))
    return f"{counted(up, 'gene')} up and {down:,} down"
