"""How far each parameter can go before the policy stops holding the gate."""

from typing import Any

import numpy as np

from sim2arm.arm.dynamics import least_inertia
from sim2arm.arm.parameters import PARAMETERS
from sim2arm.control.policy import Policy
from sim2arm.evaluation.axes import Axis, trained_domain
from sim2arm.evaluation.trials import holds, run_trials, sample
from sim2arm.experiment import Experiment

_EPISODES, _POINTS, _BISECTIONS = 100, 9, 4
_BEYOND = 1.25  # of the greatest value that training or the test draws
_EITHER_WAY = ("encoder_offset", "camera_offset_x", "camera_offset_y", "camera_rotation")


def sweep_parameters(policy: Policy, experiment: Experiment) -> dict[str, Any]:
    """Move one parameter at a time, while the others are drawn as in training.

    If the policy fails on the training distribution itself, the others stay nominal.
    """
    others, domain = "training", experiment.training_domain
    if not holds(experiment, run_trials(policy, experiment, sample(experiment, domain, _EPISODES))):
        others, domain = "nominal", experiment.nominal_domain
    episodes = sample(experiment, domain, _EPISODES)
    axes = [Axis(experiment.nominal_arm, name) for name in PARAMETERS]
    return {
        "others": others,
        "episodes": len(episodes),
        "parameters": {
            axis.name: _sweep(policy, experiment, axis, episodes, sum(axis.span(domain)) / 2)
            for axis in axes
        },
    }


def extent(experiment: Experiment, axis: Axis) -> tuple[float, float]:
    """The positions to sweep between: well past where arms of this size and power break."""
    arm, task = axis.arm, experiment.reach
    torque, angle = float(arm.torque_limit.min()), task.tolerance / arm.reach
    stiffest = 10 * float(np.min(least_inertia(task.body))) * experiment.task.rate
    factors = {
        "mass": (0.2, 4.0),
        "inertia": (0.1, 20.0),
        "center_of_mass": (0.25, 2.0),
        "length": (max(1 - 2 * angle, 0.5), 1 + 2 * angle),
        "motor_gain": (0.2, 3.0),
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
        "camera_offset_x": 2 * task.tolerance,
        "camera_offset_y": 2 * task.tolerance,
        "camera_rotation": 2 * angle,
        "camera_delay": task.steps * task.period,
    }
    parameter, largest = PARAMETERS[axis.name], float(abs(axis.scale).max())
    if axis.is_factor and axis.name in factors:
        low, high = factors[axis.name]
    else:
        high = tops[axis.name] / largest
        low = -high if axis.name in _EITHER_WAY else 0.0
    least, greatest = axis.span(experiment.training_domain, experiment.test_domain)
    if axis.name != "length":
        greatest *= _BEYOND
    return min(low, least), min(max(high, greatest), parameter.maximum / largest)


def _sweep(
    policy: Policy, experiment: Experiment, axis: Axis, episodes: np.ndarray, usual: float
) -> dict[str, Any]:
    results: dict[float, np.ndarray] = {}

    def run(positions: np.ndarray) -> None:
        scores = run_trials(policy, experiment, axis.place(episodes, positions))
        results.update(zip(positions.tolist(), scores, strict=True))

    def edge(outward: list[float]) -> float | None:
        """The last position that holds; None if the whole sweep does."""
        broken = next((k for k, x in enumerate(outward) if not holds(experiment, results[x])), None)
        if broken is None:
            return None
        good, bad = outward[broken - 1], outward[broken]
        for _ in range(_BISECTIONS):
            run(np.array([middle := (good + bad) / 2]))
            good, bad = (middle, bad) if holds(experiment, results[middle]) else (good, middle)
        return good

    ends = extent(experiment, axis)
    run(np.union1d(np.linspace(*ends, _POINTS), usual))
    coarse, band = sorted(results), None
    margin = "fails even at its usual value"
    if holds(experiment, results[usual]):
        low, high = (
            edge([x for x in coarse[::-1] if x <= usual]),
            edge([x for x in coarse if x >= usual]),
        )
        band = (ends[0] if low is None else low, ends[1] if high is None else high)
        margin = "holds " + ("" if low is None else f"from {axis.physical(low)} ")
        margin += f"up to {'at least ' if high is None else ''}{axis.physical(band[1])}"
    positions = sorted(results)
    return {
        "unit": "factor" if axis.is_factor else PARAMETERS[axis.name].unit,
        "margin": margin,
        "holds": band,
        "trained": axis.span(trained_domain(policy)),
        "test": axis.span(experiment.test_domain),
        "values": positions,
        "success_rate": [results[x]["success"].mean() for x in positions],
        "mean_return": [results[x]["return"].mean() for x in positions],
    }
