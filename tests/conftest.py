"""Settings for every test: one math thread, and ROS traffic that stays private and on loopback."""

import os

import pytest

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
# A real arm is on the user's own domain, which only its tests may ask for.
os.environ.setdefault("SIM2ARM_USER_DOMAIN_ID", os.environ.get("ROS_DOMAIN_ID", "0"))
# Each of xdist's workers gets a domain of its own: /clock and the default namespace are shared.
_worker = os.environ.get("PYTEST_XDIST_WORKER")
_slot = os.getppid() + int(_worker.removeprefix("gw")) if _worker else os.getpid()
os.environ["ROS_DOMAIN_ID"] = str(70 + _slot % 30)
os.environ.pop("SIM2ARM_NETWORK", None)
# As on a robot. Loading numba would add half a second to each of a hundred policy nodes.
os.environ.setdefault("SIM2ARM_COMPILED", "0")
for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(_variable, "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "identification" or item.path.name == "test_any_plant.py":
            item.add_marker("background")


def pytest_addoption(parser):
    parser.addoption(
        "--arm",
        metavar="DIR",
        help="MOVE THE REAL ARM in tests/hardware/test_arm.py; DIR holds policy.npz, report.json "
        "and, if the wiring is not in the policy, experiment.yaml",
    )
