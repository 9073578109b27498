"""Tables as the worksheets of an Excel workbook, in which text stays text."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bulkit._core.errors import InputError
from bulkit.io.writing.atomic import PathLike, atomic_file
from bulkit.io.writing.text import header_and_columns, spelt

_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767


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
                    _fill(workbook.add_worksheet(name), *header_and_columns(table, index=index))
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
