"""From a fit's uncertainty and remaining error to the ranges that a policy trains on."""

import math
from typing import Any

import numpy as np

from sim2arm.arm.parameters import PARAMETERS
from sim2arm.experiment import Experiment
from sim2arm.experiment.writing import rounded
from sim2arm.identification.fit.fitting import Fit
from sim2arm.identification.fit.prediction import POSITIONS, VELOCITIES, Model
from sim2arm.identification.fit.uncertainty import Quantity, unexplained_change
from sim2arm.identification.fit.zeros import zero_spread
from sim2arm.identification.logs.log import Log
from sim2arm.initialization.shift import uniform

_DEVIATIONS = 3.0  # standard errors in a range's half-width
_UNEXPLAINED = 0.5  # of the change that alone would cause the remaining error: several share it
# The least half-widths: no log shows how the arm changes as it warms up and wears.
_MASS_FLOOR = 0.04
_GAIN_FLOOR = 0.02
_FRICTION_FLOOR = 0.1
_DELAY_FLOOR = (0.1, 0.35)  # periods below and above: a policy's node adds its own latency
_MAX_MASS_CHANGE = 0.6  # of the fitted mass: the largest half-width
_SPRING_FLOORS = {"compliance": 0.25, "compliance_damping": 0.8}  # of their logarithms
_MAX_SPRING_CHANGE = 1.0  # of their logarithms: the largest half-width
# The mass's range covers the first two. A spring belongs with the rotor that it was fitted with.
SUPERSEDED = ("inertia", "center_of_mass", *_SPRING_FLOORS)


def fitted_ranges(
    experiment: Experiment,
    fit: Fit,
    found: dict[tuple[str, int | None], Quantity],
    logs: list[Log],
) -> dict[str, Any]:
    """The experiment's `randomization` section, with new ranges for all that the logs show."""
    values = fit.model.parameters

    def margin(name: str, joint: int | None) -> float:
        if (name, joint) not in found:
            return 0.0
        unexplained = _UNEXPLAINED * unexplained_change(fit, name, joint)
        return math.hypot(_DEVIATIONS * found[name, joint].deviation, unexplained)

    mass = np.array([_mass_margin(fit, found, joint) for joint in (0, 1)])
    gain = math.hypot(_GAIN_FLOOR, _DEVIATIONS * found["motor_gain", 1].deviation)
    rotor = mass.copy()
    for joint in fit.solver.unknowns.springs:  # it sets the resonance
        uncertainty = (
            _DEVIATIONS * found["rotor_inertia", joint].deviation / values["rotor_inertia"][joint]
        )
        rotor[joint] = min(math.hypot(mass[joint], uncertainty), _MAX_MASS_CHANGE)
    ranges = {
        "mass": uniform(1 - mass, 1 + mass, factor=True),
        "motor_gain": uniform(values["motor_gain"] * (1 - gain), values["motor_gain"] * (1 + gain)),
        "rotor_inertia": uniform(*values["rotor_inertia"] * [1 - rotor, 1 + rotor]),
    }
    ranges |= _spring_ranges(fit, found)
    ranges |= _zero_range(experiment, fit)
    for name in ("damping", "friction", "load_friction", "stiffness", "motor_lag"):
        if (name, 0) in found or (name, 1) in found:
            width = np.hypot([margin(name, 0), margin(name, 1)], _FRICTION_FLOOR * values[name])
            ends = np.clip(
                [values[name] - width, values[name] + width], 0, PARAMETERS[name].maximum
            )
            ranges[name] = uniform(*ends)
    superseded: tuple[str, ...] = SUPERSEDED
    if ("delay", None) in found:
        below, above = np.hypot(
            margin("delay", None), np.multiply(_DELAY_FLOOR, experiment.setup.period)
        )
        above += max(log.velocity_lag for log in logs)  # to a policy, it is more delay
        ranges["delay"] = uniform(max(values["delay"] - below, 0.0), values["delay"] + above)
        superseded += ("sensor_delay", "motor_lag")  # the fitted delay is the whole loop's
    elif ("sensor_delay", None) in found:  # a part of the loop's delay, or all of it
        least = values["sensor_delay"] + margin("sensor_delay", None)
        least += _DELAY_FLOOR[1] * experiment.setup.period
        ranges["delay"] = uniform(0.0, max(least, experiment.training_domain.high["delay"]))
    ranges["position_noise"] = uniform(*[rounded(fit.noise[POSITIONS], 2)] * 2)
    if all(log.measured_velocity for log in logs):
        ranges["velocity_noise"] = uniform(*[rounded(fit.noise[VELOCITIES], 2)] * 2)
    kept = experiment.model_dump(mode="json")["randomization"]
    return {name: value for name, value in kept.items() if name not in superseded} | ranges


def range_ends(experiment: Experiment) -> Model:
    """Every parameter at the low and at the high end of its training range, with no payload."""
    domain = experiment.training_domain
    ends = np.array([domain.low, domain.high])
    ends["payload"] = 0.0
    return Model(experiment.nominal_arm, ends)


def _spring_ranges(fit: Fit, found: dict[tuple[str, int | None], Quantity]) -> dict[str, Any]:
    """The compliant joints' ranges, as factors around the fitted values; none for a rigid arm."""
    springs = fit.solver.unknowns.springs
    ranges = {}
    for name, floor in _SPRING_FLOORS.items() if springs else ():
        change = np.zeros(2)
        for joint in springs:
            uncertainty = _DEVIATIONS * found[name, joint].deviation / found[name, joint].value
            unexplained = _UNEXPLAINED * unexplained_change(fit, name, joint)
            change[joint] = min(math.hypot(floor, uncertainty, unexplained), _MAX_SPRING_CHANGE)
        ends = fit.model.parameters[name] * np.exp([-change, change])
        ranges[name] = uniform(*np.minimum(ends, PARAMETERS[name].maximum))
    return ranges


def _zero_range(experiment: Experiment, fit: Fit) -> dict[str, Any]:
    """`encoder_offset` if a zero differs between the logs, and no narrower than it was given.

    The whole spread goes either way, because `hardware.offset` may suit any one of the logs, and
    a few logs seldom hold the extremes.
    """
    spread = zero_spread(fit)
    if not spread.any():
        return {}
    given = experiment.training_domain
    low = np.minimum(given.low["encoder_offset"], 0.0 - spread)
    high = np.maximum(given.high["encoder_offset"], spread)
    return {"encoder_offset": uniform(low, high)}


def _mass_margin(fit: Fit, found: dict[tuple[str, int | None], Quantity], joint: int) -> float:
    """The share by which a link's mass must vary to cover its inertia's and moment's error."""
    inertia = found["joint_inertia", joint]
    uncertainties = [inertia.deviation / inertia.value]
    if moment := found.get(("first_moment", joint)):
        # A balanced link has no moment to be a share of.
        usual = inertia.value / fit.model.parameters["length"][joint]
        uncertainties.append(moment.deviation / max(moment.value, 0.3 * usual))
    # The first link's own mass has little effect; the second's shows in both joints.
    unexplained = _UNEXPLAINED * unexplained_change(fit, "mass", 1)
    return min(
        math.hypot(_MASS_FLOOR, _DEVIATIONS * max(uncertainties), unexplained), _MAX_MASS_CHANGE
    )
