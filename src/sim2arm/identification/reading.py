"""One way in for every kind of log."""

import csv
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np

from sim2arm.arm.model import Arm
from sim2arm.errors import InputError
from sim2arm.files import OFFSET_COLUMNS, RECORDING
from sim2arm.identification.logs.columns import LogFormat
from sim2arm.identification.logs.header import find_layout
from sim2arm.identification.logs.log import MAX_ROWS, Log, Table, tidy


def read_logs(sources: Iterable[str], arm: Arm, form: LogFormat | None = None) -> list[Log]:
    """`read_log` for each, within MAX_ROWS in all."""
    logs = []
    rows = 0
    for source in sources:
        logs.append(read_log(source, arm, form))
        if (rows := rows + len(logs[-1].time)) > MAX_ROWS:
            raise InputError(f"the logs together are over the limit of {MAX_ROWS:,} rows")
    return logs


def read_log(source: str | PathLike[str], arm: Arm, form: LogFormat | None = None) -> Log:
    """Read a CSV file, a ROS 2 bag's folder or file, or the folder that `record` wrote."""
    path = Path(source)
    form = form or LogFormat()
    if (path / RECORDING).is_file():
        path /= RECORDING
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"cannot read the log {path}: there is no such file")
    if path.is_dir() and not (path / "metadata.yaml").is_file():
        raise InputError(f"{path} is neither a bag nor a recording: name the logs inside it")
    try:
        return tidy(str(source), _as_joint_angles(_read_table(path, arm, form), form), arm)
    except OSError as error:
        raise InputError(f"cannot read the log {path}: {error.strerror or error}") from error


def _read_table(path: Path, arm: Arm, form: LogFormat) -> Table:
    """Each reader's library is slow to import, so it comes only once it is needed."""
    if path.is_dir() or path.suffix.lower() in (".mcap", ".db3"):
        from sim2arm.identification.logs.bag import read_bag

        return read_bag(path, arm.joint_names, form)
    layout = find_layout(path, arm.joint_names, form)
    from sim2arm.identification.logs.csv_file import read_csv

    return replace(read_csv(path, layout), offset=_recorded_offset(path))


def _recorded_offset(path: Path) -> np.ndarray | None:
    """The `hardware.offset` that a recording states; None for any other log."""
    with path.open(encoding="utf-8-sig", errors="replace") as text:
        rows = csv.DictReader(islice(text, 2))
        with suppress(csv.Error, KeyError, StopIteration, TypeError, ValueError):
            first = next(rows)
            offset = np.array([float(first[name]) for name in OFFSET_COLUMNS])
            return offset if np.isfinite(offset).all() else None
    return None


def _as_joint_angles(table: Table, form: LogFormat) -> Table:
    """Apply what the user has said of logs that state no offset."""
    if table.offset is not None or form.wiring is None:
        return table
    offset = np.array(form.wiring.offset)
    values = table.values
    if form.from_driver:
        values = values * np.r_[1, np.tile(form.wiring.sign, 3)]
        values[:, 1:3] += offset
        for joint, scale in enumerate(form.wiring.torque_scale):
            if f"tau{joint + 1}" not in form.factors:  # else the user has converted it
                values[:, 5 + joint] /= scale
    return replace(table, values=values, offset=offset)
