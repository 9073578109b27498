"""Testing genes, in the same way for ``rank`` and ``explore``."""

from functools import partial
from typing import Any

import pandas as pd

import bulkit as bk
from bulkit._core import access, slots
from bulkit._core.errors import InputError
from bulkit._core.rankings import REST
from bulkit._core.wording import quoted
from bulkit.get.positions import ranked_groups
from bulkit.policy import _values
from bulkit.policy._analysis import Analysis
from bulkit.policy._contrasts import group_contrasts, interacts, likely_reference, name_texts, read_text
from bulkit.policy._options import RankOptions
from bulkit.stats.design import (
    Design,
    Formula,
    Variable,
    build_design,
    is_quantity,
    name_contrasts,
    parse_formula,
    read_contrast,
    require_groups,
)

_CHOOSE_THEIR_VALUES = {"auto", "voom", "deseq2"}
_OF_A_MODEL = ("lfc_threshold", "block", "trend", "robust")


class Comparison:
    """Groups are ranked by ``tl.rank_genes``. What only a model can do goes to ``tl.differential_expression``."""

    def __init__(self, analysis: Analysis, options: RankOptions) -> None:
        """Settle the design and the contrasts before any work."""
        self.analysis, self.options = analysis, options
        self.reads_prepared_values = options.test not in _CHOOSE_THEIR_VALUES
        self.columns = [*options.adjusted_for, *filter(None, [options.group])]
        for name in self.columns:
            access.column(analysis.adata, name)
        self.design: Design | None = None
        if options.group is None and options.design is None:
            msg = "Say what to compare, with `group=` or `design=`."
            raise InputError(msg)
        asked = [options.design, options.contrasts, options.test == "deseq2" or None]
        if any(given is not None for given in asked) or any(getattr(options, name) for name in _OF_A_MODEL):
            self.design = design = build_design(self._formula(), analysis.adata.obs)
            self.columns, self.contrasts = design.formula.columns, self._contrasts(design)
            if analysis.group is None and (factors := design.factors(tuple(design.variables))):
                analysis.group = factors[-1].column

    def run(self) -> dict[str, pd.DataFrame]:
        """Test, and give the table of each group or contrast by its name."""
        options, adata = self.options, self.analysis.adata
        if self.design is None:
            return self._rank_groups(str(options.group))
        settings = {name: getattr(options, name) for name in _OF_A_MODEL}
        bk.tl.differential_expression(adata, str(self.design.formula), self.contrasts, method=options.test, **settings)
        table = partial(bk.get.differential_expression, adata, gene_symbols=options.gene_symbols)
        return {name: table(name) for name in self.contrasts}

    def _rank_groups(self, group: str) -> dict[str, pd.DataFrame]:
        analysis, options, adata = self.analysis, self.options, self.analysis.adata
        if options.test == "svm_rfe" or options.permutations:
            _values.impute(analysis, options, "The test")
        has_counts = analysis.scale == "counts" or slots.COUNTS in adata.layers
        bk.tl.rank_genes(
            adata,
            group,
            # Naming the default must not change the answer, and only "auto" filters.
            method="auto" if options.test == "voom" and has_counts else options.test,
            reference=self._reference(group),
            covariates=options.adjusted_for,
            permutations=options.permutations,
            shortlist=options.shortlist,
            rng=options.rng,
        )
        for name in options.adjusted_for:
            if is_quantity(adata.obs[name]) and adata.obs[name].nunique() > 2:
                analysis.say(f"{quoted(name)} is taken as a measurement, and adjusted for as one slope.")
        return {name: bk.get.ranking(adata, name, gene_symbols=options.gene_symbols) for name in ranked_groups(adata)}

    def _reference(self, column: str) -> str:
        if self.options.reference is not None:
            return str(self.options.reference)
        require_groups(labels := self.analysis.adata.obs[column])
        against = "the others" if (reference := likely_reference(labels)) == REST else quoted(reference)
        self.analysis.say(f"Each group of {quoted(column)} is compared with {against} (`reference=`).")
        return reference

    def _formula(self) -> Formula:
        options = self.options
        if options.test not in {*_CHOOSE_THEIR_VALUES, "moderated"} or options.permutations or options.shortlist:
            msg = (
                "`design=`, `contrasts=` and the options of a model need the test voom, moderated or deseq2, "
                "without `permutations=` or `shortlist=`."
            )
            raise InputError(msg)
        if options.design is None:
            require_groups(groups := self.analysis.adata.obs[options.group])
            last = Variable(str(options.group), "C" * is_quantity(groups))
            return Formula.of([*((Variable(name),) for name in options.adjusted_for), (last,)])
        formula = parse_formula(options.design)
        if not set(options.adjusted_for) <= set(formula.columns):
            msg = "Put fixed effects in `design=` itself. Subjects that were sampled repeatedly can go in `block=`."
            raise InputError(msg)
        return formula

    def _contrasts(self, design: Design) -> dict[str, Any]:
        given, group = self.options.contrasts, self.options.group
        if given is None and group is not None:
            named = group_contrasts(design, group, self._reference(group))
        else:
            named, turned = {}, False
            for name, contrast in name_contrasts(name_texts(given, design), design.formula).items():
                contrast = read_text(contrast, design) if isinstance(contrast, str) else contrast
                if (column := self._groups_of(contrast, design)) is not None:
                    found, turned = group_contrasts(design, column, self._reference(column)), True
                    named |= found if len(found) > 1 else dict.fromkeys([name], *found.values())
                else:
                    named[name] = contrast
            if self.options.reference is not None and not turned:
                msg = "`reference=` is for the groups of a term without interactions. Write others into `contrasts=`."
                raise InputError(msg)
        for contrast in named.values():
            read_contrast(contrast, design)
        return named

    def _groups_of(self, contrast: object, design: Design) -> str | None:
        """Give the column of a term that compares groups with a reference: one of two levels, or with one named."""
        for variable in design.variables if isinstance(contrast, str) else ():
            factors = design.factors((variable,))
            if factors and contrast in {variable.column, str(variable)} and not interacts(design, variable.column):
                return variable.column if len(factors[0].levels) == 2 or self.options.reference is not None else None
        return None
