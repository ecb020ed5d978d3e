"""Arms that flex, rattle, lag and are far from their URDFs, from preflight to a stop."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from simulated_arm import HANGING, Bench

from sim2arm import load_experiment
from sim2arm.arm.dynamics import mass_matrix, rigid_body
from sim2arm.arm.kinematics import tip_position
from sim2arm.cli.support.swing import swinging
from sim2arm.hardware.controller import Mode
from sim2arm.hardware.safety.limits import Fault
from sim2arm.hardware.session import drive
from sim2arm.identification.excitation import Excitation

ARMS = {
    "level": (None, ["hardware.continuous_torque=[2.5,2.5]"]),
    "upright": (None, [*HANGING, "hardware.continuous_torque=[10,10]"]),
    "small, level": ("vertical_arm", ["arm.gravity=[0,-9.81,0]"]),
    "small, upright": ("vertical_arm", []),
}
MISWIRINGS = {"flipped_sign": "sign is flipped", "swapped_joints": "joints are swapped"}
_BARE = {name: load_experiment(*how).nominal_arm for name, how in ARMS.items()}


def per_joint(values):
    return "{{per_joint: [{:.6g}, {:.6g}]}}".format(*values)


def flexible(arm, hertz, rotor_share, damping_ratio, masses=(1, 1), rotor_held=False):
    """The parameters of joints that ring at `hertz`: freely, or with their rotors held."""
    links = arm.nominal.copy()
    links["mass"], links["rotor_inertia"] = links["mass"] * masses, 0.0
    m11, _, m22 = mass_matrix(rigid_body(arm, links), 1.0, 0.0)
    state_filter = np.array([m11, m22])
    rotor = rotor_share * state_filter
    ringing = state_filter if rotor_held else state_filter * rotor / (state_filter + rotor)
    return [
        f"mass={per_joint(links['mass'])}",
        f"rotor_inertia={per_joint(rotor)}",
        f"compliance={per_joint(1 / (ringing * (math.tau * np.asarray(hertz)) ** 2))}",
        f"compliance_damping={damping_ratio}",
    ]


@dataclass
class Drawn:
    """One plant. `miswiring` is an emulator's fault, or empty."""

    arm: str
    hertz: np.ndarray
    miswiring: str
    bench: Bench
    stop_after: float  # s from `enable`


def draw(seed):
    random, name = np.random.default_rng(seed), list(ARMS)[seed % len(ARMS)]
    (source, overrides), arm = ARMS[name], _BARE[name]

    def spread(low, high, size=None):
        return np.exp(random.uniform(math.log(low), math.log(high), size))

    hertz = np.clip(spread(5, 40) * spread(0.8, 1.25, 2), 5, 40)
    masses = spread(0.6, 1.7) * spread(0.85, 1.18, 2)
    shape = spread(0.03, 0.6), spread(0.01, 0.1), masses, random.random() < 0.5
    truth = flexible(arm, hertz, *shape)
    truth += [
        f"backlash={random.choice([0, random.uniform(0, 0.02)])}",
        f"delay={random.uniform(0, 0.04)}",
        f"friction={per_joint(random.uniform(0.02, 0.15, 2))}",
        f"motor_gain={per_joint(random.uniform(0.85, 1.15, 2))}",
    ]
    miswiring = random.choice(["", *MISWIRINGS], p=[0.9, 0.05, 0.05])
    overrides = [*overrides, f"hardware.emulator.seed={seed}"]
    overrides.append(f"hardware.emulator.faults=[{miswiring}]")
    on_can = random.random() < 0.5
    overrides += [] if on_can else ["hardware.emulator.rate=200"]
    bench = Bench(*overrides, source=source, truth=truth, damps=on_can)
    return Drawn(name, hertz, miswiring, bench, random.uniform(1.0, 16.0))


