"""Redoing a study in R and comparing every stored result."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from anndata import AnnData

from bulkit._core import blocks, slots
from bulkit._core.errors import InputError, RUnavailableError
from bulkit._core.memory import format_bytes, require_memory
from bulkit._core.progress import progress
from bulkit._core.slots import Slot
from bulkit._core.types import Matrix
from bulkit.r._checks import check_for
from bulkit.r._differences import compare_matrices
from bulkit.r._plan import Call, CannotRedoError, NoMatrixError, Origin, Plan
from bulkit.r._replay import Redone, Replay
from bulkit.r._rounding import rounding_decides, undecided
from bulkit.r._session import RError, Session
from bulkit.r._values import borrowed
from bulkit.r._verification import Finding, Verification

_MAX_CELLS = 2**31 - 1  # what R's linear algebra and dist() can index
_COPIES_IN_R = 4
_ANALYSES = (
    *slots.pca_slots("pca"),
    Slot("uns", "hclust"),
    Slot("uns", "rank_genes_groups"),
    Slot("obsm", "biclusters"),
    Slot("varm", "biclusters"),
)
_TELLING_ENTRIES = ({"variance_ratio"}, {"merge", "height"}, {"names", "scores"}, {"residue", "n_genes"})
_WRONG_FORM = (AttributeError, ArithmeticError, LookupError, TypeError, ValueError, RError)


def verify(adata: AnnData) -> Verification:
    """Redo the steps in R, from the kept input, and compare every stored result with R's.

    Numbers match within 1e-8 of the result's largest value. What R could not redo is *not checked*,
    with the reason, and makes the verdict *partial*.

    Parameters
    ----------
    adata
        A study that bulkit has worked on. It is not changed.

    Returns
    -------
    A report with ``.ok``, ``.verdict``, ``.versions`` and ``.table``, which has a row per result.

    Raises
    ------
    InputError
        If the study has no history, is lazy, or is too large for R.
    RUnavailableError
        If R or rpy2 cannot be used.
    """
    plan = Plan(adata, "verify")
    _require_room(plan)
    session = Session()
    with session.undisturbed():
        rows = list(_Verifier(plan, Replay(plan, session)).rows())
        return Verification.of(rows, session.versions())


def _require_room(plan: Plan) -> None:
    matrices: list[Matrix] = [survey.values for survey in plan.surveys.values()]
    matrices += [origin.stored for origin in plan.origins.values()]
    cells = max((values.shape[0] * values.shape[1] for values in matrices), default=0)
    way_out = "Verify the same steps on fewer samples, or run `bk.r.script` and take its folder to a larger machine."
    if cells > _MAX_CELLS:
        msg = f"R's functions cannot work on a matrix of {cells:,} values. Verify the same steps on fewer samples."
        raise InputError(msg)
    if any(map(blocks.is_lazy, matrices)):
        msg = (
            f"Verifying in R cannot stream: it needs about {format_bytes(8 * cells * _COPIES_IN_R)} of memory. "
            f"Load the study with `adata = adata.to_memory()`. Or: {way_out}"
        )
        raise InputError(msg)
    require_memory(8 * cells * _COPIES_IN_R, "Verifying in R", way_out)


class _Verifier:
    def __init__(self, plan: Plan, replay: Replay) -> None:
        self.plan, self.replay, self.history = plan, replay, plan.history
        self.unchecked_matrices = dict(plan.claimed_states)
        self.why_not: dict[int | None, str] = {}  # by the state that a failed step would have made
        self.compared: dict[int, bool] = {}  # whether a state's stored matrix is R's
        self.shaken_by: dict[int | None, str | None] = {}  # by state, the step in which rounding decided

    def rows(self) -> Iterator[tuple[str, Finding]]:
        yield from (("input", finding) for finding in self._check_input())
        needed = self.plan.needed_steps()
        with progress("Verifying in R", len(needed)) as advance:
            for position, index in enumerate(needed):
                yield from ((self.history.steps[index].name, finding) for finding in self._check_step(index))
                self.replay.release([self.history.steps[later] for later in needed[position + 1 :]])
                advance()
        for layer, state in self.unchecked_matrices.items():
            made_by = self.history.lineage(state)
            reason = self.why_not.get(state, "it does not descend from the kept input")
            yield (
                made_by[-1].name if made_by else "input",
                self._about(layer, Finding("", "not checked", reason=reason)),
            )
        yield from (("", finding) for finding in self._unaccounted())

    def _check_input(self) -> Iterator[Finding]:
        if self.plan.has_input:
            yield from self._check_matrices(self.plan.origins[0])
        elif slots.INPUT in self.plan.adata.obsm:
            self.why_not[0] = "the kept input was altered"
            yield Finding(str(Slot("obsm", slots.INPUT)), "differs", reason="it was changed after the first step")
        else:
            self.why_not[0] = "the kept input is gone"

    def _check_step(self, index: int) -> list[Finding]:
        record = self.history.steps[index]
        try:
            call = self.plan.call(index)
            redone, findings = self._redo(call)
            self.replay.keep(call, redone)
        except (CannotRedoError, RError, RUnavailableError) as error:
            # The first failure explains the matrices after it.
            reason = self.why_not.get(record.source, str(error)) if isinstance(error, NoMatrixError) else str(error)
            self.why_not[record.output] = reason if record.source in self.why_not else f"{record.name}: {reason}"
            left = [str(record.results[role]) for role in self.plan.current_roles(index)]
            left += ["genes kept"] * (record.kept_genes is not None)
            return [Finding(result, "not checked", reason=reason) for result in left]
        shaken_by = self.shaken_by[record.output] = self._shaken_by(call, redone, findings)
        findings = [undecided(finding, shaken_by) for finding in findings]
        return findings if call.output is None else [*findings, *self._check_matrices(call.output)]

    def _shaken_by(self, call: Call, redone: Redone, findings: list[Finding]) -> str | None:
        """Name the step, this or an earlier one, in which rounding may have led R away from our values."""
        record, was_compared = call.record, self.compared.get(call.record.source)
        # A difference that stays when R starts from the stored matrix is not one of rounding in that matrix.
        in_doubt = call.output is not None or (_differs(findings) and not was_compared)
        if in_doubt and call.source.stored is None and rounding_decides(redone, self.history):
            return record.name
        return None if was_compared else self.shaken_by.get(record.source)

    def _redo(self, call: Call) -> tuple[Redone, list[Finding]]:
        redone = self.replay.run(call)
        findings = _compare(redone)
        # Rounding in earlier steps may break a tie the other way. The stored matrix is as good a start if it is R's.
        worth_a_try = _differs(findings) and call.source.stored is None and self.compared.get(call.source.state)
        if worth_a_try and (stored := self.plan.stored_origin(call.source.state, call.extent)) is not None:
            source = replace(stored, caveat=f"{stored.caveat}, which matches R's")
            again = self.replay.run(replace(call, source=source))
            if not _differs(second := _compare(again)):
                return again, second
        return redone, findings

    def _check_matrices(self, origin: Origin) -> Iterator[Finding]:
        """Compare ``X`` and the layers that should hold a state, as soon as R has it."""
        there = self.plan.extent.within(origin.extent)
        for layer in [layer for layer, state in self.unchecked_matrices.items() if state == origin.state]:
            if not there.complete:
                continue
            del self.unchecked_matrices[layer]
            expected = origin.stored if origin.stored is not None else borrowed(self.replay.matrices[origin.state][1])
            finding = compare_matrices("", self.plan.surveys[layer].values, expected, there)
            self.compared[origin.state] = self.compared.get(origin.state, True) and finding.status == "match"
            if self.plan.held_states[layer] is not None:
                finding = undecided(finding, self.shaken_by.get(origin.state))
            yield self._about(layer, finding.with_reason(origin.caveat))

    def _about(self, layer: str | None, finding: Finding) -> Finding:
        changed = self.plan.held_states[layer] is None
        named = finding._replace(result="X" if layer is None else f"layers[{layer!r}]")
        return named.with_reason("it was changed outside bulkit" if changed else "")

    def _unaccounted(self) -> Iterator[Finding]:
        """Name the analyses in the study that this history did not make. Plain columns count as annotation."""
        adata, inherited = self.plan.adata, self.history.inherited
        alike = [Slot("uns", key) for key, value in adata.uns.items() if _is_analysis(value)]
        for slot in dict.fromkeys([*_ANALYSES, *inherited, *alike]):
            if slot.container not in {"obs", "var"} and slot.exists(adata) and slot not in self.plan.writers:
                reason = "it is from before X was changed or joined" if slot in inherited else "no bulkit step made it"
                yield Finding(str(slot), "not checked", reason=reason)


def _is_analysis(value: object) -> bool:
    return isinstance(value, Mapping) and any(entries <= value.keys() for entries in _TELLING_ENTRIES)


def _differs(findings: list[Finding]) -> bool:
    return any(finding.status == "differs" for finding in findings)


def _compare(redone: Redone) -> list[Finding]:
    """Run the step's comparison, and account for every result that it passes over or cannot read."""
    check, names = check_for(redone.record.name), {role: str(redone.record.results[role]) for role in redone.current}
    try:
        findings = list(check(redone))
    except _WRONG_FORM:
        findings = []
        for role, name in names.items():
            try:
                findings += [found for found in check(replace(redone, current=[role])) if name in found.result]
            except _WRONG_FORM:
                findings.append(Finding(name, "differs", reason="it has not the shape or type of R's result"))
        if redone.record.kept_genes is not None:
            findings.append(Finding("genes kept", "not checked", reason="the step's results cannot be read"))
    passed_over = [name for name in names.values() if not any(name in finding.result for finding in findings)]
    findings += [Finding(name, "not checked", reason="R has no counterpart") for name in passed_over]
    return [finding.with_reason(redone.caveat) for finding in findings]
