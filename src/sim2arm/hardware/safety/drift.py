"""The running arm's estimate, and the fault for an arm that leaves what its report cleared."""

import math
from typing import NamedTuple

import numpy as np

from sim2arm.arm.dynamics import mass_matrix
from sim2arm.arm.parameters import flatten, unflatten
from sim2arm.control.adaptation.adapter import Adapter
from sim2arm.control.adaptation.estimation import kalman
from sim2arm.control.adaptation.estimation.equations import (
    Motion,
    estimated_body,
    holding_command,
    motion_of,
)
from sim2arm.control.adaptation.estimation.prior import model_for, variables_of
from sim2arm.control.adaptation.limits import limits_for
from sim2arm.control.adaptation.records import (
    DELAY,
    GAIN_RATIO,
    INERTIA1,
    LOAD,
    MAX_COMMANDS,
    MOMENT2,
    SIZE,
    AdaptiveGains,
    plain,
)
from sim2arm.experiment import Experiment
from sim2arm.hardware.clearance.admission import AdmittedArms
from sim2arm.hardware.safety.limits import Fault
from sim2arm.hardware.state_filter import State

_DEVIATIONS = 3.0  # standard deviations by which an estimate must be outside its range
# The filter's variance leaves out what its model lacks: flex, a filtered velocity, late commands.
_INERTIA_ERROR = 0.05  # of the range's end
_DELAY_ERROR = 0.005  # s
_PERSISTENCE = 1.2  # s of motion outside the range that make a fault
_RELEARN_INTERVAL = 0.4  # s of motion outside it, after which the filter's covariance is reset
_AGE_TIME = 1.0  # s over which the readings' age is averaged
_MOVING_SPEED = 0.2  # rad/s: a slower arm excites nothing, so that time is no evidence
_CHECK_INTERVAL = 0.05  # s of motion

_ESTIMATE_BOUND = 4.0  # times the end of its admitted range, at which an estimate is clamped
_EXTRA_DELAY = 0.05  # s beyond the admitted delay, at which its estimate is clamped
_SCALE_STD = 0.3  # the prior's relative deviation of the torque scale, beside the ranges'
_GAIN_RATIO_STD = 0.15  # the prior's deviation of motor 2's gain over motor 1's
_DELAY_STD = 0.01  # s: the prior's deviation of the delay, beside the ranges'
# rad/s, beside the ranges' noise. Trusting a velocity that lags or rings shrinks the inertia.
_VELOCITY_ERROR = 0.1
_RINGING_VELOCITY_ERROR = 1.0  # rad/s, in its place, for a rotor on a compliant joint
_DRAWS = 2000  # arms from the admitted ranges, which give the prior's covariance
_STEP = 1e-6  # of a finite difference
# The estimator's states on which the quantities depend.
_OBSERVED = (*range(INERTIA1, GAIN_RATIO + 1), LOAD, LOAD + 1, DELAY)


class Drifted(Fault):
    """The arm is no longer one of those that its report cleared."""


class Quantity(NamedTuple):
    """An estimate with its standard deviation, and its admitted range if it has one."""

    key: str
    label: str
    unit: str
    value: float
    deviation: float
    admitted: tuple[float, float] | None = None
    model_error: float = 0.0  # by which it may be off beside its deviation

    @property
    def excess(self) -> float:
        """How far it is outside the admitted range and the model's error; negative inside."""
        least, greatest = self.admitted or (-math.inf, math.inf)
        return max(least - self.value, self.value - greatest) - self.model_error

    @property
    def is_outside(self) -> bool:
        """Whether its deviation cannot explain that excess."""
        return self.excess > _DEVIATIONS * self.deviation

    def __str__(self) -> str:
        scale, unit = (1000, "ms") if self.unit == "s" else (1, self.unit)
        text = f"{self.label} is {scale * self.value:.3g} {unit}"
        if self.admitted is None:
            return text
        least, greatest = self.admitted
        return f"{text}, and the range is {scale * least:.3g} to {scale * greatest:.3g}"


class _Derived(NamedTuple):
    """What is derived from the estimator's state, each joint's by its own motor's command."""

    inertia: tuple[float, float]  # kg m^2
    holding_torque: tuple[float, float]  # N m
    delay: float  # s

    @classmethod
    def of(cls, values: np.ndarray) -> "_Derived":
        inertia1, inertia2, holding1, holding2, delay = values.tolist()
        return cls((inertia1, inertia2), (holding1, holding2), delay)


