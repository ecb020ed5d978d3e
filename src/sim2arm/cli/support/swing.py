"""The excitation of `record`, fitted to the workspace and to what preflight found of the arm."""

from itertools import product

import numpy as np

from sim2arm.control.workspace import outside
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.hardware.controller import ArmController, Mode
from sim2arm.hardware.preflight.result import DELAY_TOLERANCE
from sim2arm.hardware.safety.limits import Fault
from sim2arm.hardware.session import Controller
from sim2arm.hardware.state_filter import State
from sim2arm.identification.excitation import Excitation, swept

_MARGIN = 0.15  # of the reach, from each wall: the loop is loose, and the brake needs room
_LEAST_SWING = 0.1  # rad to either side
_RINGING_SPEED = 0.4  # rad/s: more than the quickest tone leaves
_RINGING_TORQUE = 0.2  # of the usual torque
_GRID = np.array(list(product(np.linspace(-1, 1, 9), repeat=2)))


def roomiest_region(experiment: Experiment) -> np.ndarray:
    """The largest part (2, 2) of the usual motion that keeps the tip well inside the workspace."""
    middle, swing = swept(experiment)
    margin = _MARGIN * experiment.nominal_arm.reach
    offsets = _GRID[np.argsort(abs(_GRID).sum(axis=1), kind="stable")]
    for size in 0.85 ** np.arange(20):
        if size < 1 and size * swing.min() < _LEAST_SWING:
            break
        centers = middle + (1 - size) * swing * offsets
        poses = centers[:, None] + size * swing * _GRID
        for center in centers[~outside(experiment, poses, margin).any(axis=1)][:1]:
            return np.transpose([center - size * swing, center + size * swing])
    raise InputError(
        f"no part of task.start keeps the tip {margin:.2f} m inside hardware.workspace while both "
        f"joints swing by {_LEAST_SWING:g} rad: widen one of the two"
    )


def swinging(arm_controller: ArmController, excite: Excitation) -> Controller:
    """The controller that runs `excite` on the arm, and softens it if the joints ring."""
    limits = arm_controller.limits
    feedback = arm_controller.state_filter.feedback

    def control(state: State) -> np.ndarray:
        preflight_result = arm_controller.preflight_result
        is_first = arm_controller.mode is Mode.ARMED
        assert preflight_result
        excite.allow_for(preflight_result.delay + DELAY_TOLERANCE + feedback.lag)
        if is_first:
            excite.scale_inertias(preflight_result.response.inertia_ratios)
        torque = excite(state.time, feedback.position, feedback.velocity)
        if is_first and outside(limits.experiment, excite.approach(32), 0.0).any():
            raise Fault("the way to the swings leaves hardware.workspace: move the arm nearer")
        least = np.minimum(_RINGING_SPEED, _RINGING_TORQUE * limits.usual_torque / excite.gain)
        if arm_controller.state_filter.watch_ringing(excite.velocity_error, least):
            raise Fault("the joints flex so much that the gentlest loop shakes them")
        return torque

    return control
