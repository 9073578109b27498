"""Telling a table's columns of values from its annotation."""

from fnmatch import fnmatchcase

from bulkit._core.errors import InputError, listing
from bulkit._core.messages import note
from bulkit.io import vocabulary
from bulkit.io.layout import lookalikes
from bulkit.io.layout.columns import NEARBY, Columns
from bulkit.io.options import Options, option
from bulkit.io.sheets import Sheet

_CALLS = {"A", "M", "P", ""}


def find_values(columns: Columns, ids: int | None, options: Options, sheet: Sheet, *, genes_in_rows: bool) -> list[int]:
    """Find the samples or, in a table of samples by genes, the genes."""
    names = columns.names
    declared = {column for wanted in options.annotation for column in _called(columns, wanted)}
    declared |= {0} if ids and vocabulary.heads_row_numbers(names[0]) else set()
    numeric = [column for column in columns.numeric(ids) if column not in declared]
    if genes_in_rows:
        beside = [column for column in columns.used if column != ids and column not in declared]
        values = _samples(columns, beside, options, sheet)
    else:
        inner = range(NEARBY, len(numeric) - NEARBY)
        values = [
            column
            for at, column in enumerate(numeric)
            if not vocabulary.describes_samples(names[column], among_genes=at in inner)
        ]
    if not values:
        msg = (
            f"{columns.source} has no column of expression values among {listing(names, 10)}. "
            f"If some are samples, name them in a sheet, as {option('samples')}."
        )
        raise InputError(msg)
    if columns.has_header and (unnamed := [column for column in values if not names[column]]):
        msg = f"Column {unnamed[0] + 1} of {columns.source} holds numbers but has no name. Complete the header."
        raise InputError(msg)
    if set_aside := dict.fromkeys(names[column] for column in sorted(set(numeric) - set(values))):
        note(f"Columns {listing(set_aside)} are annotation, not {'samples' if genes_in_rows else 'genes'}.")
    return values


def find_calls(columns: Columns, values: list[int]) -> list[int]:
    """Find the detection calls, if one column of them follows every sample."""
    calls = [column + 1 for column in values]
    fits = all(
        column < len(columns.names) and columns.is_text[column] and _CALLS.issuperset(columns.cells(column))
        for column in calls
    )
    return calls if fits else []


def _called(columns: Columns, wanted: str) -> list[int]:
    found = [column for column in columns.used if columns.names[column] == wanted]
    found = found or [column for column in columns.used if fnmatchcase(columns.names[column], wanted)]
    if not found:
        msg = (
            f"{option('annotation')} names {wanted!r}, which is no column of {columns.source}: "
            f"{listing(columns.names, 10)}."
        )
        raise InputError(msg)
    return found


def _samples(columns: Columns, beside: list[int], options: Options, sheet: Sheet) -> list[int]:
    names, is_text = columns.names, columns.is_text
    listed = {beside[position] for position in sheet.named([names[column] for column in beside])}
    # A sheet's "Name" or "GSM1_call" does not make a sample of text that is named as annotation.
    listed = {column for column in listed if not (is_text[column] and vocabulary.heads_codes(names[column]))}
    numeric = [column for column in beside if not is_text[column]]
    plain = [column for column in numeric if not vocabulary.describes_genes(names[column])]
    plain = sorted(set(plain) - lookalikes.among_text(columns, plain) - lookalikes.results_of_tests(columns, plain))
    # However spoiled its cells, "s3" beside "s1" and "s2" is a sample, and the cells are to be reported.
    spoiled = {
        column
        for column in beside
        if is_text[column] and columns.number_counts[column] and names[column] and columns.in_series(column, plain)
    }
    samples = listed | spoiled | (set(plain) - lookalikes.summaries(columns, plain))
    if not listed:
        samples |= lookalikes.samples_named_like_positions(columns, numeric)
        samples |= lookalikes.samples_named_like_annotation(columns, numeric, samples)
    if samples != listed and options.unmatched != "drop":
        lookalikes.require_one_unit(columns.source, [names[column] for column in sorted(samples)])
    return sorted(samples)
