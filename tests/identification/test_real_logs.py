"""The public recordings of a real geared arm."""

import numpy as np
import pytest

from sim2arm.experiment import load_experiment
from sim2arm.identification.fit.prediction import Model, prediction_rms
from sim2arm.identification.identify import identify
from sim2arm.identification.reading import read_logs


@pytest.fixture(scope="module")
def logs(shared_data, experiment):
    return {
        part: read_logs(
            sorted(shared_data.glob(f"recordings/{part}/*.csv")), experiment.nominal_arm
        )
        for part in ("fit", "validate")
    }


def test_the_published_model_gives_the_published_errors(experiment, logs):
    arm, rotor = experiment.nominal_arm, 7.66e-5
    values = arm.nominal.copy()
    mass, center = np.array([0.5594, 0.6043]), np.array([0.3, 0.1838])
    # Its rotors add 37, -6 and 36 of theirs to M11, M12 and M22. Its friction is cf atan(100 v).
    about_joints = np.array([0.05347, 0.02392 - 6 * rotor])
    values["mass"], values["center_of_mass"] = mass, center
    values["inertia"] = (about_joints - mass * center**2) * arm.nominal["mass"] / mass
    values["rotor_inertia"], values["damping"] = [43 * rotor, 42 * rotor], 0.001
    values["friction"], values["load_friction"] = np.array([0.093, 0.078]) * np.arctan(100), 0
    errors = [prediction_rms(Model(arm, values), log) for log in logs["fit"] + logs["validate"]]
    assert errors == pytest.approx([0.201, 0.034, 0.104, 0.048, 0.295, 0.107], rel=0.1)


def test_a_fit_from_rough_guesses_predicts_logs_that_it_has_not_seen(experiment, logs, tmp_path):
    urdf = experiment.arm.urdf.replace("<dynamics", "<unused")
    for fitted, guess in {"-0.3005": "-0.15", "-0.1787": "-0.1", "0.5268": "1.0"}.items():
        urdf = urdf.replace(fitted, guess)
    (tmp_path / "arm.urdf").write_text(urdf)
    (tmp_path / "guess.yaml").write_text("arm: {urdf: arm.urdf}")
    result = identify(load_experiment(tmp_path / "guess.yaml"), logs["fit"], logs["validate"])
    assert not result.problems
    assert sum(each.rms for each in result.validation) <= 0.28
