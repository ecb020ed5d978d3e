"""Driving an arm from this process, with no policy node: for `preflight` and `record`."""

import gc
from collections.abc import Callable, Iterable

import numpy as np

from sim2arm.errors import RunError
from sim2arm.hardware.controller import ArmController, Mode
from sim2arm.hardware.safety.commands import check_torque
from sim2arm.hardware.safety.limits import Fault
from sim2arm.hardware.state_filter import State
from sim2arm.signals import STOP_SIGNALS, capturing_signals

Controller = Callable[[State], np.ndarray]
"""From a state to a torque (2,) in N m."""


def drive(
    arm_controller: ArmController, controller: Controller | None, done: Callable[[], object]
) -> None:
    """Tick until `done()`, and let `controller` answer once the arm is enabled."""
    while not done():
        arm_controller.driver.sleep(arm_controller.due - arm_controller.driver.now())
        state = arm_controller.tick()
        if state and controller and arm_controller.mode in (Mode.ARMED, Mode.RUNNING):
            try:
                arm_controller.command(
                    check_torque(arm_controller.limits, controller(state).tolist())
                )
            except Fault as fault:
                arm_controller.trip(fault)


def run(
    arm_controller: ArmController,
    controller: Controller | None,
    done: Callable[[], object],
    stops: Callable[[], Iterable[str]],
    home: bool = False,
) -> None:
    """Enable the arm, drive it until `done()`, and park it. A fault ends as a RunError.

    `stops()` gives the cause of each stop that a person has sent since its last call. With `home`,
    the arm is in its rest pose.
    """

    def has_faulted() -> bool:
        for cause in stops():
            arm_controller.trip(Fault(cause))
        return arm_controller.mode is Mode.FAULT

    signals: list[int] = []
    # A second Ctrl-C must not cut the parking short.
    with capturing_signals(signals.append, STOP_SIGNALS):
        gc.freeze()  # a collection then has little to look through, and stalls nothing
        try:
            arm_controller.enable(home)
            drive(arm_controller, controller, lambda: has_faulted() or signals or done())
        finally:
            arm_controller.close()
            gc.unfreeze()
    if arm_controller.mode is Mode.FAULT:
        raise RunError(arm_controller.message)
    if signals:
        raise KeyboardInterrupt
