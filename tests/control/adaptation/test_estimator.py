"""The estimate against the true parameters of arms in PyBullet, which it never sees."""

import numpy as np
import pytest

from sim2arm import load_experiment
from sim2arm.arm.dynamics import holding_torque, inertia_at, rigid_body
from sim2arm.control.adaptation.adapter import Adapter, BatchAdapter
from sim2arm.control.adaptation.estimation import kalman
from sim2arm.control.adaptation.estimation.prior import model_for
from sim2arm.control.adaptation.limits import limits_for
from sim2arm.control.adaptation.records import DELAY, LOAD, SIZE, STATE_DTYPE, AdaptiveGains, plain
from sim2arm.sim.engines import make_simulator

MIRRORED = """<robot name="odd"><link name="base"/><link name="tip"/>
<link name="a"><inertial><origin xyz="0.1 0.05 0"/><mass value="1"/>
<inertia ixx="0.01" ixy="0" ixz="0" iyy="0.01" iyz="0" izz="0.01"/></inertial></link>
<link name="b"><inertial><origin xyz="0.04 0.15 0"/><mass value="0.6"/>
<inertia ixx="0.005" ixy="0" ixz="0" iyy="0.005" iyz="0" izz="0.005"/></inertial></link>
<joint name="j1" type="continuous"><parent link="base"/><child link="a"/><axis xyz="0 0 1"/>
<limit effort="10" velocity="12"/></joint>
<joint name="j2" type="continuous"><parent link="a"/><child link="b"/><origin xyz="0.3 0 0"/>
<axis xyz="0 0 -1"/><limit effort="6" velocity="12"/></joint>
<joint name="end" type="fixed"><parent link="b"/><child link="tip"/><origin xyz="0 0.3 0"/></joint>
</robot>"""


class Rig:
    """Arms at the corners of the training ranges, under adaptive computed torque."""

    def __init__(self, experiment, count=12, engine="pybullet", gripping=True):
        self.experiment = experiment
        self.random = np.random.default_rng(0)
        domain = experiment.training_domain
        corners = domain.quantile(self.random.random((count, domain.dimensions)).round())
        self.simulator = make_simulator(experiment, engine, count)
        self.target = experiment.loaded_task.sample_starts(self.random, count)
        self.simulator.reset(corners, self.target, np.arange(count), gripping=gripping)
        constants = model_for(experiment), limits_for(experiment), AdaptiveGains()
        self.adapter = BatchAdapter(*constants, count)
        self.state = self.adapter.state

    def run(self, seconds, moving=False):
        task = self.experiment.loaded_task
        for step in range(round(seconds / task.period)):
            if moving and step % round(0.6 / task.period) == 0:
                self.target = task.sample_starts(self.random, len(self.target))
            self.adapter.read(tuple(self.simulator.measured.T), tuple(self.target.T))
            self.simulator.step(np.transpose(self.adapter.send(self.adapter.steer())))

    def errors(self):
        """The inertia's relative error, the holding torque's in N m, and the delay's in s."""
        truth = self.simulator.parameters
        arm = self.experiment.nominal_arm
        poses = self.state["position"]
        inertia = [
            inertia_at(rigid_body(arm, values), pose).diagonal()
            for values, pose in zip(truth, poses, strict=True)
        ]
        estimated = self.state["mass"].diagonal(axis1=1, axis2=2) * truth["motor_gain"]
        holding = holding_torque(rigid_body(arm, truth), poses) / truth["motor_gain"]
        return (
            abs(estimated / inertia - 1).max(),
            abs(self.state["holding"] - holding).max(),
            abs(self.state["mean"][:, DELAY] - truth["delay"]).max(),
        )


@pytest.mark.parametrize("name", ["lab_arm", "wide_range", "vertical_arm"])
def test_a_few_moves_show_the_inertia_and_the_delay_and_a_rest_does_not_lose_them(name):
    # Friction that grows with the load is not estimated, so here it is known.
    known = ["randomization.load_friction={per_joint: [0, 0.12]}"] if name == "vertical_arm" else []
    rig = Rig(load_experiment(name, known))
    rig.run(2.4, moving=True)
    for rest in (0.0, 6.0):
        rig.run(rest)
        inertia, _, delay = rig.errors()
        assert inertia < 0.15 and delay < 0.004


