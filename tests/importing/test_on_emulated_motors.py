"""The stored PPO policy drives the emulated arm, through the nodes of `sim2arm up hil`."""

from pathlib import Path

import pytest
from hil_rig import PATIENT, Rig

pytestmark = pytest.mark.realtime


def test_an_imported_policy_reaches_a_goal(tmp_path):
    policy = Path(__file__).parents[1] / "stored/imported_v2.npz"
    with Rig(tmp_path, "ros2_control", *PATIENT, policy=str(policy)) as rig:
        rig.start_nodes()
        rig.start_running()
        rig.reach(rig.near(0.5))
