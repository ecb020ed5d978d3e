"""One simulated arm whose URDF is wrong, and a recording of it."""

from pathlib import Path

import numpy as np
import pytest
from generated_arms import record

from sim2arm.experiment import load_experiment


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[3] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public recordings and URDFs are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def experiment():
    return load_experiment("vertical_arm")


@pytest.fixture(scope="session")
def truth(experiment):
    values = experiment.nominal_arm.nominal.copy()
    values["mass"] *= [1.3, 0.8]
    values["damping"], values["friction"] = [0.06, 0.02], [0.15, 0.05]
    values["load_friction"], values["delay"] = [0.0, 0.1], 0.013
    values["position_noise"], values["velocity_noise"] = 3e-4, 0.02
    return values


@pytest.fixture(scope="session")
def _recording(experiment, truth):
    return record(experiment, truth, 20.0)[0]


@pytest.fixture
def rows(_recording):
    """Columns: time, pos1, pos2, vel1, vel2, tau1, tau2."""
    return np.array(_recording)