def test_a_mirrored_elbow_with_bent_links_under_gravity(tmp_path):
    (tmp_path / "odd.urdf").write_text(MIRRORED)
    changes = [f"arm.urdf={tmp_path / 'odd.urdf'}", "arm.gravity=[6,-7,0]", "task.goal_radius=null"]
    changes += ["randomization.damping=0.02", "test.damping=0.02"]
    rig = Rig(load_experiment(None, changes))
    rig.run(2.4, moving=True)
    rig.run(1.5)
    inertia, holding, delay = rig.errors()
    assert inertia < 0.15 and holding < 0.2 and delay < 0.004
    assert rig.simulator.state[:, :2] == pytest.approx(rig.target, abs=0.01)


def test_it_follows_a_payload_that_comes_and_goes():
    experiment = load_experiment("pick_and_place", ["task.start=[[0.8, 1.2], [0.2, 0.6]]"])
    rig = Rig(experiment, gripping=False)
    rig.run(1.0)
    for closed in (True, False, True):
        rig.simulator.grip(closed)
        rig.run(0.3)
        assert rig.errors()[1] < 0.4  # the heaviest payload adds 1.3 N m, and friction hides 0.3


def test_on_a_level_arm_the_next_move_shows_a_new_payload():
    rig = Rig(load_experiment("wide_range"), gripping=False)
    rig.run(1.8, moving=True)
    rig.simulator.grip(True)
    rig.run(1.8, moving=True)
    assert rig.errors()[0] < 0.2


def test_ten_minutes_at_rest_leave_it_sound():
    rig = Rig(load_experiment(), count=4, engine="batched")
    rig.run(1.2, moving=True)
    rig.run(600)
    assert (np.linalg.eigvalsh(rig.state["covariance"]) > -1e-12).all()
    assert rig.simulator.state[:, :2] == pytest.approx(rig.target, abs=0.01)
    rig.run(1.8, moving=True)
    assert rig.errors()[0] < 0.15


def test_lost_and_garbled_readings_do_not_spoil_it():
    rig = Rig(load_experiment())
    rig.run(1.2, moving=True)
    for _ in range(4):
        rig.run(0.2, moving=True)
        rig.simulator.step(rig.state["torque"])  # a period that the controller misses
        rig.run(0.2)
        rig.simulator.measured[:, 2] += 5.0
    rig.run(1.2, moving=True)
    inertia, _, delay = rig.errors()
    assert inertia < 0.15 and delay < 0.004


def test_the_covariance_follows_the_textbook_equations():
    random = np.random.default_rng(0)
    root = random.normal(size=(SIZE, SIZE))
    record = np.zeros((), STATE_DTYPE)
    record["covariance"] = root @ root.T
    record["slopes"][:, 4:] = random.normal(size=(2, SIZE - 4))
    record["reading"] = random.normal(size=4)
    state = plain(record)
    period = 0.1
    noise = (0.1, 0.2, 0.3, 0.4)
    kalman.propagate(state, period)
    kalman.correct(state, noise)

    transition = np.eye(SIZE)
    transition[:2, 2:4] += period * np.eye(2)
    transition[:2] += period**2 / 2 * record["slopes"]
    transition[2:4] += period * record["slopes"]
    covariance = transition @ record["covariance"] @ transition.T
    gain = covariance[:, :4] @ np.linalg.inv(covariance[:4, :4] + np.diag(noise))
    change = gain @ record["reading"]
    assert state.mean == pytest.approx(change)
    tempered = 0.65 * change * ~np.isin(np.arange(SIZE), (0, 1, 2, 3, LOAD, LOAD + 1))
    expected = covariance - gain @ covariance[:4] + np.outer(tempered, tempered)
    assert np.array(state.covariance) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["lab_arm", "pick_and_place"])
def test_wild_readings_give_finite_torques(name):
    experiment = load_experiment(name)
    random = np.random.default_rng(0)
    for scale in (1.0, 100.0, 1e90):
        adapter = Adapter(model_for(experiment), limits_for(experiment), AdaptiveGains())
        for reading in scale * random.standard_cauchy((300, 4)):
            adapter.read(tuple(reading), (0.0, 0.0))
            assert np.isfinite(adapter.observe()).all()
            torque = adapter.send(adapter.steer())
            assert (np.abs(torque) <= experiment.nominal_arm.torque_limit).all()
