"""One line of text, split in Python. That serves the head of a file, and quotes that Arrow would read otherwise."""

import csv
import re

SPACES = " "  # As a delimiter, this stands for any run of white space.
BLANK = re.compile(r'[\s,;|"]*$')  # This also matches an empty row of a spreadsheet.
# A spreadsheet's #N/A or #REF! is a damaged id.
COMMENT = re.compile(r'[\s"\ufeff]*(%|#(?!N/A|[A-Z/0]+[!?]))')
PLAIN_COMMENT = re.compile(r'[\s"\ufeff]*[#%]+( |$)')  # Unlike #tag, it cannot be a name.
INTEGER = re.compile(r"[+-]?[0-9]{1,400}")
NOT_UTF8 = "this is not UTF-8 text; unpack a .zip or .tar first, and name a compressed file .gz, .bz2 or .xz"


def split(line: str, delimiter: str) -> list[str]:
    """Splits a row of numbers. It is lenient, since numbers hold neither quotes nor spaces."""
    if delimiter == SPACES or delimiter not in line:
        cells = line.split()
    else:
        cells = ('"' in line and _unquoted(line, delimiter, strict=False)) or line.split(delimiter)
    return [cell.strip().strip('"') for cell in cells]


def split_names(line: str, delimiter: str) -> list[str] | None:
    """Splits a row of names, or returns None if its quotes do not pair up. Between tabs, such quotes are text."""
    if delimiter == SPACES:
        line = line.replace("\t", " ").strip(" ")
    cells = re.split(" +", line) if delimiter == SPACES else line.split(delimiter)
    if '"' in line:
        unquoted = _unquoted(line.rstrip(" "), delimiter, strict=True)
        if unquoted is None and delimiter != "\t":
            return None
        cells = unquoted or cells
    return [cell.strip(" \t") for cell in cells]


def _unquoted(line: str, delimiter: str, *, strict: bool) -> list[str] | None:
    # The csv module splits at one character, so a separator of records stands in for a longer delimiter.
    mark = delimiter if len(delimiter) == 1 else "\x1e"
    try:
        cells = next(csv.reader([line.replace(delimiter, mark)], delimiter=mark, skipinitialspace=True, strict=strict))
    except csv.Error:
        return None
    return cells if mark == delimiter else [cell.replace(mark, delimiter) for cell in cells]


def trimmed_width(cells: list[str]) -> int:
    """Counts the cells, without the empty ones that trailing separators leave."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1]), 0)


def ids_in(cells: list[str], columns: dict[str, int]) -> list[str]:
    """Returns the source and the target, or as many of them as the row reaches."""
    return [cells[at] for at in (columns["src"], columns["dst"]) if at < len(cells)]


def has_ids(cells: list[str], columns: dict[str, int], pattern: re.Pattern[str] = INTEGER) -> bool:
    """Whether the row has both ids, and ``pattern`` matches each."""
    ids = ids_in(cells, columns)
    return len(ids) == 2 and all(map(pattern.fullmatch, ids))
