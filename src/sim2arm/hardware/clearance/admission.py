"""The arms that a report clears: the very set that its verdict searches."""

from itertools import product

import numpy as np

from sim2arm.arm.dynamics import inertia_at, rigid_body
from sim2arm.arm.parameters import MAX_DELAY, flatten, loop_delay, unflatten
from sim2arm.experiment import Experiment

# Room for preflight's error, so that it does not refuse an arm at the end of a range.
_INERTIA_TOLERANCE = 1.1  # times, either way
_DELAY_TOLERANCE_ABOVE = 0.005  # s
_DELAY_TOLERANCE_BELOW = 0.01  # s: friction and damping hide some of a delay
_INERTIAL = ("mass", "inertia", "center_of_mass", "length", "payload", "rotor_inertia")


class AdmittedArms:
    """Every arm in the span of the training and test ranges, and the room around it.

    `low` and `high` are parameter records of shape (). The room for inertia is in `motor_gain`,
    which scales all that a torque has to move. `delay` is the least and the greatest time in s
    from a command to the reading that shows it.
    """

    def __init__(self, experiment: Experiment) -> None:
        self._arm = experiment.nominal_arm
        domains = experiment.training_domain, experiment.test_domain
        low = unflatten(np.minimum(*(flatten(domain.low) for domain in domains))).reshape(())
        high = unflatten(np.maximum(*(flatten(domain.high) for domain in domains))).reshape(())
        low["motor_gain"] /= _INERTIA_TOLERANCE
        high["motor_gain"] *= _INERTIA_TOLERANCE
        low["delay"] = max(float(low["delay"]) - _DELAY_TOLERANCE_BELOW, 0.0)
        high["delay"] = min(float(high["delay"]) + _DELAY_TOLERANCE_ABOVE, MAX_DELAY)
        self.low = low
        self.high = high
        self.delay = (loop_delay(low), loop_delay(high))
        self._bodies = rigid_body(self._arm, self._inertial_corners(experiment.setup.has_gripper))

    def inertia(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each joint's least and greatest effective inertia (2,) at a pose (2,), in kg m^2.

        That is the commanded torque over the acceleration, with the other joint still.
        """
        inertias = inertia_at(self._bodies, position).diagonal()
        least = inertias.min(axis=0) / np.maximum(self.high["motor_gain"], 1e-9)
        greatest = inertias.max(axis=0) / np.maximum(self.low["motor_gain"], 1e-9)
        return least, greatest

    def objections(self, position: np.ndarray, inertia: np.ndarray, delay: float) -> list[str]:
        """Why an arm with this effective `inertia` (2,) at a pose, and `delay`, is not admitted."""
        problems = []
        shortest, longest = self.delay
        if delay > longest + 1e-9:
            problems.append(
                f"the delay is {1000 * delay:.0f} ms, and the range ends at {1000 * longest:.0f}"
            )
        if shortest > 0 and delay < shortest - 1e-9:
            problems.append(
                f"the delay is {1000 * delay:.0f} ms, and the range begins at {1000 * shortest:.0f}"
            )
        joints = zip(self._arm.joint_names, inertia, *self.inertia(position), strict=True)
        for name, value, least, greatest in joints:
            if not least <= value <= greatest:
                problems.append(
                    f"the effective inertia of {name} is {value:.3g} kg m^2, and the range is "
                    f"{least:.3g} to {greatest:.3g} (check payload and torque scale)"
                )
        return problems

    def _inertial_corners(self, has_gripper: bool) -> np.ndarray:
        """Parameter records with every combination of the ends that bear on the inertia."""
        low = self.low.copy()
        high = self.low.copy()
        for name in _INERTIAL:
            high[name] = self.high[name]
        if has_gripper:
            low["payload"] = 0.0  # the gripper may be empty
        ends = [{*pair} for pair in zip(flatten(low)[0], flatten(high)[0], strict=True)]
        return unflatten(np.array(list(product(*ends))))
