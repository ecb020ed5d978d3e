"""The settings in which one experiment asks less of a policy, or allows it more, than another."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sim2arm.arm.model import Arm
from sim2arm.arm.parameters import PARAMETER_COUNT, PARAMETERS
from sim2arm.experiment import Experiment
from sim2arm.hardware.safety.limits import SafetyLimits
from sim2arm.randomization.domain import Domain
from sim2arm.tasks.registry import DEFAULT_TASK, SHIPPED
from sim2arm.tasks.settings import GateSettings
from sim2arm.tasks.setup import Setup

FULL_SEARCH_EPISODES = 200  # with fewer `evaluate.episodes`, the verdict's searches shrink too
_WIDEST_TOLERANCE = 0.1  # of the reach
_SHORTEST_HOLD = 0.2  # s: an arm that only swings through its goal stays for less
_ROUNDING = 1e-9
_LEVELS = np.linspace(0.0, 1.0, 41)  # the quantiles at which distributions are compared
_MEDIAN = len(_LEVELS) // 2
_GEOMETRY = ("origin", "axes", "elbow_sign", "elbow_zero", "sideways_center")
# Imperfections, of which less is never harder: a test may only have more of them.
_IMPERFECTIONS = (
    "backlash",
    "camera_delay",
    "compliance",
    "delay",
    "encoder_resolution",
    "motor_lag",
    "position_noise",
    "process_noise",
    "sensor_delay",
    "velocity_noise",
)
# These take energy out of the arm, so more of them can hide that a policy shakes it.
_CALMING = ("compliance_damping", "damping", "friction", "load_friction")


class Difference(NamedTuple):
    """A setting's dotted key, its value, and the value that it is compared with."""

    key: str
    value: Any
    reference: Any

    def __str__(self) -> str:
        if self.reference is None and self.value is None:
            return self.key
        return f"{self.key} ({_text(self.value)}, against {_text(self.reference)})"


def below_minimum(judged: Experiment) -> Iterator[Difference]:
    """Where a gate is too easy to say anything about a real arm, whatever it was in training."""
    task = judged.setup
    yield from _easier_gate(judged.gate, GateSettings())
    yield from _above("task.tolerance", task.tolerance, _WIDEST_TOLERANCE * task.arm.reach)
    yield from _below("task.hold_time", judged.task.hold_time, _SHORTEST_HOLD)
    yield from _below("evaluate.episodes", judged.evaluate.episodes, FULL_SEARCH_EPISODES)
    if judged.task.stop_distance is not None:  # the episode ends on arrival, at any speed
        yield Difference("task.stop_distance", judged.task.stop_distance, None)


def eased(judged: Experiment, trained: Experiment) -> Iterator[Difference]:
    """Where an evaluation asks less than the experiment that the policy was trained for."""
    yield from _easier_gate(judged.gate, trained.gate)
    yield from _other_arm(judged.nominal_arm, trained.nominal_arm)
    yield from _other_own_task(judged, trained)
    yield from _looser_hold(judged.setup, trained.setup)
    yield from _above("task.steps", judged.task.steps, trained.task.steps)
    yield from _below("task.substeps", judged.substeps, trained.substeps)
    for key, wide, narrow in _uncovered_places(judged.setup, trained.setup):
        yield Difference(key, wide, narrow)
    training = _quantiles(judged.training_domain)
    test = _quantiles(judged.test_domain)
    own_training = _quantiles(trained.training_domain)
    own_test = _quantiles(trained.test_domain)
    for name in PARAMETERS:
        is_wide = _spans(name, training[name], own_training[name]).all()
        is_shifted = _is_as_shifted(name, test[name], own_test[name], own_training[name]).all()
        if not is_wide or _is_calmer(name, training[name], own_training[name]):
            yield _range(f"randomization.{name}", training[name], own_training[name])
        elif not is_shifted or _is_calmer(name, test[name], own_test[name]):
            yield _range(f"test.{name}", test[name], own_test[name])


