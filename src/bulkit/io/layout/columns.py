"""The columns of a table, judged by their names and their first cells."""

import re
from collections.abc import Iterable

import numpy as np

from bulkit._core.types import Floats
from bulkit.io import vocabulary
from bulkit.io.layout.header import Header
from bulkit.io.options import Options
from bulkit.io.text.cells import Kind, kinds
from bulkit.io.text.rows import Row, padded

CELLS_TO_JUDGE = 20
NEARBY = 20
"""How many columns at either end of a table may hold its ids or annotation."""

_PLAIN_NUMBER = re.compile(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?")


class Columns:
    """What the first rows show of each column. Columns are given by position."""

    def __init__(self, source: str, header: Header, options: Options) -> None:
        self.source, self._missing = source, options.missing_spellings
        self.has_header = header.names is not None
        self.names = header.names or [""] * header.width
        regular = [row.cells for row in header.body if not row.is_comment and len(row.cells) > header.width // 2]
        self._rows = [padded(cells, header.width) for cells in regular]
        found = kinds(self._rows, header.width, self._missing)
        self.number_counts, self._text_counts = ((found == kind).sum(axis=0) for kind in (Kind.NUMBER, Kind.TEXT))
        self._blank = (found == Kind.BLANK).all(axis=0)
        self.used = [column for column, name in enumerate(self.names) if name or not self._blank[column]]
        self.is_text = (2 * self.number_counts <= self._text_counts) & (self._text_counts > 0)

    def cells(self, column: int) -> list[str]:
        """Give a column's first cells."""
        return [row[column] for row in self._rows]

    def floats(self, column: int) -> Floats:
        """Give a column's first values, with NaN for what is no plain number."""
        cells = self.cells(column)
        return np.array([float(cell.replace(",", ".")) if _PLAIN_NUMBER.fullmatch(cell) else np.nan for cell in cells])

    def numeric(self, ids: int | None) -> list[int]:
        """List the columns beside the ids that do not hold text."""
        return [column for column in self.used if column != ids and not self.is_text[column]]

    def distinct_share(self, column: int) -> float:
        """Tell how varied a column's first cells are: 1 if no two are alike."""
        return len(set(self.cells(column))) / len(self._rows) if self._rows else 1

    def counts_rows(self, column: int) -> bool:
        """Whether a column merely counts from 0 or 1."""
        return self.cells(column) in ([str(row + start) for row in range(len(self._rows))] for start in (0, 1))

    def in_series(self, column: int, others: Iterable[int]) -> bool:
        """Whether a column is named like one of the others, as "s3" is like "s1"."""
        return vocabulary.pattern(self.names[column]) in (vocabulary.pattern(self.names[other]) for other in others)

    def look_further(self, rows: Iterable[Row], ids: int | None) -> None:
        """Judge by later rows the columns that start empty, unless values on both sides vouch for them."""
        numbers, texts = self.number_counts, self._text_counts
        known = np.flatnonzero(~self.is_text & (numbers > 0))
        known = known[known != ids]
        inside = range(known[0], known[-1]) if len(known) else ()
        empty = [column for column in self.numeric(ids) if not numbers[column] and column not in inside]
        pending = {column for column in empty if not vocabulary.describes_genes(self.names[column])}
        for row in rows if pending else ():
            for column in [column for column in pending if column < len(row.cells) and row.cells[column].strip()]:
                kind = kinds([[row.cells[column].strip()]], 1, self._missing)[0, 0]
                self._blank[column] = False
                numbers[column] += kind == Kind.NUMBER
                texts[column] += kind == Kind.TEXT
                self.is_text[column] = 2 * numbers[column] <= texts[column] > 0
                if numbers[column] + texts[column] >= CELLS_TO_JUDGE:
                    pending.remove(column)
            if not pending:
                break
        for column in empty:
            self.is_text[column] |= self._blank[column] and not self.in_series(column, known.tolist())
