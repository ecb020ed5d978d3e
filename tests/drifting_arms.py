"""Arms that change, are pushed or lose readings while a policy drives them under the guard."""

import numpy as np
from simulated_arm import Bench

from sim2arm import load_experiment
from sim2arm.arm.parameters import flatten, unflatten
from sim2arm.control.adaptation.records import AdaptiveGains
from sim2arm.control.baselines import AdaptiveComputedTorque, ComputedTorque, Gains
from sim2arm.hardware.safety.drift import Drifted

MOVE_TIME = 2.0  # s
FLEX = (
    "randomization.rotor_inertia={uniform: [0.02, 0.03]}",
    "randomization.compliance={uniform: [0.001, 0.003]}",
)
BACKLASH = ("randomization.backlash={uniform: [0.005, 0.02]}",)


class Run(Bench):
    """An arm of the cleared ranges; for an odd seed, at a corner of them."""

    def __init__(self, seed, *overrides, source=None, gentle=False):
        cleared = load_experiment(source, overrides)
        drawn = "hardware.emulator.dynamics=training", f"hardware.emulator.seed={seed}"
        super().__init__(*overrides, *drawn, source=source, cleared=cleared)
        self.random = np.random.default_rng(seed)
        if seed % 2:
            self._take_corner()
        self.policy = AdaptiveComputedTorque(cleared, AdaptiveGains())
        if gentle:
            self.policy = ComputedTorque(cleared, Gains(3, 3, 5, 5, 1.5, 1.5, 0.06, 1, 1, 0.1))
            self.policy.model = None  # as in a file of version 1, with no estimator of its own
        self.each_tick = lambda: None
        self.latency = lambda: 0.0  # s from a state to its command
        self.goal = None

    @property
    def has_drifted(self):
        return isinstance(self.arm_controller.fault, Drifted)

    def start(self):
        """Enable the arm and wait for the ramp. False if preflight refuses it."""
        self.policy.reset()
        self.goal = None
        self.try_enable()
        self.hold(self.experiment.hardware.ramp_time)
        return not self.faulted

    def change(self, **values):
        """Give the running arm other parameters."""
        for name, value in values.items():
            self.plant.parameters[name] = value
        parameters = self.plant.parameters.copy()
        parameters["delay"] = 0.0  # the plant's link has it
        self.plant.simulator.set_parameters(parameters)

    def hold(self, seconds):
        """Keep the goal, until a fault."""
        end = self.now + seconds
        arm_controller = self.arm_controller
        waiting = []

        def answer(state):
            torque = self.policy(state.position, state.velocity, self.goal)
            waiting.append((self.now + self.latency(), torque))

        while self.now < end and not self.faulted:
            self.driver.sleep(arm_controller.due - self.now)
            self.each_tick()
            if state := arm_controller.tick():
                answer(state)
            while waiting and (waiting[0][0] <= self.now or self.now >= end):
                arm_controller.command(waiting.pop(0)[1])

    def move(self, count, after_each=lambda: None):
        """Go to random goals. Returns how many moves began before a fault."""
        for done in range(count):
            if self.faulted:
                return done
            self.goal = self.policy.task.sample_goals(self.random, 1)[0]
            self.hold(MOVE_TIME)
            after_each()
        return count

    def push(self, seconds, share=0.3):
        """A hand pushes the joints with up to `share` of the motors' usual torque."""
        simulator = self.plant.simulator
        step = simulator.step
        torque = share * self.experiment.loaded_task.torque_scale * self.random.uniform(-1, 1, 2)
        simulator.step = lambda motors: step(motors + torque)
        self.hold(seconds)
        del simulator.step

    def spoil_timing(self):
        """A tenth of the readings are lost, and a fifth of the commands are 5 or 10 ms late."""

        def lose():
            if self.random.random() < 0.1:
                self.plant.faults.add("lost_frame")

        self.each_tick = lose
        self.latency = lambda: self.random.choice([0.0, 0.004, 0.009], p=[0.8, 0.1, 0.1])

    def _take_corner(self):
        domains = self.experiment.training_domain, self.experiment.test_domain
        low = np.minimum(*(flatten(domain.low) for domain in domains))
        high = np.maximum(*(flatten(domain.high) for domain in domains))
        corner = unflatten(np.where(self.random.random(low.shape) < 0.5, low, high))
        self.change(**{name: corner[name] for name in corner.dtype.names})


def _steady(run, moves):
    return run.move(moves)


def _badly_timed(run, moves):
    run.spoil_timing()
    return run.move(moves)


def _pushed(run, moves):
    return run.move(moves, lambda: (run.push(0.5), run.hold(0.5)))


def _carrying(run, moves):
    simulator = run.plant.simulator
    return run.move(moves, lambda: (simulator.grip(~simulator.gripping), run.hold(0.3)))


def _changed(**values):
    def drive(run, moves):
        run.move(2)
        run.change(**values)
        return run.move(moves)

    return drive


# Each has the arguments of a Run, and what drives it for some moves and returns how many began.
ADMITTED = {
    "lab arm": ((), {}, _steady),
    "wide range": ((), {"source": "wide_range"}, _steady),
    "slow under gravity": ((), {"source": "vertical_arm", "gentle": True}, _steady),
    "payload comes and goes": ((), {"source": "pick_and_place"}, _carrying),
    "lost readings, late commands": ((), {}, _badly_timed),
    "readings at 50 Hz": (("hardware.emulator.rate=50",), {}, _steady),
    "no velocities": (("hardware.emulator.faults=[no_velocity]",), {}, _steady),
    "pushed": ((), {}, _pushed),
    "flex": (FLEX, {"gentle": True}, _steady),
    "backlash": (BACKLASH, {"gentle": True}, _steady),
}
CHANGED = {
    "1 kg": ((), {}, _changed(payload=1.0)),
    "60 ms": ((), {}, _changed(delay=0.06)),
    "half the torque": ((), {}, _changed(motor_gain=0.5)),
    "a third of the torque": ((), {}, _changed(motor_gain=1 / 3)),
}


def drive_case(case, seed, moves):
    """The Run, and the moves that began; None for those if the arm did not start."""
    overrides, options, drive = (ADMITTED | CHANGED)[case]
    run = Run(seed, *overrides, **options)
    return run, drive(run, moves) if run.start() else None