def widened(deployed: Experiment, cleared: Experiment) -> Iterator[Difference]:
    """Where a deployment allows more than the evaluation that cleared it has seen."""
    yield from _other_arm(deployed.nominal_arm, cleared.nominal_arm)
    yield from _other_own_task(deployed, cleared)
    if deployed.task.kind != DEFAULT_TASK:  # these decide when its sequencer moves on
        yield from _looser_hold(deployed.setup, cleared.setup)
    for key, wide, narrow in _uncovered_places(cleared.setup, deployed.setup):
        if key != "task.start":  # only `record` and the simulators use it
            yield Difference(key, narrow, wide)
    seen = np.concatenate([_quantiles(cleared.training_domain), _quantiles(cleared.test_domain)])
    training = _quantiles(deployed.training_domain)
    test = _quantiles(deployed.test_domain)
    for name in PARAMETERS:
        for section, values in (("randomization", training[name]), ("test", test[name])):
            too_high = values.max(axis=0) > seen[name].max(axis=0) + _ROUNDING
            too_low = values.min(axis=0) < seen[name].min(axis=0) - _ROUNDING
            if too_high.any() or (too_low.any() and name not in _IMPERFECTIONS):
                yield _range(f"{section}.{name}", values, seen[name])
                break


def other_hardware(deployed: Experiment, cleared: Experiment) -> Iterator[Difference]:
    """The `hardware` settings under which the policy or the guard would act otherwise than seen."""
    used = deployed.hardware
    seen = cleared.hardware
    if used.shadow:  # no torque is sent
        return
    for key in ("workspace", "torque_fraction"):
        if getattr(used, key) != getattr(seen, key):
            yield Difference(f"hardware.{key}", getattr(used, key), getattr(seen, key))
    ratings = (SafetyLimits(each).continuous_torque for each in (deployed, cleared))
    yield from _below("hardware.continuous_torque", *ratings)
    yield from _below("hardware.thermal_time", used.thermal_time, seen.thermal_time)


def _easier_gate(gate: GateSettings, reference: GateSettings) -> Iterator[Difference]:
    yield from _below("gate.success_rate", gate.success_rate, reference.success_rate)
    yield from _below("gate.confidence", gate.confidence, reference.confidence)
    yield from _above("gate.chatter", gate.chatter, reference.chatter)


def _other_own_task(experiment: Experiment, reference: Experiment) -> Iterator[Difference]:
    """Nothing says whether one task of a user's, or one value of its options, is the easier."""
    if experiment.task.kind in SHIPPED:
        return
    for key in ("kind", "options", "gripper"):
        value = getattr(experiment.task, key)
        expected = getattr(reference.task, key)
        if value != expected:
            yield Difference(f"task.{key}", json.dumps(value), json.dumps(expected))


def _looser_hold(task: Setup, reference: Setup) -> Iterator[Difference]:
    yield from _above("task.tolerance", task.tolerance, reference.tolerance)
    if task.hold_steps < reference.hold_steps:
        yield Difference("task.hold_time", task.settings.hold_time, reference.settings.hold_time)


def _other_arm(arm: Arm, reference: Arm) -> Iterator[Difference]:
    """The same body under the same gravity, with limits that are no wider."""
    yield from _above("arm.torque_limit", arm.torque_limit, reference.torque_limit)
    yield from _above("arm.speed_limit", arm.speed_limit, reference.speed_limit)
    yield from _above("arm.urdf's upper limits", arm.upper, reference.upper)
    yield from _below("arm.urdf's lower limits", arm.lower, reference.lower)
    if not _is_same(arm.gravity, reference.gravity):
        yield Difference("arm.gravity", arm.gravity, reference.gravity)
    if not _is_same(arm.tip_offset, reference.tip_offset):
        yield Difference("arm.tip_offset", arm.tip_offset, reference.tip_offset)
        return
    for name in PARAMETERS:
        if not _is_same(arm.nominal[name], reference.nominal[name]):
            yield Difference(f"arm.urdf's {name}", arm.nominal[name], reference.nominal[name])
    if not all(_is_same(getattr(arm, name), getattr(reference, name)) for name in _GEOMETRY):
        yield Difference("arm.urdf's geometry", None, None)


def _uncovered_places(wide: Setup, narrow: Setup) -> Iterator[tuple[str, Any, Any]]:
    """The key and both values, wherever `narrow` starts or goes where `wide` does not."""
    outer = wide.settings
    inner = narrow.settings
    if not _contains(outer.start, inner.start):
        yield "task.start", outer.start, inner.start
    points = {key: point for key, point in narrow.fixed_points.items() if key in wide.fixed_points}
    for key, point in points.items():
        if not _may_draw(wide, wide.fixed_points[key], point):
            yield f"task.{key}", wide.fixed_points[key], point
    if None in points.values():
        if not _contains(wide.goal_radius, narrow.goal_radius):
            yield "task.goal_radius", wide.goal_radius, narrow.goal_radius
        if not _contains(outer.goal_bearing, inner.goal_bearing):
            yield "task.goal_bearing", outer.goal_bearing, inner.goal_bearing
        if outer.holding_share < inner.holding_share:
            yield "task.holding_share", outer.holding_share, inner.holding_share


