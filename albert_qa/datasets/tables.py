"""Spreadsheets, as CSV, TSV or XLSX: a header row, and a question on each row."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeAlias

from albert_qa.datasets.fields import ANSWER, plain_name
from albert_qa.errors import InputError
from albert_qa.files import MAX_FILE_BYTES

Records: TypeAlias = list[tuple[str, dict[str, str]]]  # each row's place and cells
Columns: TypeAlias = tuple[tuple[str, ...], tuple[str, ...]]  # each by several names

_SEPARATORS = ",\t;|"
_HEADER_ROWS = 50
NO_HEADER = f"none of the first {_HEADER_ROWS} rows is a header"


def text_records(text: str, columns: Columns) -> Records:
    csv.field_size_limit(MAX_FILE_BYTES)
    for separator in _SEPARATORS:  # the right one is that which reveals the header
        lines = islice(io.StringIO(text, newline=""), _HEADER_ROWS)
        for index, line in enumerate(lines):
            if _is_header(next(csv.reader([line], delimiter=separator), []), columns):
                return _records(_text_rows(text, separator, index), "line", columns)
    raise _no_header(columns)


def _text_rows(
    text: str, separator: str, skipped: int
) -> Iterator[tuple[int, list[str]]]:
    lines = islice(io.StringIO(text, newline=""), skipped, None)
    rows = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    line = skipped + 1
    try:
        for row in rows:
            yield line, row
            line = skipped + rows.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"line {line}: a quotation mark is unclosed or misplaced ({error})"
        ) from error


def workbook_records(data: bytes, columns: Columns) -> Records:
    """The rows of every visible sheet that has a header."""
    import openpyxl
    from openpyxl.utils.escape import unescape

    def cell_text(value: Any) -> str:
        whole = isinstance(value, float) and value.is_integer()
        return "" if value is None else unescape(str(int(value) if whole else value))

    sheets = {}
    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(part.file_size for part in parts) > MAX_FILE_BYTES:
            raise ValueError(f"it unpacks past the limit of {MAX_FILE_BYTES:,} bytes")
        with warnings.catch_warnings(action="ignore"):  # about styles that it drops
            book = openpyxl.load_workbook(
                io.BytesIO(data), read_only=True, data_only=True
            )
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # the stored ones are often wrong
                if sheet.sheet_state == "visible":
                    sheets[sheet.title] = [
                        list(map(cell_text, r)) for r in sheet.values
                    ]
    except Exception as error:  # openpyxl raises whatever its parsers do
        raise InputError(f"not a readable .xlsx workbook: {error}") from error
    tables = [
        _records(islice(enumerate(rows, 1), first, None), f"sheet {name}, row", columns)
        for name, rows in sheets.items()
        for first in [
            i for i, row in enumerate(rows[:_HEADER_ROWS]) if _is_header(row, columns)
        ][:1]
    ]
    if not tables:
        raise _no_header(columns)
    return [record for table in tables for record in table]


def _no_header(columns: Columns) -> InputError:
    return InputError(f'{NO_HEADER} with "{columns[0][0]}" and "{columns[1][0]}"')


def _is_header(cells: list[str], columns: Columns) -> bool:
    names = {plain_name(cell) for cell in cells if len(cell) < 40}
    return not any(map(names.isdisjoint, columns))


def _records(
    rows: Iterable[tuple[int, list[str]]], unit: str, columns: Columns
) -> Records:
    """The first row is the header."""
    (number, header), *body = rows
    names = [plain_name(cell) for cell in header]
    for name in (*columns[0], *columns[1], *ANSWER):
        if names.count(name) > 1:
            raise InputError(f'{unit} {number}: two columns are named "{name}"')
    context = next(name for name in columns[0] if name in names)
    question = next(names.index(name) for name in columns[1] if name in names)
    records = []
    for number, cells in body:
        filled = [index for index, cell in enumerate(cells) if cell.strip()]
        # A lone cell that is no question is a footer or a section's title.
        if cells == header or (len(filled) <= 1 and question not in filled):
            continue
        if "".join(cells[len(names) :]).strip():
            raise InputError(
                f"{unit} {number}: more cells than the header has; "
                "put quotation marks around text that holds the separator"
            )
        values = dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))
        if not values[context].strip():
            raise InputError(f'{unit} {number}: the "{context}" cell is empty')
        records.append((f"{unit} {number}", values))
    # An empty answer means "no answer", but an empty column means "not labelled yet".
    for name in ANSWER:
        if not any(values.get(name, "").strip() for _, values in records):
            for _, values in records:
                values.pop(name, None)
    return records
