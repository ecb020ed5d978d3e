"""A log of an arm's motion, checked and tidied, whichever kind of file it came from."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sim2arm.arm.model import Arm
from sim2arm.errors import InputError
from sim2arm.identification.logs.columns import POSITIONS, ROLES, TIME, TORQUES, VELOCITIES

MAX_ROWS = 20_000_000  # 11 hours at 500 Hz
MIN_ROWS = 20
_SLOWEST_STEP = 0.11  # s between rows
_FASTEST_STEP = 2e-5  # s between rows
_SHORTEST_GAP = 0.025  # s
_SMOOTHING = 0.04  # s over which a missing velocity is derived
_FASTEST_JOINT = 80.0  # rad/s
# What the ratio of the logged speed to the angle's rate of change gives away.
_RATIOS = {
    180 / math.pi: "the speeds seem to be in degrees a second: pass --unit vel=deg/s",
    math.pi / 180: "the angles seem to be in degrees: pass --unit pos=deg",
    30 / math.pi: "the speeds seem to be in turns a minute: pass --unit vel=rpm",
    -1.0: "one of them has the wrong sign: pass --unit vel{0}=-1 or --unit pos{0}=-1",
}


@dataclass(frozen=True)
class Table:
    """A file's rows, in SI units and as they came: `values` (n, 7) in the order of ROLES.

    `lines` (n,) numbers them for messages, and a value that is absent is NaN.
    """

    values: np.ndarray
    lines: np.ndarray
    measured_torque: bool
    offset: np.ndarray | None = None  # as in `Log`


@dataclass(frozen=True)
class Log:
    """Finite rows in order of time. Each torque is held until the next row."""

    name: str
    time: np.ndarray  # (n,), s from the first row
    position: np.ndarray  # (n, 2), rad, unwrapped
    velocity: np.ndarray  # (n, 2), rad/s
    torque: np.ndarray  # (n, 2), N m
    breaks: np.ndarray  # the first row of each stretch without a gap, and then n
    measured_torque: bool  # else as commanded, before the delay
    measured_velocity: bool  # else derived from the positions
    velocity_lag: float  # s by which a driver's filter delays the speeds; 0 if negligible
    notes: tuple[str, ...]  # what was left out or repaired
    offset: np.ndarray | None = None  # (2,): the hardware.offset that the angles include, if known


def tidy(name: str, table: Table, arm: Arm) -> Log:
    """Drop unusable rows, find the gaps, and refuse what cannot be a log of this arm in SI."""
    values = table.values
    notes = []
    speeds = np.nan_to_num(values[:, VELOCITIES], posinf=0.0, neginf=0.0)
    has_velocity = bool((speeds != 0).any(axis=0).all())
    needed = np.ones(len(ROLES), bool)
    needed[VELOCITIES] = has_velocity
    rows = np.flatnonzero((abs(values) < 1e19)[:, needed].all(axis=1))
    if len(rows) < len(values):
        notes.append(f"left out {len(values) - len(rows):,} of {len(values):,} rows: no number")
    if len(rows) < MIN_ROWS:
        raise InputError(f"{name} has {len(rows)} complete rows of numbers; a fit needs hundreds")
    rows = _in_order(name, values[rows, TIME], rows, table.lines, notes)
    time = values[rows, TIME] - values[rows[0], TIME]
    position = values[rows, POSITIONS]
    velocity = values[rows, VELOCITIES]
    torque = values[rows, TORQUES]
    steps = np.diff(time)
    _check_rate(name, float(np.median(steps)))
    gaps = np.flatnonzero(steps > max(2.5 * np.quantile(steps, 0.9), _SHORTEST_GAP)) + 1
    if len(gaps):
        notes.append(f"has gaps in time ({len(gaps):,}), across which nothing is predicted")
    for joint in (0, 1):
        logged = velocity[:, joint] if has_velocity else None
        _check_speeds(name, joint, arm, time, position[:, joint], logged)
        _check_torque(name, joint, arm, torque[:, joint])
        position[:, joint] = _unwrapped(name, joint, arm, position[:, joint], notes)
    breaks = np.r_[0, gaps, len(time)]
    if not has_velocity:
        notes.append("has no speeds, so they are derived from the angles")
        velocity = _derivative(time, position, breaks)
    lag = _velocity_lag(time, position, velocity, breaks) if has_velocity else 0.0
    if lag:
        notes.append(f"has speeds that lag the angles by {lag * 1000:.0f} ms, as from a filter")
    measured = table.measured_torque, has_velocity, lag
    return Log(
        name, time, position, velocity, torque, breaks, *measured, tuple(notes), table.offset
    )


def _in_order(
    name: str, time: np.ndarray, rows: np.ndarray, lines: np.ndarray, notes: list[str]
) -> np.ndarray:
    steps = np.diff(time)
    if (steps < 0).any():
        k = int((steps < 0).argmax())
        raise InputError(
            f"{name}: time runs backwards at row {lines[rows[k + 1]]}, from {time[k]:.12g} to "
            f"{time[k + 1]:.12g}. Sort the rows, or give each recording its own file"
        )
    repeats = int((steps == 0).sum())
    if repeats > 0.6 * len(steps):
        raise InputError(f"{name}: most rows repeat the time before them; log it with more digits")
    if repeats:
        notes.append(f"left out {repeats:,} rows that repeat a time")
    return rows[np.r_[steps > 0, True]]


def _check_rate(name: str, step: float) -> None:
    if step > _SLOWEST_STEP:
        unit = "ms" if step < 110 else "us" if step < 1.1e5 else "ns"
        raise InputError(
            f"{name}: its rows are {step:.3g} s apart, and a fit needs 10 a second. If the time is "
            f"not in seconds, say so: --unit time={unit}"
        )
    if step < _FASTEST_STEP:
        raise InputError(f"{name}: its rows are only {step:.3g} s apart; check the unit of time")


def _check_speeds(
    name: str, joint: int, arm: Arm, time: np.ndarray, angle: np.ndarray, speed: np.ndarray | None
) -> None:
    """Compare the angle's changes with the speed's integral, over strides that outlast noise."""
    label = f"{name}, joint {arm.joint_names[joint]!r}"
    stride = min(max(1, round(_SMOOTHING / np.median(np.diff(time)))), len(time) // 4)
    turned = np.diff(angle[::stride])
    spans = np.diff(time[::stride])
    if speed is not None:
        integral = np.r_[0.0, np.cumsum(np.diff(time) * (speed[1:] + speed[:-1]) / 2)]
        covered = np.diff(integral[::stride])
        fast = (abs(covered) >= np.quantile(abs(covered), 0.9)) & (turned != 0)
        ratios = covered[fast] / turned[fast]
        low, ratio, high = np.quantile(ratios, [0.25, 0.5, 0.75]) if fast.sum() > 3 else (1, 1, 1)
        # Where the ratios scatter, the joint is at rest and shows only noise.
        if abs(ratio - 1) > 0.2 and high - low < 0.3 * abs(ratio):
            causes = [cause for size, cause in _RATIOS.items() if abs(ratio / size - 1) < 0.15]
            cause = causes[0].format(joint + 1) if causes else "check their units (see --unit)"
            raise InputError(
                f"{label}: the speed is {ratio:.3g} times the angle's rate of change; {cause}"
            )
    typical = np.quantile(abs(turned / spans), 0.9)
    if typical > _FASTEST_JOINT:
        raise InputError(
            f"{label} would often turn at {typical:.0f} rad/s. If the log is in degrees, pass "
            "--unit pos=deg --unit vel=deg/s"
        )


def _check_torque(name: str, joint: int, arm: Arm, torque: np.ndarray) -> None:
    high = np.quantile(abs(torque), 0.99)
    limit = arm.torque_limit[joint]
    if high > 3 * limit:
        raise InputError(
            f"{name}, joint {arm.joint_names[joint]!r}: the torque reaches {high:.3g} N m, and "
            f"the limit is {limit:.3g}. Give its unit, as in --unit tau=mNm, or raise "
            "arm.torque_limit"
        )


def _unwrapped(name: str, joint: int, arm: Arm, angle: np.ndarray, notes: list[str]) -> np.ndarray:
    """Without jumps of a turn, and on the turn that is nearest to the joint's range."""
    lower = arm.lower[joint]
    upper = arm.upper[joint]
    joint_name = arm.joint_names[joint]
    low, high = np.quantile(angle, [0.001, 0.999])
    if high - low > max(4 * (upper - lower), 4 * math.pi):
        raise InputError(
            f"{name}: joint {joint_name!r} goes from {low:.3g} to {high:.3g} rad, far past its "
            "limits. If the log is in degrees, pass --unit pos=deg --unit vel=deg/s"
        )
    angle = np.unwrap(angle)
    if math.isfinite(lower):
        middle = np.median(angle)
        outside = middle - np.clip(middle, lower, upper)
        angle -= 2 * math.pi * round(outside / (2 * math.pi))
        if np.mean((angle < lower - 0.1) | (angle > upper + 0.1)) > 0.01:
            notes.append(f"takes joint {joint_name!r} past the URDF's limits")
    return angle


