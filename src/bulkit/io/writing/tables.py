"""Tables as CSV, TSV or Excel, in which text stays text."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
import pandas as pd
import polars as pl
from isal.igzip import IGzipFile

from bulkit._core.errors import InputError
from bulkit.io.writing.atomic import PathLike, atomic_file
from bulkit.io.writing.text import spelt

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t", ".tab": "\t"}

# Apostrophes already there count too, so that taking one off always gives the name back.
_FORMULA = r"'*[=+\-@\t\r]"
# Strands, Affymetrix's "---" and signed numbers compute nothing.
_HARMLESS = r"[+\-;]+|[+\-](?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+\-]?\d+)?"

_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767


def format_of(path: PathLike) -> str:
    """Give the suffix that names a file's format: ``".csv"`` for ``counts.CSV.gz``."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def write_table(table: pd.DataFrame, path: PathLike, *, index: bool = True) -> None:
    """Write any table atomically, as ``.csv``, ``.tsv`` (both also with ``.gz``) or ``.xlsx``.

    In a text file, a name that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    if Path(path).suffix.lower() == ".xlsx":
        write_workbook({"table": table}, path, index=index)
        return
    if format_of(path) not in SEPARATORS:
        msg = f"Cannot write a table to {str(path)!r}. End the name with .csv, .tsv or .xlsx."
        raise InputError(msg)
    header, columns = _header_and_columns(table, index=index)
    with atomic_text(path) as file:
        write_line(file, header, SEPARATORS[format_of(path)])
        write_rows(file, [as_cells(column) for column in columns], SEPARATORS[format_of(path)])


@contextmanager
def atomic_text(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a text file for an atomic write, compressed if its name ends with ``.gz``."""
    with atomic_file(path) as draft:
        compressed = draft.suffix.lower() == ".gz"
        with IGzipFile(draft, "wb", compresslevel=1, mtime=0) if compressed else draft.open("wb") as file:
            yield cast("IO[bytes]", file)


def write_line(file: IO[bytes], fields: Iterable[object], separator: str) -> None:
    """Write one line of names."""
    special = re.compile(f'["\r\n{separator}]')
    names = _defused([spelt(field) for field in fields])
    quoted = ('"' + name.replace('"', '""') + '"' if not name or special.search(name) else name for name in names)
    file.write(f"{separator.join(quoted)}\n".encode())


def write_rows(file: IO[bytes], columns: list[pl.Series], separator: str, missing: str = "NA") -> None:
    """Write columns as lines, with numbers in the shortest form that reads back exactly."""
    table = pl.DataFrame([column.alias(str(position)) for position, column in enumerate(columns)])
    table.write_csv(file, include_header=False, separator=separator, null_value=missing)


def as_cells(column: "pd.Series[Any] | pd.Index[Any]") -> pl.Series:
    """Give a column as numbers, or as text that no spreadsheet runs. Booleans are spelt as R and Excel read them."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return pl.Series(column.to_numpy(np.float64 if column.dtype.kind == "f" else None), nan_to_null=True)
    cells = column.to_numpy(object)
    if pd.api.types.infer_dtype(cells, skipna=False) == "string":
        return pl.Series(_defused(cells.tolist()), dtype=pl.String)
    texts = [str(cell).upper() if isinstance(cell, bool | np.bool_) else spelt(cell) for cell in cells]
    return pl.Series(_defused(texts), dtype=pl.String).scatter(np.flatnonzero(pd.isna(cells)), None)


def _defused(texts: list[str]) -> list[str]:
    if not re.search(f"\0{_FORMULA}", "\0".join(["", *texts])):  # one search clears a whole genome
        return texts
    return [f"'{text}" if re.match(_FORMULA, text) and not re.fullmatch(_HARMLESS, text) else text for text in texts]


def _header_and_columns(table: pd.DataFrame, *, index: bool) -> tuple[list[str], list["pd.Series[Any]"]]:
    levels = range(table.index.nlevels if index else 0)
    names = [*(table.index.names[level] or "" for level in levels), *table.columns]
    header = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in names]
    labels = [pd.Series(table.index.get_level_values(level)) for level in levels]
    return header, [*labels, *(column for _, column in table.items())]


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: PathLike, *, index: bool = True) -> None:
    """Write tables atomically as the worksheets of one ``.xlsx``. Text is stored as text, never as a formula."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    for table in sheets.values():
        require_excel_size(*table.shape)
    with atomic_file(path) as draft:
        try:
            with Workbook(draft, {"constant_memory": True, "tmpdir": draft.parent, "use_zip64": True}) as workbook:
                for name, table in zip(_worksheet_names(sheets), sheets.values(), strict=True):
                    _fill(workbook.add_worksheet(name), *_header_and_columns(table, index=index))
        except FileCreateError as error:
            raise error.args[0] from None


def require_excel_size(rows: int, columns: int) -> None:
    """Refuse a table that a worksheet cannot hold beside its names."""
    if rows >= _EXCEL_ROWS or columns >= _EXCEL_COLUMNS:
        msg = (
            f"A table of {rows:,} rows and {columns:,} columns does not fit in Excel, which holds "
            f"{_EXCEL_ROWS - 1:,} and {_EXCEL_COLUMNS - 1:,}. Write .csv or .h5ad instead."
        )
        raise InputError(msg)


def _worksheet_names(wanted: Iterable[str]) -> list[str]:
    """Fit names to Excel's rules: 31 characters, some of them forbidden, and distinct in any case."""
    names: dict[str, str] = {}
    for position, name in enumerate(wanted, 1):
        allowed = re.sub(r"[\[\]:*?/\\]", "_", name)[:31].strip("'") or "table"
        while allowed.lower() in names:
            allowed = f"{position} {allowed}"[:31].rstrip("'")
        names[allowed.lower()] = allowed
    return list(names.values())


def _fill(sheet: Any, header: list[str], columns: list["pd.Series[Any]"]) -> None:
    sheet.freeze_panes(1, 1)
    sheet.set_column(0, 0, 20)
    for place, name in enumerate(header):
        _write_cell(sheet, 0, place, name)
    cells = [column.to_numpy(object) for column in columns]
    for row, values in enumerate(zip(*cells, strict=True), 1):
        for place, value in enumerate(values):
            _write_cell(sheet, row, place, value)


def _write_cell(sheet: Any, row: int, place: int, value: Any) -> None:
    if isinstance(value, bool | np.bool_):
        sheet.write_boolean(row, place, bool(value))
    elif isinstance(value, float | int | np.integer | np.floating) and -np.inf < value < np.inf:
        sheet.write_number(row, place, float(value))
    elif pd.isna(value) is not True:
        if len(text := spelt(value)) > _EXCEL_CHARACTERS:
            msg = f"Row {row} holds a text of {len(text):,} characters, too long for Excel. Write .csv instead."
            raise InputError(msg)
        sheet.write_string(row, place, text)
