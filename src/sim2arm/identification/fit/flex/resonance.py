"""A rotor that rings on its spring shows as a peak in the spectrum of its motion."""

from typing import NamedTuple

import numpy as np
from scipy.signal import find_peaks, welch

from sim2arm.identification.logs.log import Log

_SEGMENT = 0.32  # s, for a resolution of 3 Hz
_MIN_SEGMENTS = 20  # fewer leave chance peaks
_MAX_ROWS = 200_000
_LOWEST = 9.0  # Hz: above the recorded motion, and above a loop's own oscillation
# Times the power in the valleys on both sides. The angles' noise hides more of a fast ringing.
_SPEED_PROMINENCE = 5.0
_ANGLE_PROMINENCE = 2.0


class Resonance(NamedTuple):
    """`frequency` is in Hz, and is an alias if the rotor rings faster than half the log's rate."""

    joint: int
    frequency: float


def find_resonances(logs: list[Log]) -> list[Resonance]:
    """Each ringing joint's most prominent peak, in the longest stretch without a gap.

    The angles must show it too, since a driver's filter gives the speeds peaks of its own.
    """
    log = max(logs, key=lambda each: np.diff(each.breaks).max())
    stretch = int(np.diff(log.breaks).argmax())
    rows = np.arange(log.breaks[stretch], log.breaks[stretch + 1])[:_MAX_ROWS]
    time = log.time[rows]
    if not log.measured_velocity or time[-1] - time[0] < _MIN_SEGMENTS * _SEGMENT:
        return []
    even, step = np.linspace(time[0], time[-1], len(time), retstep=True)
    found = []
    for joint in (0, 1):
        speed = np.interp(even, time, log.velocity[rows, joint])
        turned = np.diff(np.interp(even, time, log.position[rows, joint]))
        in_angle = _peaks(turned, step, _ANGLE_PROMINENCE)
        in_both = [
            frequency
            for frequency in _peaks(speed, step, _SPEED_PROMINENCE)
            if (abs(in_angle - frequency) < 1.5 / _SEGMENT).any()
        ]
        if in_both:
            found.append(Resonance(joint, float(in_both[0])))
    return found


def _peaks(signal: np.ndarray, step: float, prominence: float) -> np.ndarray:
    """The frequencies of the spectrum's peaks above _LOWEST, the most prominent first."""
    frequency, power = welch(signal, 1 / step, nperseg=round(_SEGMENT / step), detrend="linear")
    peaks, shape = find_peaks(np.log(power[:-1] + 1e-30), prominence=np.log(prominence))
    ranked = frequency[peaks[np.argsort(-shape["prominences"])]]
    return ranked[ranked >= _LOWEST]
