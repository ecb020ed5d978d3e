"""Random planar arms, written as awkwardly as a URDF allows, and recordings of them."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from sim2arm.arm.urdf_xml import self_contained
from sim2arm.experiment import Experiment
from sim2arm.identification.excitation import Excitation
from sim2arm.identification.fit.prediction import Model
from sim2arm.identification.ranges import range_ends
from sim2arm.initialization.defaults import starting_experiment
from sim2arm.initialization.urdf_import import describe_arm
from sim2arm.settings import validate
from sim2arm.sim.engines import make_simulator

HEADER = "time,pos1,pos2,vel1,vel2,tau1,tau2"


def _text(values):
    return " ".join(repr(float(value)) for value in values)


class _Builder:
    """Takes places in the root frame, and gives each link a frame that is turned at random."""

    def __init__(self, random):
        self.random, self.parts = random, ['<link name="world"/>']
        self.frames = {"world": (np.zeros(3), Rotation.identity())}

    def add(self, name, parent, place, body=None, joint="", axis=None, kind="fixed"):
        turn, (origin, frame) = Rotation.random(random_state=self.random), self.frames[parent]
        self.frames[name] = place, turn
        inertial = ""
        if body:
            mass, center, tensor = body
            tilt = Rotation.random(random_state=self.random)
            axes = (turn * tilt).as_matrix()
            local = axes.T @ tensor @ axes
            moments = " ".join(
                f'i{"xyz"[i]}{"xyz"[j]}="{float(local[i, j])!r}"'
                for i in range(3)
                for j in range(i, 3)
            )
            inertial = (
                f'<inertial><origin xyz="{_text(turn.inv().apply(center - place))}" '
                f'rpy="{_text(tilt.as_euler("xyz"))}"/><mass value="{float(mass)!r}"/>'
                f"<inertia {moments}/></inertial>"
            )
        if axis is not None:
            joint += f'<axis xyz="{_text(turn.inv().apply(axis))}"/>'
        self.parts.append(
            f'<link name="{name}">{inertial}</link><joint name="to_{name}" type="{kind}">'
            f'<parent link="{parent}"/><child link="{name}"/>{joint}'
            f'<origin xyz="{_text(frame.inv().apply(place - origin))}" '
            f'rpy="{_text((frame.inv() * turn).as_euler("xyz"))}"/></joint>'
        )


def generated_urdf(seed):
    """An arm of 0.1 to 2 m and 50 g to 20 kg: level, upright or tilted, with motors to suit."""
    random = np.random.default_rng(seed)
    reach, total = np.exp(random.uniform(np.log([0.1, 0.05]), np.log([2.0, 20.0])))
    share, heavy = random.uniform(0.4, 0.65), random.uniform(0.4, 0.75)
    lengths, masses = reach * np.array([share, 1 - share]), total * np.array([heavy, 1 - heavy])
    tilt = [0.0, math.pi / 2, random.uniform(0, math.pi / 2)][seed % 3]
    plane = Rotation.from_euler("zxz", [random.uniform(-3, 3), tilt, random.uniform(-3, 3)])
    normal, bend = plane.apply([0, 0, 1]), random.choice([0.0, random.uniform(-0.5, 0.5)])
    moments = masses[1] * lengths[1] / 2 + np.array([(total - masses[0] / 2) * lengths[0], 0])
    inertias = np.array([total * reach**2, masses[1] * lengths[1] ** 2]) / 3
    effort = 9.81 * math.sin(tilt) * moments * random.uniform(2, 6)
    effort += inertias * [5, 40] * np.exp(random.uniform(0, 3))

    builder, parent, place = _Builder(random), "base", random.normal(size=3)
    builder.add("base", "world", place)
    for k, name in enumerate(("upper", "fore")):
        along = plane.apply([math.cos(k * bend), math.sin(k * bend), 0])
        rod = masses[k] * lengths[k] ** 2 * (np.eye(3) - 0.9 * np.outer(along, along)) / 24
        bodies = [
            (masses[k] / 2, place + lengths[k] * (at * along + random.normal(0, 0.03, 3)), rod)
            for at in (0.3, 0.7)
        ]
        lower, upper = random.uniform([-3.1, 1.5], [-1.5, 3.1])
        damping = random.choice([0, 1]) * random.uniform(0, 1) * inertias[1]
        joint = (
            f'<limit lower="{lower}" upper="{upper}" effort="{effort[k]}" '
            f'velocity="{random.uniform(3, 20)}"/><dynamics damping="{damping}"/>'
        )
        kind = random.choice(["revolute", "revolute", "continuous"])
        builder.add(name, parent, place, bodies[0], joint, random.choice([-1, 1]) * normal, kind)
        parent = f"{name}_shell"
        builder.add(parent, name, place + reach * random.normal(0, 0.1, 3), bodies[1])
        place = place + lengths[k] * (along + random.normal(0, 0.1) * normal)
    builder.add("tip", parent, place)
    return f'<robot name="generated">{"".join(builder.parts)}</robot>'


def record(experiment, parameters, duration=20.0, seed=0, engine="batched", start=None):
    """Rows of HEADER from the excitation on a simulated arm, and whether it met a limit."""
    simulator = make_simulator(experiment, engine)
    start = np.mean(experiment.task.start, axis=1) if start is None else start
    measured = simulator.reset(np.reshape(parameters, 1), [start], seed)
    excite, rows, limited = Excitation(experiment, duration, seed), [], False
    while not excite.done:
        time = len(rows) * simulator.period
        torque = excite(time, measured[0, :2], measured[0, 2:])
        rows.append([time, *measured[0], *torque])
        simulator.step(torque[None])
        limited |= bool(simulator.limit_reached[0])
    return np.array(rows), limited


def save(path, rows, header=HEADER):
    np.savetxt(path, rows, "%.9g", ",", header=header, comments="")
    return path


def generated_experiment(seed):
    """What `init` makes of `generated_urdf(seed)`."""
    section = describe_arm(self_contained(generated_urdf(seed).encode()))
    return validate(Experiment, starting_experiment(section), "generated")


def coverage(experiment, result, truth):
    """For each identifiable quantity: whether training covers the truth, and its range's width
    as a share of the one before. Logs show the truth per N m commanded, payload included."""
    arm, seen = experiment.nominal_arm, np.array(truth)
    gain = np.sqrt(truth["motor_gain"].prod())
    for name in ("mass", "payload", "damping", "friction", "rotor_inertia", "motor_gain"):
        seen[name] /= gain
    before, after = range_ends(experiment), range_ends(result.experiment)
    found = {}
    for (name, joint), quantity in result.found.items():
        old, (low, high) = np.ptp(quantity.of(before)), quantity.of(after)
        if quantity.determined and old > 1e-12:
            inside = low <= quantity.of(Model(arm, seen)) <= high
            found[name if joint is None else f"{name}{joint + 1}"] = inside, (high - low) / old
    return found