def _velocity_lag(
    time: np.ndarray, position: np.ndarray, velocity: np.ndarray, breaks: np.ndarray
) -> float:
    """A late speed's integral falls behind the angle by the lag times the change of speed."""
    steps = np.diff(time)
    row_time = float(np.median(steps))
    stride = max(1, round(2.5 * _SMOOTHING / row_time))
    ahead = np.diff(position, axis=0) - steps[:, None] * (velocity[1:] + velocity[:-1]) / 2
    change = np.diff(velocity, axis=0)
    before_gaps = breaks[1:-1] - 1
    ahead[before_gaps] = 0.0
    change[before_gaps] = 0.0
    starts = np.arange(0, len(steps), stride)
    ahead = np.add.reduceat(ahead, starts)
    change = np.add.reduceat(change, starts)
    brisk = (abs(change) >= np.quantile(abs(change), 0.8)) & (change != 0)
    lag = float(np.median(ahead[brisk] / change[brisk])) if brisk.sum() >= 10 else 0.0
    return lag if max(0.003, row_time / 4) < lag < _SLOWEST_STEP else 0.0


def _derivative(time: np.ndarray, position: np.ndarray, breaks: np.ndarray) -> np.ndarray:
    """The slope of a local cubic, in each stretch that is long enough for one."""
    from scipy.interpolate import make_interp_spline
    from scipy.signal import savgol_filter

    velocity = np.zeros_like(position)
    width = max(5, round(_SMOOTHING / np.median(np.diff(time))) | 1)
    for first, end in pairwise(breaks):
        if end - first >= width:
            times = time[first:end]
            even, step = np.linspace(times[0], times[-1], len(times), retstep=True)
            angles = make_interp_spline(times, position[first:end], k=1)(even)
            slopes = savgol_filter(angles, width, 3, deriv=1, delta=step, axis=0)
            velocity[first:end] = make_interp_spline(even, slopes, k=1)(times)
    return velocity
