"""How far each parameter can go before the policy stops holding the gate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2arm.arm.dynamics import least_inertia
from sim2arm.arm.parameters import COMPLIANCE_PARAMETERS, PARAMETERS
from sim2arm.control.policy import Policy
from sim2arm.evaluation.analyses.axes import Axis, trained_domain
from sim2arm.evaluation.analyses.sweep_points import Point, confirm, confirmation_sizes, screen
from sim2arm.evaluation.rollouts.episodes import CONFIRMATION, EVALUATION
from sim2arm.evaluation.rollouts.trials import sample
from sim2arm.evaluation.verdict.arms import ArmSpace
from sim2arm.experiment import Experiment

OTHERS = {"worst": "at their worst", "training": "drawn as in training", "nominal": "nominal"}
"""Where the other parameters are while one moves, in words."""

_EPISODES = 12  # on each of the hard arms, at a point of the bisection
_BISECTIONS = 6
_STEPS_BACK = (2, 12)  # the shortest and the longest, in units of the bisection's resolution
_STATED = 0.98  # of the way to a confirmed edge: failures rise steeply there, and luck passes some
# Toward a limit they rise slowly, so rare breaches begin well before any sample shows one.
_STATED_NEAR_A_LIMIT = 0.5  # of the way from the end of the training and test ranges
_NEXT_FAILURES = 3  # points beyond an edge, which tell whether a limit is the cause
_BEYOND = 1.25  # of the greatest value that training or the test draws
_EITHER_WAY = ("encoder_offset", "camera_offset_x", "camera_offset_y", "camera_rotation")


def sweep_parameters(
    policy: Policy, experiment: Experiment, worst_arm: np.ndarray | None = None
) -> dict[str, Any]:
    """Move one parameter at a time, on the `worst_arm` (1,) and on two extreme ones.

    If the policy fails on these as they are, the other parameters are drawn as in training, and
    if it fails there too, they stay nominal. Few episodes bisect to each edge. Fresh ones must
    then confirm it, or it moves back until they do.
    """
    most = confirmation_sizes(experiment)[-1]
    for others in OTHERS:
        episodes = _background(experiment, others, worst_arm, _EPISODES, EVALUATION)
        fresh = _background(experiment, others, worst_arm, most, CONFIRMATION)
        trials = (screen, episodes), (confirm, fresh)
        if all(trial(policy, experiment, [each])[0].holds for trial, each in trials):
            break
    domain = experiment.nominal_domain if others == "nominal" else experiment.training_domain
    # A rigid arm's rotors are unknown, and a spring means nothing without them.
    skipped = () if domain.low["compliance"].all() else COMPLIANCE_PARAMETERS
    axes = [Axis(experiment.nominal_arm, name) for name in PARAMETERS if name not in skipped]
    sweeps = [_Sweep(axis, extent(experiment, axis), sum(axis.span(domain)) / 2) for axis in axes]
    while due := [(sweep, position) for sweep in sweeps for position in sweep.next_positions()]:
        points = screen(policy, experiment, _placed(due, episodes))
        for (sweep, position), point in zip(due, points, strict=True):
            sweep.points[position] = point
    while due := [(sweep, position) for sweep in sweeps for position in sweep.unconfirmed_edges()]:
        points = confirm(policy, experiment, _placed(due, fresh))
        for (sweep, position), point in zip(due, points, strict=True):
            sweep.judge_edge(position, point)
    return {
        "others": others,
        "episodes": episodes.size,
        "parameters": {sweep.axis.name: sweep.report(policy, experiment) for sweep in sweeps},
    }


def _placed(due: list[tuple["_Sweep", float]], episodes: np.ndarray) -> list[np.ndarray]:
    return [sweep.axis.place(episodes, np.array([position]))[0] for sweep, position in due]


def _background(
    experiment: Experiment, others: str, worst_arm: np.ndarray | None, count: int, stream: int
) -> np.ndarray:
    """Episode records (groups, count) for one of OTHERS. Each group must hold the gate alone.

    Which arm is worst depends on the parameter, so a light and a heavy one join the search's.
    """
    if others != "worst":
        domain = experiment.training_domain if others == "training" else experiment.nominal_domain
        return sample(experiment, domain, max(count, 4 * _EPISODES), stream)[None]
    space = ArmSpace(experiment)
    light = space.extreme((False, False), dissipating=False, late=True)
    heavy = space.extreme((True, True), dissipating=True, late=True)
    arms = np.unique(np.concatenate([light, heavy, light if worst_arm is None else worst_arm]))
    episodes = np.tile(sample(experiment, experiment.nominal_domain, count, stream), (len(arms), 1))
    episodes["parameters"] = arms[:, None]
    return episodes


def extent(experiment: Experiment, axis: Axis) -> tuple[float, float]:
    """The positions to sweep between: well past where arms of this size and power break."""
    arm = axis.arm
    task = experiment.loaded_task
    torque = float(arm.torque_limit.min())
    angle = task.tolerance / arm.reach
    stiffest = 10 * float(np.min(least_inertia(task.body))) * experiment.task.rate
    factors = {
        "mass": (0.2, 4.0),
        "inertia": (0.1, 20.0),
        "center_of_mass": (0.25, 2.0),
        "length": (max(1 - 2 * angle, 0.5), 1 + 2 * angle),
        "motor_gain": (0.2, 3.0),
        "compliance_damping": (0.1, 4.0),
    }
    tops = {
        "inertia": float((arm.nominal["mass"] * arm.nominal["length"] ** 2).min()),
        "center_of_mass": float(arm.nominal["length"].min()),
        "payload": 2 * float(arm.nominal["mass"].sum()),
        "damping": min(torque / 2, stiffest),
        "friction": torque / 2,
        "load_friction": 0.8,
        "rotor_inertia": float(arm.nominal["mass"].sum()) * arm.reach**2,
        "stiffness": min(torque / 2, stiffest * experiment.task.rate),
        "backlash": 4 * angle,
        "motor_lag": 8 * task.period,
        "delay": 8 * task.period,
        "sensor_delay": 8 * task.period,
        "position_noise": angle,
        "velocity_noise": angle / task.period / 2,
        "encoder_resolution": 4 * angle,
        "encoder_offset": 2 * angle,
        "process_noise": torque / 4,
        "compliance": 8 * angle / torque,
        "camera_offset_x": 2 * task.tolerance,
        "camera_offset_y": 2 * task.tolerance,
        "camera_rotation": 2 * angle,
        "camera_delay": task.steps * task.period,
    }
    parameter = PARAMETERS[axis.name]
    largest = float(abs(axis.scale).max())
    if axis.is_factor and axis.name in factors:
        low, high = factors[axis.name]
    else:
        high = tops[axis.name] / largest
        low = -high if axis.name in _EITHER_WAY else 0.0
    least, greatest = axis.span(experiment.training_domain, experiment.test_domain)
    is_compliant = experiment.training_domain.high["compliance"].any()
    if axis.name == "compliance" or (axis.name == "rotor_inertia" and is_compliant):
        low = least / 2  # toward 0, the joint rings ever faster and needs ever more physics steps
    if axis.name != "length":
        greatest *= _BEYOND
    return min(low, least), min(max(high, greatest), parameter.maximum / largest)


@dataclass
class _Sweep:
    """One parameter's points by position: its usual value, both ends, and bisections between."""

    axis: Axis
    ends: tuple[float, float]
    usual: float

    def __post_init__(self) -> None:
        self.points: dict[float, Point] = {}
        self._unconfirmed: dict[float, float] | None = None  # each one's way back so far

    def next_positions(self) -> list[float]:
        """Those to try now; none once both edges are found."""
        if not self.points:
            return sorted({*self.ends, self.usual})
        if not self.points[self.usual].holds:
            return []
        middles = []
        for end in self.ends:
            good, bad = self._edge(end)
            if bad is not None and abs(bad - good) > 1.5 * self._resolution(end):
                middles.append((good + bad) / 2)
        return middles

    def unconfirmed_edges(self) -> list[float]:
        """After the bisection, the positions that `judge_edge` still waits for."""
        if not self.points[self.usual].holds:
            return []
        if self._unconfirmed is None:
            self._unconfirmed = {self._edge(end)[0]: 0.0 for end in self.ends if end != self.usual}
        return list(self._unconfirmed)

    def judge_edge(self, position: float, point: Point) -> None:
        """Take in a confirmation. After a failure, step toward the usual value, ever faster."""
        assert self._unconfirmed is not None
        way_back = self._unconfirmed.pop(position)
        self.points[position] = point
        if point.holds or position == self.usual:
            return
        resolution = self._resolution(self.ends[int(position > self.usual)])
        shortest, longest = _STEPS_BACK
        step = min(max(way_back, shortest * resolution), longest * resolution)
        if position > self.usual:
            nearer = max(position - step, self.usual)
        else:
            nearer = min(position + step, self.usual)
        self._unconfirmed[nearer] = way_back + step
        # A point of the bisection that is passed over must not be taken for the edge.
        self.points = {x: p for x, p in self.points.items() if (x - nearer) * (x - position) >= 0}

    def _resolution(self, end: float) -> float:
        return float(abs(end - self.usual) / 2**_BISECTIONS)

    def _edge(self, end: float) -> tuple[float, float | None]:
        """Toward `end`, the last position that holds, and the first that does not."""
        side = [x for x in self.points if (x - self.usual) * (end - self.usual) > 0]
        good = self.usual
        for position in sorted(side, key=lambda x: abs(x - self.usual)):
            if not self.points[position].holds:
                return good, position
            good = position
        return good, None

    def _stated(self, good: float, bad: float, tested: float) -> float:
        """A margin short of the confirmed edge `good`. The ranges end at `tested` on its side."""
        outward = bad - good
        beyond = sorted((x for x in self.points if (x - good) * outward > 0), reverse=outward < 0)
        is_limited = any(self.points[x].is_near_a_limit for x in beyond[:_NEXT_FAILURES])
        if is_limited and (good - tested) * outward > 0:
            return tested + _STATED_NEAR_A_LIMIT * (good - tested)
        return self.usual + _STATED * (good - self.usual)

    def report(self, policy: Policy, experiment: Experiment) -> dict[str, Any]:
        axis = self.axis
        positions = sorted(self.points)
        band = None
        confirmed = None
        margin = "fails even at its usual value"
        if self.points[self.usual].holds:
            (low, below), (high, above) = map(self._edge, self.ends)
            confirmed = (low, high)
            least, greatest = axis.span(experiment.training_domain, experiment.test_domain)
            if below is not None:
                low = self._stated(low, below, least)
            if above is not None:
                high = self._stated(high, above, greatest)
            band = (low, high)
            margin = "holds " + ("" if below is None else f"from {axis.physical(low)} ")
            margin += f"up to {'at least ' if above is None else ''}{axis.physical(high)}"
        return {
            "unit": "factor" if axis.is_factor else PARAMETERS[axis.name].unit,
            "margin": margin,
            "holds": band,
            "confirmed": confirmed,
            "trained": axis.span(trained_domain(policy)),
            "test": axis.span(experiment.test_domain),
            "values": positions,
            "success_rate": [self.points[x].success_rate for x in positions],
            "mean_return": [self.points[x].mean_return for x in positions],
        }
