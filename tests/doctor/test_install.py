"""`sim2arm doctor install`, in virtual environments that really lack or break something."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from bare_python import bare_python

from sim2arm import load_experiment
from sim2arm.doctor import install
from sim2arm.doctor.bus import check_bus

pytest.importorskip("rclpy", reason="ROS 2 is not installed")
ROOT = Path(__file__).parents[2]


def doctor(python, *arguments):
    command = [python, "-m", "sim2arm", "doctor", "install", *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert "Traceback" not in result.stderr
    return result.returncode, result.stdout


def test_a_missing_extra_is_a_problem_only_if_it_is_needed(tmp_path):
    python = bare_python(tmp_path)
    status, output = doctor(python, "--need", "hardware")
    assert status == 0 and "ok       extra [hardware]" in output
    assert "note     extra [train]" in output and 'pip install ".[train]"' in output
    status, output = doctor(python, "--need", "train")
    assert status == 1 and "PROBLEM  extra [train]" in output and "1 problem found" in output


def test_a_library_that_crashes_and_one_that_everything_needs_are_named(tmp_path):
    python = bare_python(tmp_path, without=["pydantic"])
    next(tmp_path.glob("lib/*/site-packages")).joinpath("onnx.py").write_text(
        "import os;os.abort()"
    )
    status, output = doctor(python)
    assert status == 1 and "No module named 'pydantic'" in output
    assert "PROBLEM  extra [export]: installed, but importing onnx fails" in output


def test_a_ros_for_another_python_is_named(tmp_path, monkeypatch):
    (tmp_path / "rclpy").mkdir()
    for name in ("__init__.py", "_rclpy_pybind11.cpython-39-x86_64-linux-gnu.so"):
        (tmp_path / "rclpy" / name).touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "rclpy")
    finding = install.check_ros()
    assert finding.is_problem and "built for Python 3.9," in finding.message
    next(tmp_path.glob("rclpy/*.so")).unlink()
    if "ros_wheels_bootstrapper" in sys.modules:
        assert "wheels are installed beside" in install.check_ros().message


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ROS_DOMAIN_ID", "seven"),
        ("ROS_AUTOMATIC_DISCOVERY_RANGE", "OFF"),
        ("RMW_IMPLEMENTATION", "rmw_absent_cpp"),
    ],
)
def test_a_setting_that_stops_every_node_is_named(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    finding = install.check_ros()
    assert finding.is_problem and variable in str(finding)


def test_ros2_run_on_a_python_without_the_libraries_is_named(tmp_path, monkeypatch):
    script = tmp_path / "install/lib/sim2arm/policy_node"
    script.parent.mkdir(parents=True)
    script.symlink_to(ROOT / "scripts/node")
    python = bare_python(tmp_path / "system", without=["pydantic"])
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    monkeypatch.setenv("PATH", f"{python.parent}:{os.environ['PATH']}")
    monkeypatch.delenv("SIM2ARM_PYTHON", raising=False)
    assert (
        b"needs pydantic: `sim2arm doctor" in subprocess.run([script], capture_output=True).stderr
    )
    (finding,) = install.check_executables()
    assert finding.is_problem and f"SIM2ARM_PYTHON={sys.executable}" in finding.fix
    monkeypatch.setenv("SIM2ARM_PYTHON", sys.executable)
    assert [each.level for each in install.check_executables()] == ["ok"]


def test_the_can_adapter_must_be_there(tmp_path):
    def levels(*settings):
        hardware = load_experiment(None, [f"hardware.{each}" for each in settings]).hardware
        return [finding.level for finding in check_bus(hardware)]

    serial = "cubemars.interface=slcan", f"cubemars.channel={tmp_path}/port"
    assert levels("cubemars.channel=absent0") == levels(*serial) == ["problem"]
    (tmp_path / "port").touch()
    assert levels(*serial) == ["ok"] and levels("driver=ros2_control") == []
