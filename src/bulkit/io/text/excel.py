"""Workbooks. A worksheet becomes delimited text, so that both are read by the same rules."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bulkit._core.errors import InputError, listing
from bulkit._core.memory import require_memory
from bulkit._core.messages import note
from bulkit.io.options import option
from bulkit.io.text.files import ZIP, whole
from bulkit.io.text.lines import Text

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_WAY_OUT = "Save the worksheet as CSV."
_MEMORY_PER_XML_BYTE = 4
_BYTES_PER_CELL = 80
_CLEAR_LEAD = 5


def is_workbook(signature: bytes) -> bool:
    """Go by the content, as many an ``.xls`` is text."""
    return signature.startswith((ZIP, _OLD_EXCEL))


def worksheets(path: Path) -> list[Text]:
    """Open each visible worksheet that holds anything."""
    with _reported(path):
        sheets = _load(path, None)
        return [_as_text(sheet, path.name if len(sheets) == 1 else _title(sheet, path)) for sheet in sheets]


def matrix(path: Path, worksheet: str | None) -> tuple[Text, dict[str, Text]]:
    """Open the worksheet that was asked for, or else the one with by far the most numbers.

    Also returns the worksheets "samples" and "genes" of a workbook that is laid out as ``write`` does it.
    """
    with _reported(path):
        sheets = _load(path, worksheet)
        sides = ("samples", "genes") if sheets[0].name == "values" else ()
        annotation = {sheet.name: _as_text(sheet, _title(sheet, path)) for sheet in sheets if sheet.name in sides}
        if len(sheets) > 1 and not annotation:  # Otherwise the first has the values, and the last ones results.
            sheets.sort(key=_numbers_in, reverse=True)
            rivals = [sheet.name for sheet in sheets if _CLEAR_LEAD * _numbers_in(sheet) > _numbers_in(sheets[0])]
            if len(rivals) > 1:
                msg = (
                    f"Several worksheets of {path.name} hold numbers: {listing(rivals, 10)}. "
                    f"Choose with {option('worksheet')}."
                )
                raise InputError(msg)
            note(f"Chose {_title(sheets[0], path)}, which has the most numbers; {option('worksheet')} chooses another.")
        return _as_text(sheets[0], path.name), annotation


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    from python_calamine import CalamineError

    try:
        yield
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        msg = (
            f"Cannot open {path.name} as a workbook ({error}). It may be truncated, too large or locked by a password."
        )
        raise InputError(msg) from error


def _load(path: Path, worksheet: str | None) -> list[Any]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    data = whole(path, _MEMORY_PER_XML_BYTE, _WAY_OUT)
    if data.startswith(ZIP):
        unpacked = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
        require_memory(_MEMORY_PER_XML_BYTE * unpacked, f"Reading {path.name}", _WAY_OUT)
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
        if worksheet is not None and worksheet not in book.sheet_names:
            msg = f"{path.name} has no worksheet {worksheet!r}. It has {listing(book.sheet_names, 20)}."
            raise InputError(msg)
        tables = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        names = (
            [worksheet] if worksheet else [sheet.name for sheet in tables if sheet.visible == SheetVisibleEnum.Visible]
        )
        sheets = [sheet for name in names if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height]
    if not sheets:
        msg = f"{path.name} is empty." if worksheet is None else f"Worksheet {worksheet!r} of {path.name} is empty."
        raise InputError(msg)
    return sheets


def _title(sheet: Any, path: Path) -> str:
    return f"worksheet {sheet.name!r} of {path.name}"


def _numbers_in(sheet: Any) -> float:
    rows = sheet.to_python(nrows=50)
    return float(sum(type(cell) in (int, float) for row in rows for cell in row) * sheet.height / len(rows))


def _as_text(sheet: Any, source: str) -> Text:
    require_memory(_BYTES_PER_CELL * sheet.height * sheet.width, f"Reading {source}", _WAY_OUT)
    text = io.StringIO()
    text.write("\n" * sheet.start[0])  # Lines are then numbered as the worksheet's rows are.
    rows = sheet.to_python(preserve_errors=True)
    # Excel has only floats, but the id 7157 must not become "7157.0".
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        [int(cell) if type(cell) is float and cell.is_integer() else cell for cell in row] for row in rows
    )
    # A worksheet's apostrophes are part of its names, unlike those that guard formulas in text files.
    guarded = re.sub(r"""'(?<![^\t\n"]')(?='*[=+\-@])""", "''", text.getvalue())
    has_fractions = any(type(cell) is float and not cell.is_integer() for row in rows[:200] for cell in row)
    return Text.from_bytes(source, guarded.encode(), decimal="." if has_fractions else None)