class DriftWatch:
    """The policies' estimator on what the motors really got, held against the `cleared` ranges.

    Call `restart` before each run, and `note` once a control period. The work is left to `check`,
    so that it can be done when no command is waiting.
    """

    def __init__(self, cleared: Experiment) -> None:
        self._names = cleared.nominal_arm.joint_names
        self._period = cleared.setup.period
        self._admitted = AdmittedArms(cleared)
        self._constants = _wide_model(cleared, self._admitted), limits_for(cleared), AdaptiveGains()
        self._model = plain(self._constants[0])
        self.restart()

    def restart(self) -> None:
        """Forget the estimate."""
        self._adapter = Adapter(*self._constants)
        self._noted: list[tuple[State, np.ndarray, float]] = []
        self._unchecked = 0.0  # s of motion
        self._outside: dict[str, float] = {}  # s of motion, by each quantity's key
        self._unconfirmed = 0.0  # s of motion outside a range since the last relearning
        self._reading_age = 0.0  # s

    def note(self, state: State, torque: np.ndarray, now: float) -> None:
        """Keep the `state` of a period that ends `now`, and the `torque` (2,) applied in it."""
        self._noted.append((state, torque, now - state.time))

    def check(self) -> None:
        """Take in what was noted. Raise Drifted if the arm has clearly left the admitted set."""
        adapter = self._adapter
        for state, torque, reading_age in self._noted:
            if adapter.state.age:  # a new estimator has its own guess of the earlier commands
                adapter.remember(tuple(torque.tolist()))
            adapter.read((*state.position.tolist(), *state.velocity.tolist()), (0.0, 0.0))
            weight = max(self._period / _AGE_TIME, 1 / adapter.state.age)
            self._reading_age += weight * (reading_age - self._reading_age)
            if math.hypot(*adapter.state.velocity) > _MOVING_SPEED:
                self._unchecked += self._period
        self._noted.clear()
        if self._unchecked >= _CHECK_INTERVAL:
            motion_time = self._unchecked
            self._unchecked = 0.0
            self._judge(motion_time)

    def estimate(self) -> list[Quantity]:
        """The quantities in the arm's present pose; none before the first reading."""
        state = self._adapter.state
        if not state.age:
            return []
        pose = motion_of(state.mean[0], state.mean[1], 0.0, 0.0)
        values, deviations = self._with_deviations(pose)
        least, greatest = self._admitted.inertia(np.array(state.mean[:2]))
        inertias = []
        holding = []
        for joint, name in enumerate(self._names):
            admitted = float(least[joint]), float(greatest[joint])
            nearest = min(max(values.inertia[joint], admitted[0]), admitted[1])
            inertias.append(
                Quantity(
                    f"inertia{joint + 1}",
                    f"the effective inertia of {name}",
                    "kg m^2",
                    values.inertia[joint],
                    deviations.inertia[joint],
                    admitted,
                    _INERTIA_ERROR * nearest,
                )
            )
            # No range: it includes whatever leans on the arm, and a mass shows in the inertia.
            holding.append(
                Quantity(
                    f"holding_torque{joint + 1}",
                    f"the holding torque of {name}",
                    "N m",
                    values.holding_torque[joint],
                    deviations.holding_torque[joint],
                )
            )
        # As in preflight, it ends when the reading arrives, not when the next period begins.
        delay = Quantity(
            "delay",
            "the delay",
            "s",
            max(values.delay - self._reading_age, 0.0),
            deviations.delay,
            self._admitted.delay,
            _DELAY_ERROR,
        )
        return [*inertias, *holding, delay]

    def _judge(self, motion_time: float) -> None:
        """Motion inside a range takes back as much as motion outside it adds."""
        drifted = []
        is_suspect = False
        for quantity in self.estimate():
            outside = self._outside.get(quantity.key, 0.0)
            if quantity.is_outside:
                outside += motion_time
                is_suspect = True
            elif quantity.excess < 0:
                outside = max(outside - motion_time, 0.0)
            self._outside[quantity.key] = outside
            if outside >= _PERSISTENCE:
                drifted.append(str(quantity))
        if drifted:
            raise Drifted(
                f"the arm has drifted out of what its report cleared: {'; '.join(drifted)}. Check "
                f"its payload, torque scale and latency",
                kind="drift",
            )
        self._unconfirmed += motion_time * is_suspect
        if self._unconfirmed >= _RELEARN_INTERVAL:
            self._unconfirmed = 0.0
            self._relearn()

    def _relearn(self) -> None:
        """A push leaves the filter biased and overconfident. Only a true change is found again."""
        state = self._adapter.state
        mean = list(state.mean)
        kalman.forget(self._model, state, 1.0)
        state.mean = mean

    def _with_deviations(self, pose: Motion) -> tuple[_Derived, _Derived]:
        """`_values` at the estimate, and their standard deviations to first order."""
        state = self._adapter.state
        values = np.array(self._values(state.mean, pose))
        stepped = []
        for index in _OBSERVED:
            mean = list(state.mean)
            mean[index] += _STEP
            stepped.append(self._values(mean, pose))
        slopes = (np.array(stepped) - values) / _STEP
        covariance = [[state.covariance[row][column] for column in _OBSERVED] for row in _OBSERVED]
        variances = (slopes * (covariance @ slopes)).sum(axis=0)
        return _Derived.of(values), _Derived.of(np.sqrt(abs(variances)))

    def _values(self, mean: list[float], pose: Motion) -> tuple[float, ...]:
        """The fields of a _Derived, flat."""
        body = estimated_body(self._model, mean)
        m11, _, m22 = mass_matrix(body, pose.sin2, pose.cos2)
        holding1, holding2 = holding_command(self._model, mean, body, pose)
        ratio = mean[GAIN_RATIO]
        return m11, m22 / ratio, holding1, holding2 / ratio, mean[DELAY]


