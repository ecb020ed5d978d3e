"""Logs in CSV, as loggers and spreadsheets save them."""

import csv
import os
import re
import warnings
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from sim2arm.errors import InputError
from sim2arm.identification.columns import ROLES, Column, LogFormat, find_columns, is_unit
from sim2arm.identification.log import MAX_ROWS, Table

MAX_BYTES = 10_000_000_000
_MAX_TITLE_LINES, _MAX_LINE = 200, 20_000
_CHUNK = 100_000  # rows
_SEPARATORS = (",", ";", "\t", "|", " ")
_NEGATIVE = re.compile(r"^(?:\((.+)\)|(.+)-)$")  # as spreadsheets write it
_OPTIONAL = ("vel1", "vel2")


def read_csv(path: Path, joint_names: Sequence[str], form: LogFormat) -> Table:
    """Read the columns of ROLES, a chunk at a time so that the others cost no memory."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"the log {path} is over the limit of {MAX_BYTES:,} bytes")
    skipped, separator, header, columns = _find_header(path, joint_names, form)
    blocks, lines, count = [], [], 0
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            for chunk in pd.read_csv(
                path,
                sep=r"\s+" if separator == " " else separator,
                header=None,
                names=range(len(header)),
                usecols=[column.index for column in columns.values()],
                index_col=False,
                skiprows=skipped,
                skipinitialspace=True,
                encoding="utf-8-sig",
                encoding_errors="replace",
                chunksize=_CHUNK,
            ):
                if (count := count + len(chunk)) > MAX_ROWS:
                    raise InputError(f"the log {path} is over the limit of {MAX_ROWS:,} rows")
                rows = chunk.dropna(how="all")
                blocks.append(_values(rows, columns))
                lines.append(rows.index.to_numpy(np.int32) + skipped + 1)
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise InputError(f"{path} is not a table below its header: {error}") from error
    values = np.concatenate(blocks or [np.empty((0, len(ROLES)))])
    for role, column in columns.items():
        if role not in _OPTIONAL and len(values) and np.isnan(values[:, ROLES.index(role)]).all():
            raise InputError(f"{path}: the column {column.name!r}, for {role}, holds no numbers")
    # A last line with no end may stop inside a number. Its torque acts on nothing, so may stay.
    cut = _unfinished_column(path, separator)
    if any(column.index == cut for role, column in columns.items() if role[:3] != "tau"):
        values[-1:] = np.nan
    return Table(values, np.concatenate(lines or [[]]), columns["tau1"].is_measured)


def _find_header(
    path: Path, joint_names: Sequence[str], form: LogFormat
) -> tuple[int, str, list[str], dict[str, Column]]:
    """The number of lines up to the header's end, the separator, the header and its columns."""
    best: tuple[int, str, list[str], dict[str, list[Column]]] = (0, ",", [], {})
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = islice(iter(lambda: file.readline(_MAX_LINE), ""), _MAX_TITLE_LINES)
        for number, line in enumerate(lines, 1):
            for separator in (each for each in _SEPARATORS if each in line):
                header = _fields(line.lstrip("#% "), separator)
                found = find_columns(header, joint_names, form)
                if (len(found), len(header) > 4) > (len(best[3]), len(best[2]) > 4):
                    best = number, separator, header, found
            if all(role in best[3] for role in ROLES if role not in _OPTIONAL):
                units = _fields(next(lines, ""), best[1])
                if sum(map(is_unit, units)) >= 3:
                    found = find_columns(best[2], joint_names, form, units)
                    best = number + 1, best[1], best[2], found
                break
    number, separator, header, found = best
    needed = [role for role in ROLES if role not in _OPTIONAL or role in form.columns]
    if missing := [role for role in needed if role not in found]:
        text = ", ".join(header)
        seen = f"Its columns: {text:.400}" if header and text.isprintable() else "It has no header"
        raise InputError(
            f"{path} has no column for {', '.join(missing)}: name each, as in --column "
            f"{missing[0]}=NAME. {seen}. A log is CSV in UTF-8, or a ROS 2 bag"
        )
    for role, candidates in found.items():
        if len(candidates) > 1:
            names = " and ".join(repr(column.name) for column in candidates)
            raise InputError(f"{path}: {names} could each be {role}; pass --column {role}=NAME")
    columns = {role: candidates[0] for role, candidates in found.items()}
    if len({column.index for column in columns.values()}) < len(columns):
        raise InputError(f"{path}: one column is given two roles; check each --column")
    return number, separator, header, columns


def _fields(line: str, separator: str) -> list[str]:
    line = line.replace("\0", "\ufffd").strip("\r\n ")
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _values(rows: pd.DataFrame, columns: dict[str, Column]) -> np.ndarray:
    values = np.full((len(rows), len(ROLES)), np.nan)
    for role, column in columns.items():
        cells = rows[column.index]
        if not pd.api.types.is_numeric_dtype(cells):
            text = cells.astype("string").str.normalize("NFKC").str.strip()
            signed = text.str.replace("\N{MINUS SIGN}", "-").str.replace(
                _NEGATIVE, r"-\1\2", regex=True
            )
            cells = pd.to_numeric(signed.str.replace(",", "."), errors="coerce")
            if role == "time" and cells.isna().all():
                cells = _clock_seconds(text)
        values[:, ROLES.index(role)] = cells.to_numpy(float, na_value=np.nan) * column.factor
    return values


def _clock_seconds(text: pd.Series) -> pd.Series:
    """Times such as 2024-05-01T12:00:03.250 or 12:00:03.250."""
    dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    if dates.notna().any():
        return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return pd.to_timedelta(text, errors="coerce").dt.total_seconds()


def _unfinished_column(path: Path, separator: str) -> int:
    """The index of the field in which the file stops, or -1 if it ends with a line's end."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _MAX_LINE))
        tail = file.read().decode(errors="replace").replace("\r", "\n")
    return len(_fields(tail.rpartition("\n")[2], separator)) - 1
