"""The groups and the covariates of a ranking, from the sample sheet."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bulkit._core.errors import InputError, listing
from bulkit._core.messages import note
from bulkit._core.rankings import REST, find_label, require_clear_reference
from bulkit._provenance import Step
from bulkit.stats.comparisons import Grouping
from bulkit.stats.design import (
    Formula,
    Variable,
    as_factor,
    build_design,
    is_quantity,
    require_groups,
    require_separable,
)
from bulkit.stats.moderated import Hypotheses


def read_groups(step: Step, groupby: str, reference: object) -> tuple[Grouping, list[str]]:
    """Give the comparisons and each group's label, and record them for R."""
    if not isinstance(groupby, str):
        msg = f"`groupby` must name one column of obs, not {groupby!r}. Others go in `covariates`."
        raise InputError(msg)
    column = step.annotation("group", groupby)
    require_groups(column)
    groups = as_factor(column)
    labels = [str(label) for label in groups.categories]
    if len(set(labels)) < len(labels):
        msg = f"obs[{groupby!r}] mixes labels that read the same: {listing(labels, 12)}. Make them all text."
        raise InputError(msg)
    if len(labels) < 2:
        msg = f"All samples are in the group {labels[0]!r} of obs[{groupby!r}], so there is nothing to compare."
        raise InputError(msg)
    if len(labels) == len(column):
        msg = f"Every sample has its own label in obs[{groupby!r}], so there are no replicates. Choose another column."
        raise InputError(msg)
    if is_quantity(column) and len(labels) > 2:
        note(
            f"The numbers in obs[{groupby!r}] name {len(labels)} groups. `tl.differential_expression` can fit a slope."
        )
    chosen = _find_reference(str(reference), labels, groupby)
    # R spells numbers and True in its own way, so it gets the labels in the type that it gets the column in.
    as_in_r = labels if isinstance(column.dtype, pd.CategoricalDtype) else groups.categories.tolist()
    step.record.details |= {"groups": as_in_r, "reference_number": 0 if chosen is None else chosen + 1}
    return Grouping(groups.codes.astype(np.intp), len(labels), chosen), labels


def _find_reference(reference: str, labels: list[str], groupby: str) -> int | None:
    require_clear_reference(reference, labels, groupby)
    if reference == REST:
        return None
    if (label := find_label(reference, labels)) is None:
        msg = (
            f'Unknown reference {reference!r}. The groups of obs[{groupby!r}] are {listing(labels, 20)}; or use "rest".'
        )
        raise InputError(msg)
    return labels.index(label)


def read_covariates(covariates: object) -> list[str]:
    """Give the names of the columns to adjust for, each once."""
    names = [covariates] if isinstance(covariates, str) else [] if covariates is None else covariates
    names = list(names) if isinstance(names, Iterable) and getattr(names, "ndim", 1) == 1 else [names]
    if not all(isinstance(name, str) for name in names):
        msg = (
            f"`covariates` takes the names of columns of obs, not their values (here a {type(covariates).__name__}). "
            'Store each as a column, as in `adata.obs["sv1"] = values[:, 0]`, and name it.'
        )
        raise InputError(msg)
    return list(dict.fromkeys(map(str, names)))


def read_model(step: Step, grouping: Grouping, groupby: str, covariates: list[str], batches: list[str]) -> Hypotheses:
    """Give the model of all groups, covariates and batches, refusing one that cannot tell the groups apart."""
    if groupby in covariates:
        msg = f"{groupby!r} is the column to compare, so it cannot be a covariate too."
        raise InputError(msg)
    batches = [name for name in dict.fromkeys(batches) if name != groupby]
    covariates = [name for name in covariates if name not in batches]
    for role, columns in {"adjust_for": covariates, "batches": batches}.items():
        if columns:
            step.annotation(role, columns)
    group = (Variable(groupby, "C"),)
    design = build_design(Formula.of([*((Variable(name),) for name in covariates), group]), step.adata.obs, batches)
    require_separable(group, design)
    if adjusted := [*covariates, *batches]:
        note(f"The comparison of {groupby!r} is adjusted for {listing(adjusted, 12)}.")
    means = np.array([design.fitted_mean({groupby: level}) for level in design.factors(group)[0].levels])
    return Hypotheses(design.matrix, grouping.contrasts(means[:, design.kept]), design.cells)
