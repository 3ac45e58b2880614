"""Excel's workbooks. Each visible sheet is a table."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.formats.table import Cells, Sheets, table_format
from fairseq_docnmt.formats.xml_reading import MAX_EXPANSION, MAX_UNIT_BYTES
from fairseq_docnmt.text.lines import open_binary


def sheets(path: Path) -> Sheets:
    from openpyxl import load_workbook

    with open_binary(path) as file:
        content = BytesIO(file.read())
    try:
        size = sum(entry.file_size for entry in zipfile.ZipFile(content).infolist())
        if size > max(MAX_UNIT_BYTES, MAX_EXPANSION * path.stat().st_size):
            raise UserError(f"{path} grows more than {MAX_EXPANSION} times when unpacked. Save it as CSV UTF-8.")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of styles and extensions, which are not read.
            workbook = load_workbook(content, read_only=True, data_only=True)
    except UserError:
        raise
    except Exception as error:  # A damaged workbook can fail in any way.
        raise _unreadable(path, error) from None
    visible = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    for sheet in visible:
        yield f"{path}, sheet {sheet.title}" if len(visible) > 1 else str(path), _rows(sheet, path)


def _rows(sheet: Any, path: Path) -> Iterator[Cells]:
    sheet.reset_dimensions()  # Some programs state them wrongly.
    try:
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            yield Cells(number, list(map(_text, values)))
    except Exception as error:
        raise _unreadable(path, error) from None


def _text(value: object) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else unescape(str(value)).encode(errors="replace").decode().strip()


def _unreadable(path: Path, error: Exception) -> UserError:
    return UserError(f"{path} is damaged, has a password, or is no XLSX workbook ({error}). Save it again as XLSX.")


FORMAT = table_format(sheets, ".xlsx", ".xlsm")
