"""Logs in CSV, as loggers and spreadsheets save them."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from sim2arm.errors import InputError
from sim2arm.identification.logs.columns import ROLES, Column
from sim2arm.identification.logs.header import OPTIONAL_ROLES, Layout
from sim2arm.identification.logs.log import MAX_ROWS, Table

_CHUNK = 100_000  # rows
_NEGATIVE = re.compile(r"^(?:\((.+)\)|(.+)-)$")  # as spreadsheets write it


def read_csv(path: Path, layout: Layout) -> Table:
    """Read the columns of ROLES, a chunk at a time so that the others cost no memory."""
    skipped = layout.skipped
    separator = layout.separator
    columns = layout.columns
    blocks = []
    lines = []
    count = 0
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            for chunk in pd.read_csv(
                path,
                sep=r"\s+" if separator == " " else separator,
                header=None,
                names=range(layout.width),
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
        empty = len(values) and np.isnan(values[:, ROLES.index(role)]).all()
        if empty and role not in OPTIONAL_ROLES:
            raise InputError(f"{path}: the column {column.name!r}, for {role}, holds no numbers")
    # A last line with no end may stop inside a number. Its torque acts on nothing, so may stay.
    cut = layout.unfinished
    if any(column.index == cut for role, column in columns.items() if role[:3] != "tau"):
        values[-1:] = np.nan
    return Table(values, np.concatenate(lines or [[]]), columns["tau1"].is_measured)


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
