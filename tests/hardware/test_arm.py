"""What is safe to try on a real arm: `pytest tests/hardware/test_arm.py --arm DIR`.

Without that option the same tests run on the emulator, through each driver.
"""

import os
from pathlib import Path

import numpy as np
import pytest
from hil_rig import DRIVERS, PATIENT, Arm, Rig

from sim2arm.ros.launch.graph import Options, processes

pytestmark = pytest.mark.realtime


def pytest_generate_tests(metafunc):
    kinds = ["real"] if metafunc.config.getoption("--arm") else DRIVERS
    metafunc.parametrize("arm", kinds, indirect=True, scope="module")


@pytest.fixture(scope="module")
def arm(request, tmp_path_factory):
    out = tmp_path_factory.mktemp("arm")
    if request.param != "real":
        # Also the state topic's healthy oddities, at its fastest.
        odd = ["hardware.emulator.faults=[shuffled, best_effort]", "hardware.emulator.rate=1000"]
        with Rig(out, request.param, *PATIENT, *odd) as rig:
            rig.start_nodes()
            yield rig
        return
    folder = Path(request.config.getoption("--arm"))
    policy, wiring = folder / "policy.npz", folder / "experiment.yaml"
    experiment = str(wiring) if wiring.exists() else ""
    options = Options(str(policy), experiment, str(folder / "report.json"), str(out))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROS_DOMAIN_ID", os.environ["SIM2ARM_USER_DOMAIN_ID"])
        with Arm(policy) as real:
            nodes = [
                real.start(p.executable, **p.parameters) for p in processes("hardware", options)
            ]
            real.until(lambda: real.mode or nodes[-1].poll() is not None)
            assert real.mode, nodes[-1].output
            yield real


def efforts(arm, seconds=0.3):
    seen = []
    arm.state = None
    arm.until(lambda: arm.state)
    arm.spin(seconds, lambda: seen.append(list(arm.state.effort)))
    return abs(np.array(seen))


def test_a_goal_gives_no_torque_before_enable(arm):
    arm.send_goal(arm.near())
    arm.until(lambda: arm.goal_status)
    assert arm.mode == "disabled" and not efforts(arm).any()


def test_enable_checks_the_arm_takes_up_no_old_goal_and_holds_its_place(arm):
    arm.start_running()
    place = np.array(arm.state.position)
    arm.spin(0.7)
    assert "refused" in [status.name for status in arm.goal_status]
    assert abs(arm.state.position - place).max() < 0.06 and not arm.faults


def test_it_reaches_a_near_goal(arm):
    arm.reach(arm.near())


def test_the_stop_input_latches_until_it_is_released_and_the_arm_enabled(arm):
    arm.press_stop()
    assert "stop input" in arm.await_fault()
    assert "stop input" in arm.enable().message
    arm.press_stop(False)
    arm.spin(0.3)
    assert arm.mode == "fault"
    arm.start_running()
    arm.reach(arm.near())


def test_disable_ends_with_no_torque(arm):
    assert arm.enable(False).success
    arm.until(
        lambda: arm.mode == "disabled" and efforts(arm).max() < 0.05 * arm.policy.torque_limit.max()
    )