@dataclass
class Outcome:
    """What the plant truly went through. Rows are the ticks from the stop on."""

    refusal: str  # what stopped it before the stop did; empty if nothing
    mode: Mode  # at the stop
    after: np.ndarray  # (n,), s since the stop
    states: np.ndarray  # (n, 4), the links'
    torques: np.ndarray  # (n, 2), N m as commanded
    heights: np.ndarray  # (n,), of the links' centre of mass, in m
    heat: float  # the most since `enable`, where 1 is the continuous torque's
    rests: bool


def run(plant, patience=60.0):
    """Preflight, `record`'s motion, a stop, and the time after it until the links rest."""
    bench, arm_controller = plant.bench, plant.bench.arm_controller
    simulator, rows = bench.plant.simulator, []

    def until(done):
        def note():
            command = bench.sent[-1][1:] if bench.sent else [0.0] * 4
            rows.append([bench.now, *simulator.state[0], *command, *simulator.measured[0, 2:]])
            return done()

        return note

    def rests():
        recent = np.array(rows[-100:])
        return np.ptp(recent[:, 1:3], axis=0).max() < 0.005 and not recent[:, 5:7].any()

    def is_over():
        waited = bench.now - stopped
        return waited > patience or (len(rows) % 20 == 0 and waited > 0.5 and rests())

    arm_controller.enable()
    swing = swinging(arm_controller, Excitation(bench.experiment, 30.0, 0))
    drive(arm_controller, swing, until(lambda: bench.faulted or bench.now > plant.stop_after))
    refusal, mode, stopped = arm_controller.message * bench.faulted, arm_controller.mode, bench.now
    arm_controller.trip(Fault("stop"))
    drive(arm_controller, None, until(is_over))

    times, states, torques, dampings, rotor_speeds = np.hsplit(np.array(rows), [1, 5, 7, 9])
    settings = bench.experiment.hardware
    kept = math.exp(-arm_controller.limits.tick / settings.thermal_time)
    load = ((torques - dampings * rotor_speeds) / settings.continuous_torque) ** 2
    heat = lfilter([1 - kept], [1, -kept], load, axis=0).max()
    since = times[:, 0] >= stopped
    arm, truth = bench.experiment.nominal_arm, bench.plant.parameters[0]
    centers = [tip_position(arm, states[since, :2], lengths) for lengths in _centers(truth)]
    heights = -np.average(centers, axis=0, weights=truth["mass"]) @ arm.gravity / 9.81
    after = times[since, 0] - stopped
    return Outcome(refusal, mode, after, states[since], torques[since], heights, heat, rests())


def _centers(truth):
    """Each link's centre of mass, as the lengths of an arm whose tip is there."""
    (first, second), length = truth["center_of_mass"], truth["length"][0]
    return np.array([first, 0.0]), np.array([length, second])


@dataclass
class Verdict:
    """An outcome in brief."""

    seed: int
    miswiring: str
    refusal: str
    is_true_cause: bool
    ran: bool
    stopped_in_preflight: bool
    rests: bool
    driven_without_sinking: float  # s after the stop, at the latest
    heat: float


def judge(seed):
    plant = draw(seed)
    outcome = run(plant)
    # A rotor that rings on its spring can truly pass the speed limit, and its reading says so.
    true_causes = ["flexes", "over its speed limit"]
    if plant.miswiring:
        true_causes += [MISWIRINGS[plant.miswiring], "may be swapped, a sign flipped"]
    earlier = np.interp(outcome.after - 1.0, outcome.after, outcome.heights)
    sinks = outcome.heights < earlier - 1e-5  # over the last second
    driven = outcome.torques.any(axis=1) & ~sinks
    return Verdict(
        seed=seed,
        miswiring=str(plant.miswiring),
        refusal=outcome.refusal,
        is_true_cause=any(cause in outcome.refusal for cause in true_causes),
        ran=outcome.mode is Mode.RUNNING or plant.bench.arm_controller.preflight_result is not None,
        stopped_in_preflight=outcome.mode is Mode.PREFLIGHT,
        rests=bool(outcome.rests),
        driven_without_sinking=float(outcome.after[driven].max(initial=0.0)),
        heat=float(outcome.heat),
    )
