"""Preflight and record on arms that are 40% off their URDF, sticky, and later than guessed."""

import pytest
from generated_arms import generated_urdf
from simulated_arm import Bench

from sim2arm.cli.main import main
from sim2arm.files import SHARE

LAB, VERTICAL = ((SHARE / "urdf" / f"{name}_arm.urdf").read_text() for name in ("lab", "vertical"))
URDFS = {"vertical": VERTICAL, "generated": generated_urdf(1)}
URDFS["damped"] = LAB.replace('damping="0.05"', 'damping="2"')


def unlike(mass):
    changes = f"mass={{fixed: {mass}, factor: true}}", "delay=0.025", "motor_gain=1"
    return ["hardware.emulator.dynamics=test", *(f"test.{each}" for each in changes)]


@pytest.fixture(scope="module")
def experiments(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arms")
    for name, text in URDFS.items():
        (folder / f"{name}.urdf").write_text(text)
        assert main(["init", str(folder / f"{name}.urdf"), "--out", str(folder / name)]) == 0
    return {name: folder / name / "experiment.yaml" for name in URDFS}


@pytest.mark.parametrize("name", URDFS)
@pytest.mark.parametrize("mass", [0.6, 1.4])
@pytest.mark.parametrize(
    ("fault", "verdict"),
    [("", "preflight passed"), ("flipped_sign", "opposite senses"), ("swapped_joints", "swapped")],
)
def test_preflight_gives_the_right_verdict(experiments, name, mass, fault, verdict):
    bench = Bench(*unlike(mass), f"hardware.emulator.faults=[{fault}]", source=experiments[name])
    assert bench.try_enable() == (not fault)
    assert verdict in bench.arm_controller.message


def test_record_allows_for_the_delay_that_preflight_measures(tmp_path):
    changes = [*unlike(0.6), "task.rate=200", "randomization.delay=0.005"]
    options = [f"--set={each}" for each in changes]
    assert main(["record", "--simulate", "--duration=5", f"--out={tmp_path}", *options]) == 0
    requests = [row.split(",")[7] for row in (tmp_path / "recording.csv").read_text().split()[1:]]
    assert max(abs(float(each)) for each in requests if each) < 4  # unstable, it saturates at 5
