import subprocess
import sys

import numpy as np
import pytest
from generated_arms import record

from sim2arm.errors import InputError
from sim2arm.experiment import load_experiment
from sim2arm.identification.excitation import Excitation


@pytest.mark.parametrize("gravity", ["[0, 0, -9.81]", "[9.81, 0, 0]", "[-9.81, 0, 0]"])
@pytest.mark.parametrize("masses", [(0.6, 1.4), (1.4, 0.6)])
def test_it_stays_gentle_on_an_arm_far_from_its_urdf(gravity, masses):
    experiment = load_experiment(None, [f"arm.gravity={gravity}", "arm.torque_limit=[25, 10]"])
    truth = experiment.nominal_arm.nominal.copy()
    truth["mass"], truth["delay"], truth["velocity_noise"] = masses, 0.03, 0.02
    rows, limit_reached = record(experiment, truth, 24.0, start=[0.8, -1.0])
    assert not limit_reached
    assert abs(rows[:, 1:3]).max() < np.pi / 2
    assert abs(rows[:, 3:5]).max() < 4.0
    assert np.ptp(rows[300:-300, 1:3], axis=0).min() > 0.5
    assert rows[-1, 1:3] == pytest.approx([0.8, -1.0], abs=0.15)


def test_a_reading_that_is_not_finite_gives_no_torque():
    with pytest.raises(InputError, match="finite"):
        Excitation(load_experiment())(0.0, [0.0, np.nan], [0.0, 0.0])


def test_it_needs_only_what_a_robot_has():
    check = "import sys, sim2arm.identification.excitation; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", check], text=True).split()
    assert not {"numba", "scipy", "pandas", "pybullet", "torch"} & set(loaded)
