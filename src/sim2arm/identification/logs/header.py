"""Where a CSV log's table begins, and whether its size is one that can be read."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from sim2arm.errors import InputError
from sim2arm.identification.logs.columns import ROLES, Column, LogFormat, find_columns
from sim2arm.identification.logs.log import MAX_ROWS
from sim2arm.identification.logs.units import stated_units

MAX_BYTES = 10_000_000_000
OPTIONAL_ROLES = ("vel1", "vel2")
_MAX_TITLE_LINES = 200
_MAX_HEADER = 100_000
_MAX_CELLS = 10_000
_SAMPLE = 2_000_000  # bytes at each end of the file; no line may be longer
_VALUE = re.compile(r"[\d\W]*\d[\d\W]*(e\W?\d+\W?)?|\W?(nan|inf|n/?a|null|none)", re.IGNORECASE)
_SEPARATORS = (",", ";", "\t", "|", " ")


@dataclass(frozen=True)
class Layout:
    """How to read the rows below a header."""

    skipped: int  # lines, up to the header's end
    separator: str
    width: int  # of the header, in columns
    columns: dict[str, Column]  # by role
    unfinished: int  # the index of the field in which the file stops, or -1 at a line's end


@dataclass
class _Header:
    """A line that may be the header, and the candidates for each role in it."""

    line: int = 0
    separator: str = ","
    names: list[str] = field(default_factory=list)
    found: dict[str, list[Column]] = field(default_factory=dict)

    @property
    def merit(self) -> tuple[int, bool]:
        return len(self.found), len(self.names) > 4


def find_layout(path: Path, joint_names: Sequence[str], form: LogFormat) -> Layout:
    """Look at the two ends of the file only, so that a wrong one is refused at once."""
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(f"the log {path} is over the limit of {MAX_BYTES:,} bytes")
    with path.open("rb") as file:
        head = file.read(_SAMPLE)
        file.seek(-len(head), os.SEEK_END)
        tail = file.read(_SAMPLE)
    if head[:100].count(0) > 1:
        raise InputError(
            f"{path} is not text in UTF-8, but UTF-16 or binary: save it as CSV in UTF-8"
        )
    line_ends = min(max(end.count(b"\n"), end.count(b"\r")) for end in (head, tail))
    if size > _SAMPLE and not line_ends:
        raise InputError(f"the log {path} has a line over the limit of {_SAMPLE:,} bytes")
    if line_ends * size / _SAMPLE > 1.1 * MAX_ROWS:
        raise InputError(f"the log {path} is over the limit of {MAX_ROWS:,} rows")
    with path.open(encoding="utf-8-sig", errors="replace") as text:
        lines = islice(iter(lambda: text.readline(_MAX_HEADER), ""), _MAX_TITLE_LINES)
        header = _find_header(lines, joint_names, form)
        columns = _choose_columns(path, header, form)
        below = (
            (header.line + k, _fields(line, header.separator)) for k, line in enumerate(lines, 1)
        )
        rows = list(islice(((line, cells) for line, cells in below if "".join(cells).strip()), 2))
    units: list[str] = []
    if rows and _holds_units(rows[0][1], header, columns):
        header.line, units = rows.pop(0)
    for role, column in columns.items():
        stated = stated_units(column.name, role.rstrip("12"), joint_names)
        unit = "".join(units[column.index : column.index + 1]).lstrip("# ")
        if not (stated and unit.strip() == "-"):  # a placeholder, below a name that has the unit
            stated.append(unit)
        source = f"{path}: the column {column.name!r:.200}"
        factor = form.factor(source, role, stated)
        columns[role] = replace(column, factor=factor)
    row = [cell for _, cells in rows[:1] for cell in cells if cell]
    whole = all(cell.lstrip("-").isdigit() for cell in row)
    if header.separator == "," and whole and len(row) > len(header.names):
        raise InputError(
            f"{path} has commas both between its columns and inside its numbers: save it with "
            "semicolons between the columns, or with decimal points"
        )
    last = tail[-_MAX_HEADER:].decode(errors="replace").replace("\r", "\n").rpartition("\n")[2]
    unfinished = len(_fields(last, header.separator)) - 1
    return Layout(header.line, header.separator, len(header.names), columns, unfinished)


def _find_header(lines: Iterator[str], joint_names: Sequence[str], form: LogFormat) -> _Header:
    """The first line that names every role, or else the nearest to one."""
    best = _Header()
    cells = 0
    for number, line in enumerate(lines, 1):
        for separator in (each for each in _SEPARATORS if each in line):
            names = _fields(line.lstrip("#% "), separator)[:_MAX_CELLS]
            header = _Header(number, separator, names, find_columns(names, joint_names, form))
            best = max(best, header, key=lambda each: each.merit)
            cells = cells + len(names)
        if all(role in best.found for role in ROLES if role not in OPTIONAL_ROLES):
            break
        if cells >= _MAX_CELLS:
            break
    return best


def _holds_units(cells: list[str], header: _Header, columns: dict[str, Column]) -> bool:
    """Whether the row below the header has words where its numbers belong."""
    own = [cells[each.index].strip()[:100] for each in columns.values() if each.index < len(cells)]
    values = [cell for cell in own if _VALUE.fullmatch(cell)]
    words = [cell for cell in own if cell not in values and re.search(r"[^\d\W]|[°%]", cell)]
    return len(words) > len(values) and cells != header.names


def _choose_columns(path: Path, header: _Header, form: LogFormat) -> dict[str, Column]:
    needed = [role for role in ROLES if role not in OPTIONAL_ROLES or role in form.columns]
    if missing := [role for role in needed if role not in header.found]:
        text = ", ".join(header.names)
        seen = f"Its columns: {text:.400}" if text and text.isprintable() else "It has no header"
        raise InputError(
            f"{path} has no column for {', '.join(missing)}: name each, as in --column "
            f"{missing[0]}=NAME. {seen}. A log is CSV in UTF-8, or a ROS 2 bag"
        )
    for role, candidates in header.found.items():
        if len(candidates) > 1:
            names = " and ".join(repr(column.name) for column in candidates[:5])
            raise InputError(f"{path}: {names} could each be {role}; pass --column {role}=NAME")
    columns = {role: candidates[0] for role, candidates in header.found.items()}
    if len({column.index for column in columns.values()}) < len(columns):
        raise InputError(f"{path}: one column is given two roles; check each --column")
    return columns


def _fields(line: str, separator: str) -> list[str]:
    line = line.replace("\0", "\ufffd").strip("\r\n ")
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
