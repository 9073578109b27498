"""Columns of numbers that stand beside samples and are none: coordinates, lengths, summaries and test results."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bulkit._core.errors import InputError, listing
from bulkit.io import vocabulary
from bulkit.io.layout.columns import NEARBY, Columns
from bulkit.io.options import option

_SUMMARIES: dict[str, Callable[..., Any]] = {
    "total|sum": np.sum,
    "mean|average|avg": np.mean,
    "median": np.median,
    "max|maximum": np.max,
    "min|minimum": np.min,
    "sd|std|stdev": lambda values, axis: np.std(values, axis=axis, ddof=1),
    "var|variance": lambda values, axis: np.var(values, axis=axis, ddof=1),
}
_SUMMARY = re.compile(rf"(?:grand|row)?({'|'.join(_SUMMARIES)})s?(?:counts|reads)?")
_LIKE_A_POSITION = 100_000
_LENGTHS = {"length", "len", "width", "size"}
_EVERYDAY_WORDS = {*_LENGTHS, "name", "type", "title", "description", "code", "index", "number", "position", "copies"}
_ROWS_TO_CORRELATE = 10


def summaries(columns: Columns, numeric: list[int]) -> set[int]:
    """Find the columns that sum up the others. "Total" may also be total RNA, and "Median_1" a sample."""
    names = columns.names
    named = {at: found[1] for at in numeric if (found := _SUMMARY.fullmatch(vocabulary.squashed(names[at])))}
    of_groups = [numeric[at] for at in vocabulary.statistics_among([names[column] for column in numeric])]
    numbered = [column for column in of_groups if re.fullmatch(r"(?i)[a-z]+[ _.]\d+", names[column])]
    others = [column for column in numeric if column not in named and column not in of_groups]
    if len(others) < 2 or not (named or numbered):
        return set(of_groups)
    values = np.nan_to_num([columns.floats(column) for column in others])

    def is_summary(column: int) -> bool:
        summarize = next(function for words, function in _SUMMARIES.items() if named[column] in words.split("|"))
        return np.allclose(np.nan_to_num(columns.floats(column)), summarize(values, axis=0), rtol=0.01, atol=0.5)

    def strays(column: int) -> bool:
        own = columns.floats(column)
        return bool(((own < values.min(axis=0) - 0.5) | (own > values.max(axis=0) + 0.5)).any())

    return {at for at in named if is_summary(at)} | (set(of_groups) - {at for at in numbered if strays(at)})


def results_of_tests(columns: Columns, numeric: list[int]) -> set[int]:
    """Find statistics such as limma's ``t`` and ``B``, which only their neighbours tell from samples."""
    names, found = columns.names, set[int]()
    for column in numeric:
        if vocabulary.may_be_result(names[column]) and np.nansum(columns.floats(column) % 1):
            follows = column - 1 in found or (column > 0 and vocabulary.is_result(names[column - 1]))
            after = "".join(names[column + 1 : column + 2])
            leads = len(names[column]) > 1 and (vocabulary.is_result(after) or after.lower() == "p")
            found |= {column} if follows or leads else set()
    return found


def among_text(columns: Columns, numeric: list[int]) -> set[int]:
    """Find a few odd columns that stand among the text, ahead of all the samples and unlike them."""
    for count in (3, 2, 1):
        ahead, rest = numeric[:count], numeric[count:]
        in_one_run = len(rest) > count and not columns.is_text[rest[0] : rest[-1]].any()
        if in_one_run and columns.is_text[ahead[-1] : rest[0]].any():
            return {at for at in ahead if not columns.in_series(at, rest) and not _is_like_samples(columns, at, rest)}
    return {column for column in numeric[:1] if columns.names[column].upper() == "GC" and len(numeric) > 1}


