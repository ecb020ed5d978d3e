"""The guard on a simulated arm and a simulated clock, so that every run is the same."""

import numpy as np

from sim2arm import load_experiment
from sim2arm.control.baselines import ComputedTorque, Gains
from sim2arm.experiment import with_overrides
from sim2arm.hardware.controller import ArmController, Mode
from sim2arm.hardware.drivers.simulated import SimulatedDriver
from sim2arm.hardware.session import drive

HANGING = ("arm.gravity=[9.81,0,0]", "arm.torque_limit=[20,20]")


class Bench:
    """`sent` holds each command that the motors got: its time, torques and dampings.

    `truth` has parameters of the arm, such as `delay=0.02`, of which the guard is told nothing.
    """

    def __init__(self, *overrides, damps=False, out=None, cleared=None, source=None, truth=()):
        self.experiment = load_experiment(source, overrides)
        hidden = [f"randomization.{each}" for each in truth]
        self.driver = SimulatedDriver(with_overrides(self.experiment, hidden))
        self.driver.damps, self.plant = damps, self.driver.plant
        self.arm_controller = ArmController(self.experiment, self.driver, out, cleared)
        self.period, self.sent = self.experiment.loaded_task.period, []
        self.plant.on_command = lambda acting: self.sent.append([self.now, *acting.ravel()])

    @property
    def now(self):
        return self.driver.now()

    @property
    def position(self):
        return self.plant.simulator.state[0, :2].copy()

    @property
    def velocity(self):
        return self.plant.simulator.state[0, 2:].copy()

    @property
    def faulted(self):
        return self.arm_controller.mode is Mode.FAULT

    def try_enable(self, home=False):
        self.arm_controller.enable(home)
        drive(
            self.arm_controller, None, lambda: self.arm_controller.mode in (Mode.ARMED, Mode.FAULT)
        )
        return not self.faulted

    def enable(self):
        assert self.try_enable(), self.arm_controller.message
        return self

    def run(self, seconds, controller=None, until=lambda: False):
        """Return the true states (n, 4) of each tick."""
        end, states = self.now + seconds, []

        def done():
            states.append([*self.position, *self.velocity])
            return self.now >= end - 1e-9 or until()

        drive(self.arm_controller, controller, done)
        return np.array(states)

    def run_to_fault(self, controller=None, seconds=20):
        self.run(seconds, controller, lambda: self.faulted)
        assert self.faulted
        return self.arm_controller.message

    def settle(self):
        states = self.run(20, until=lambda: self.arm_controller.brake.at_rest)
        assert self.arm_controller.brake.at_rest
        return states

    def commands(self, since=0.0):
        rows = np.array(self.sent).reshape(-1, 5)
        return rows[rows[:, 0] >= since]

    def toward(self, pose):
        """A gentle controller that takes the arm to `pose` and holds it."""
        policy = ComputedTorque(self.experiment, Gains(4, 4, 10, 10, 1.5, 1.5, 0.01, 1, 1, 0.1))
        goal = self.experiment.loaded_task.tip(np.array(pose))
        return lambda state: policy(state.position, state.velocity, goal)


def constant(*torque):
    return lambda state: np.array(torque, float)