def _may_draw(task: Setup, fixed: Any, point: Any) -> bool:
    """Whether a task whose point is `fixed` can draw `point`. None stands for a whole region."""
    if fixed is not None or point is None:
        return fixed == point
    x, y, _ = task.arm.to_plane(np.array(point))
    first, last = task.settings.goal_bearing
    is_ahead = (np.arctan2(y, x) - first + _ROUNDING) % (2 * np.pi) <= last - first + 2 * _ROUNDING
    is_in_ring = _contains(task.goal_radius, [np.hypot(x, y)] * 2)
    return bool(is_ahead and is_in_ring and task.ik.can_hold(np.array(point)))


def _quantiles(domain: Domain) -> np.ndarray:
    """Parameter records (levels,), with each value in ascending order."""
    records = domain.quantile(np.repeat(_LEVELS[:, None], PARAMETER_COUNT, axis=1))
    for name in PARAMETERS:  # a factor of a negative value reverses it
        records[name] = np.sort(records[name], axis=0)
    return records


def _spans(name: str, values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """For each joint, whether quantiles reach as far out as the reference's.

    A uniform range need only hold the other. Any other shape could keep the ends, and hardly ever
    draw near them.
    """
    higher = values >= reference - _ROUNDING
    lower = values <= reference + _ROUNDING
    if name in _IMPERFECTIONS:  # a range that reaches lower dilutes the test with easy arms
        return higher.all(axis=0)
    is_uniform = (abs(np.diff(values, 2, axis=0)) < _ROUNDING).all(axis=0)
    is_fixed = np.ptp(reference, axis=0) == 0
    holds_ends = lower[0] & higher[-1]
    holds_tails = lower[:_MEDIAN].all(axis=0) & higher[_MEDIAN + 1 :].all(axis=0)
    return holds_tails | (holds_ends & (is_uniform | is_fixed))


def _is_calmer(name: str, values: np.ndarray, reference: np.ndarray) -> bool:
    """Whether the arms' less damped half has more damping or friction than the reference's."""
    return name in _CALMING and bool((values > reference + _ROUNDING)[: _MEDIAN + 1].any())


def _is_as_shifted(
    name: str, test: np.ndarray, own_test: np.ndarray, own_training: np.ndarray
) -> np.ndarray:
    """For each joint, whether a test lies at least as far from training as the policy's own."""
    shift = own_test[_MEDIAN] - own_training[_MEDIAN]
    higher = (test >= own_test - _ROUNDING).all(axis=0)
    lower = (test <= own_test + _ROUNDING).all(axis=0)
    # Where the policy's own test shifts nothing, a new shift is one more demand.
    is_beyond = test[0] >= own_test[-1] - _ROUNDING
    if name in _IMPERFECTIONS:
        lower = higher
    else:
        is_beyond |= test[-1] < own_test[0]
    unshifted = is_beyond | _spans(name, test, own_test)
    return np.select([shift > _ROUNDING, shift < -_ROUNDING], [higher, lower], unshifted)


def _range(key: str, values: np.ndarray, reference: np.ndarray) -> Difference:
    def span(quantiles: np.ndarray) -> str:
        return f"{_text(quantiles.min(axis=0))} to {_text(quantiles.max(axis=0))}"

    if span(values) == span(reference):
        return Difference(key, "another distribution", "the same range")
    return Difference(key, span(values), span(reference))


def _above(key: str, value: Any, reference: Any) -> Iterator[Difference]:
    if np.any(value > reference + _ROUNDING):
        yield Difference(key, value, reference)


def _below(key: str, value: Any, reference: Any) -> Iterator[Difference]:
    if np.any(value < reference - _ROUNDING):
        yield Difference(key, value, reference)


def _contains(outer: Any, inner: Any) -> bool:
    """For ranges (..., 2)."""
    outer_low, outer_high = np.transpose(outer)
    inner_low, inner_high = np.transpose(inner)
    return bool(
        np.all((outer_low <= inner_low + _ROUNDING) & (inner_high <= outer_high + _ROUNDING))
    )


def _is_same(value: Any, reference: Any) -> bool:
    return bool(np.allclose(value, reference, rtol=1e-6, atol=_ROUNDING))


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or "null"
    if np.ndim(value):
        return f"[{', '.join(map(_text, value))}]"
    return f"{value:.4g}"