def samples_named_like_positions(columns: Columns, numeric: list[int]) -> set[int]:
    """Find "start" and "end" that are points in time: nothing names a chromosome, and they bound no range."""
    ends = {at: columns.floats(at) for at in numeric if columns.names[at].lower() in ("start", "end", "stop")}
    if not ends or any(map(vocabulary.heads_places, columns.names)):
        return set()
    first = min(ends)
    is_range = list(ends) == [first, first + 1] and not (ends[first] > ends[first + 1]).any()
    return set() if is_range else {at for at, values in ends.items() if np.mean(values > _LIKE_A_POSITION) < 0.5}


def samples_named_like_annotation(columns: Columns, numeric: list[int], samples: set[int]) -> set[int]:
    """Judge by its values a column such as "Length" or "Type", and refuse one that could be either."""
    names, found = columns.names, set()
    for column in (at for at in numeric if names[at].lower() in _EVERYDAY_WORDS and at not in samples):
        is_length = names[column].lower() in _LENGTHS
        verdict = _is_like_samples(columns, column, sorted(samples))
        if verdict or (is_length and np.mean(columns.floats(column) <= 0) >= 0.2):  # No gene's length is zero.
            found.add(column)
        elif is_length and {column - 1, column + 1} <= samples:
            raise _sample_or_not(columns, column, f"stands between {names[column - 1]!r} and {names[column + 1]!r}")
        elif verdict is None and not (is_length and _stands_as_length(columns, column, samples)):
            raise _sample_or_not(columns, column, "holds numbers like those of the samples")
    return found


def _stands_as_length(columns: Columns, column: int, samples: set[int]) -> bool:
    """Whether a column is where tools put lengths: beside a chromosome, or in whole numbers ahead of the samples."""
    values = columns.floats(column)
    leads = column < min(samples) and not ((values <= 0) | (values % 1 > 0)).any()
    return leads or any(map(vocabulary.heads_places, columns.names))


def _is_like_samples(columns: Columns, column: int, samples: list[int]) -> bool | None:
    """Whether a column's values are of a sample's size, and rise and fall with it. ``None`` if they do not tell."""
    own = columns.cells(column)
    is_constant = len(set(own)) < 2
    if not samples or is_constant or columns.counts_rows(column):
        return False
    # Like a logarithm, but also for zero and below.
    values = np.arcsinh(np.nan_to_num([columns.floats(at) for at in (column, *samples[:NEARBY])], posinf=0, neginf=0))
    ordered = np.sort(values)
    fold = np.exp(np.abs(ordered[1:] - ordered[0]).mean(axis=1).min())
    ranks = [np.searchsorted(in_order, row) for in_order, row in zip(ordered, values, strict=True)]
    with np.errstate(all="ignore"):
        correlations = np.triu(np.nan_to_num(np.corrcoef(ranks)), 1) * (len(own) >= _ROWS_TO_CORRELATE)
    with_samples, among_samples = correlations[0].max(), correlations[1:].max()
    if with_samples > 0.8 and fold < 5:
        return True
    return False if fold > 2.5 or (among_samples > 0.8 and with_samples < 0.5) else None


def _sample_or_not(columns: Columns, column: int, doubt: str) -> InputError:
    return InputError(
        f"Column {columns.names[column]!r} of {columns.source} is named like annotation, but {doubt}. "
        f"Give a sample sheet, or list the columns that are no samples in {option('annotation')}."
    )


def require_one_unit(source: str, names: Sequence[str]) -> None:
    """Refuse samples in several units, and samples that occur both raw and transformed."""
    units = {unit.lower(): name for name in names if (unit := vocabulary.unit(name))}
    mixed = list(units.values()) if len(units) > 1 else []
    stems = {name: vocabulary.without_measure(name) for name in names}
    if not mixed and (twice := [stem for stem, count in Counter(stems.values()).items() if count > 1]):
        mixed = sorted((name for name, stem in stems.items() if stem == twice[0]), key=len)
    if mixed:
        word = vocabulary.unit(mixed[-1]) or vocabulary.measure(mixed[-1])
        msg = (
            f"{source} mixes units, in columns such as {listing(mixed)}. "
            f"Set aside those that are not the samples, as in {option('annotation', f'*{word}*')}."
        )
        raise InputError(msg)