def _wide_model(cleared: Experiment, admitted: AdmittedArms) -> np.ndarray:
    """The estimator's constants. A policy's would hold the estimate near the training ranges."""
    arm = cleared.nominal_arm
    period = cleared.setup.period
    model = model_for(cleared)
    low = flatten(admitted.low)
    high = flatten(admitted.high)
    draws = unflatten(np.random.default_rng(0).uniform(low, high, (_DRAWS, low.size)))
    if cleared.setup.has_gripper:
        draws["payload"][::2] = 0.0  # the gripper may be empty
    values = variables_of(arm, draws)
    mean = values.mean(axis=0)

    # Even if the ranges have none, an arm can gain a payload: one as heavy as its forearm.
    loaded = arm.nominal_batch(2)
    loaded["payload"] = 0.0, max(float(admitted.high["payload"]), arm.nominal["mass"][1])
    payload = np.diff(variables_of(arm, loaded), axis=0)[0]
    scale = np.zeros(SIZE)
    scale[INERTIA1 : MOMENT2 + 1] = _SCALE_STD * mean[INERTIA1 : MOMENT2 + 1]
    covariance = model["prior_covariance"] + np.cov(values.T)
    covariance += np.outer(scale, scale) + np.outer(payload, payload) / 4
    covariance[GAIN_RATIO, GAIN_RATIO] += _GAIN_RATIO_STD**2
    covariance[DELAY, DELAY] += _DELAY_STD**2
    model["prior"] = mean
    model["prior_covariance"] = covariance
    model["payload"] = payload

    compliance = admitted.high["compliance"]
    model["velocity_variance"] += (
        np.where(compliance > 0, _RINGING_VELOCITY_ERROR, _VELOCITY_ERROR) ** 2
    )
    model["position_variance"] += (compliance * cleared.setup.torque_scale) ** 2

    lowest = model["lowest"]
    highest = model["highest"]
    sizes = slice(INERTIA1, LOAD)
    highest[sizes] = np.maximum(
        highest, _ESTIMATE_BOUND * (abs(values).max(axis=0) + abs(payload))
    )[sizes]
    lowest[sizes] = np.minimum(lowest / _ESTIMATE_BOUND, lowest * _ESTIMATE_BOUND)[sizes]
    longest = admitted.delay[1] + _EXTRA_DELAY
    model["commands"] = min(math.ceil(longest / period) + 1, MAX_COMMANDS)
    highest[DELAY] = min(longest, (model["commands"] - 1) * period)
    model["greatest_coupling"] = (1 + model["greatest_coupling"]) / 2  # a payload raises it
    return model
