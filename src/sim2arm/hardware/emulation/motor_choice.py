"""Which motors the emulator plays when the experiment names none."""

import json

from sim2arm.experiment import Experiment, with_overrides
from sim2arm.experiment.motors import MOTORS, RANGES, Motor, rated_torque
from sim2arm.hardware.safety.limits import SafetyLimits

_LOAD_MARGIN = 1.5  # times the URDF's weight, for a heavier arm and its payload


def with_emulated_motors(experiment: Experiment) -> Experiment:
    """`experiment`, with motors that suit its arm if it does not say which it has.

    Only for the emulator and what drives it: nothing may guess at a real motor.
    """
    settings = experiment.hardware.cubemars
    if experiment.hardware.driver != "cubemars" or not settings.missing_keys():
        return experiment
    efforts = experiment.nominal_arm.torque_limit * experiment.hardware.torque_scale
    load = (
        _LOAD_MARGIN
        * SafetyLimits(experiment).max_gravity_torque
        * experiment.hardware.torque_scale
    )
    least_rating = 0.0 if experiment.hardware.continuous_torque else load.max()
    weakest_first = sorted(MOTORS, key=lambda name: MOTORS[name].torque_range)
    for name in weakest_first:
        motor = MOTORS[name]
        agrees = all(getattr(settings, key) in (None, _both(motor, key)) for key in RANGES)
        if agrees and motor.torque_range >= efforts.max() and rated_torque(name) >= least_rating:
            return with_overrides(experiment, [f"hardware.cubemars.motor={name}"])
    unlisted = MOTORS[weakest_first[-1]]._replace(torque_range=float(efforts.max()))
    described = {key: getattr(unlisted, key) for key in settings.missing_keys()}
    return with_overrides(
        experiment, [f"hardware.cubemars.{key}={json.dumps(v)}" for key, v in described.items()]
    )


def _both(motor: Motor, key: str) -> tuple[float, float]:
    return getattr(motor, key), getattr(motor, key)
