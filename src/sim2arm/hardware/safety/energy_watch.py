"""The brake's check on itself: the arm must lose energy, unless someone is moving it."""

import math
from collections import deque
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from sim2arm.hardware.safety.limits import SafetyLimits

_RUNAWAY_SPEED = 1.0  # rad/s whose kinetic energy the arm may gain, as a spring unwinds
_PUSHED_SPEED = 3.0  # rad/s: the same once the brake is known to work, so that a hand may push
_CALM_SPEED = 0.6  # rad/s: a window at a lower RMS speed shows that the brake works
_GRACE_TIME = 2.0  # s that any stop may take before it has to show progress
_WINDOW = 0.4  # s over which progress is measured
_LEAST_DISSIPATION = 0.1  # of the kinetic energy, that a window must lose to count as progress
_CREEP_SPEED = 0.15  # rad/s whose kinetic energy a window must lose besides
_PUSHED_TRAVEL = 0.04  # rad in each window, always one way: the joint is being moved


class Trend(Enum):
    """What the brake is achieving."""

    FALLING = auto()  # or it opposes a steady motion, which can only take energy out
    LINGERING = auto()  # the arm stays about where it is, and gets no calmer
    RISING = auto()


class _Means(NamedTuple):
    energy: float  # J
    kinetic: float  # J
    position: np.ndarray  # (2,), rad


class EnergyWatch:
    """For one motion, from `began` s until the arm rests. Energies are the URDF's."""

    def __init__(self, limits: SafetyLimits, began: float, from_rest: bool = False) -> None:
        self._limits = limits
        self._began = began
        self._runaway_speed = _PUSHED_SPEED if from_rest else _RUNAWAY_SPEED
        self._seen_at = -math.inf
        self._continuous_since = began
        self._energy_ceiling = math.inf  # J
        self._kinetic_ceiling = math.inf  # J
        self._window_end = began + _WINDOW
        self._rows: list[tuple[float, ...]] = []  # each has the fields of a _Means
        self._windows: deque[_Means] = deque(maxlen=4)

    def judge(
        self, now: float, position: np.ndarray, velocity: np.ndarray, reaction: float
    ) -> Trend:
        """Take in a smoothed state. The brake needs `reaction_time` s to show in it."""
        limits = self._limits
        inertia = limits.inertia(position)
        kinetic = float(velocity @ inertia @ velocity) / 2
        energy = kinetic + limits.potential_energy(position)
        unit_energy = float(inertia.trace()) / 2  # at 1 rad/s
        if now - self._seen_at > limits.timeout:  # what it did unseen was not the brake's doing
            self._continuous_since = now
            self._reset_ceilings()
        self._seen_at = now
        # A fall raises only the kinetic energy, and a lift only the total.
        if energy > self._energy_ceiling and kinetic > self._kinetic_ceiling:
            return Trend.RISING
        if now > self._continuous_since + 2 * reaction:
            allowance = kinetic / 2 + unit_energy * self._runaway_speed**2
            self._energy_ceiling = min(self._energy_ceiling, energy + allowance)
            self._kinetic_ceiling = min(self._kinetic_ceiling, kinetic + allowance)
        self._rows.append((energy, kinetic, *position))
        if now < self._window_end:
            return Trend.FALLING
        mean_energy, mean_kinetic, *mean_position = np.mean(self._rows, axis=0)
        self._windows.append(_Means(mean_energy, mean_kinetic, np.array(mean_position)))
        self._rows.clear()
        self._window_end = now + _WINDOW
        was_seen = now - self._continuous_since > _WINDOW / 2
        was_calm = was_seen and self._windows[-1].kinetic < unit_energy * _CALM_SPEED**2
        if was_calm and self._runaway_speed < _PUSHED_SPEED:
            self._runaway_speed = _PUSHED_SPEED
            self._reset_ceilings()
        is_due = now >= self._began + _GRACE_TIME and len(self._windows) > 1
        return Trend.LINGERING if is_due and self._is_stagnant(unit_energy) else Trend.FALLING

    def _reset_ceilings(self) -> None:
        self._energy_ceiling = math.inf
        self._kinetic_ceiling = math.inf

    def _is_stagnant(self, unit_energy: float) -> bool:
        *_, before, last = self._windows
        if (
            before.energy - last.energy
            > _LEAST_DISSIPATION * last.kinetic + unit_energy * _CREEP_SPEED**2
        ):
            return False
        steps = np.diff([window.position for window in self._windows], axis=0)
        return not (
            (steps > _PUSHED_TRAVEL).all(axis=0) | (steps < -_PUSHED_TRAVEL).all(axis=0)
        ).any()
