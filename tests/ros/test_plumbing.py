"""The parts of the nodes that need no running graph."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sim2arm.errors import InputError
from sim2arm.hardware.velocity import VelocityEstimator
from sim2arm.ros.launch.graph import NAMESPACE, Options, processes, split_overrides
from sim2arm.ros.policy.pacing import Decimator, Lateness
from sim2arm.ros.runtime.isolation import claim_arm, free_namespace, stay_on_this_computer
from sim2arm.ros.runtime.parameters import check_node_names, like

ROOT = Path(__file__).parents[2]
MS = 1_000_000


@pytest.mark.parametrize("rate", [49.7, 50, 50.3, 100, 125, 333, 500, 1000])
def test_any_state_rate_is_decimated_to_the_policys(rate):
    jitter = np.random.default_rng(0).uniform(-0.03, 0.03, int(20 * rate))
    instants = ((np.arange(len(jitter)) + jitter) / rate * 1e9).astype(int).tolist()
    gaps = np.diff(list(filter(Decimator(0.02).is_due, instants))) * 1e-9
    assert gaps.mean() == pytest.approx(0.02, rel=0.01)
    assert abs(gaps - 0.02).max() <= min(1.1 / rate, 0.0105)


def test_a_backlog_is_late_but_another_computers_clock_is_not():
    lateness, skew = Lateness(0.02), 7000 * MS
    assert not lateness.is_late(0, skew)
    assert lateness.is_late(20 * MS, skew + 500 * MS)
    assert not lateness.is_late(500 * MS, skew + 501 * MS)
    stepped = [lateness.is_late(k * 20 * MS, 2 * skew + k * 20 * MS) for k in range(30, 60)]
    assert stepped[0] and not any(stepped[15:])


def test_fast_state_averages_the_noise_out_of_an_estimated_velocity():
    estimator, random, estimates = VelocityEstimator(0.02), np.random.default_rng(0), []
    for k in range(2000):
        estimator.add(k * MS, [2e-3 * k + random.normal(0, 1e-3), 0.0])
        estimates.append(estimator.velocity()[0])
    assert np.mean(estimates[20:]) == pytest.approx(2.0, abs=0.01)
    assert np.std(estimates[20:]) < 0.6 * np.sqrt(2) * 1e-3 / 0.02  # beats one difference


def test_parameters_take_the_type_of_their_default():
    assert repr([like("a", 5, 1.0), like("a", 5.0, 1), like("a", 5, "")]) == "[5.0, 5, '5']"
    for value, default in [(5.5, 1), (True, 1.0), (1, False), (float("nan"), 1.0), ([1], [])]:
        with pytest.raises(InputError, match="the parameter a must be"):
            like("a", value, default)


def test_overrides_are_split_only_before_a_key():
    text = " a.b=1, test.mass={uniform: [1, 2], factor: true};c=x y "
    assert split_overrides(text) == ["a.b=1", "test.mass={uniform: [1, 2], factor: true}", "c=x y"]


@pytest.mark.parametrize(
    ("section", "refused"),
    [
        ("/sim2arm/policy", False),
        ("/**", False),
        ("/**/policy", False),
        ("/sim2arm/simulator", False),
        ("controller_manager", False),
        ("/sim2arm/polcy", True),
        ("/sim2arm/policy_node", True),
        ("policy", True),  # ROS reads this as /policy
    ],
)
def test_a_parameter_file_for_a_misspelt_node_is_refused(tmp_path, section, refused):
    (tmp_path / "p.yaml").write_text(f"{section}:\n  ros__parameters:\n    policy: a.npz\n")
    arguments = ["--ros-args", "--params-file", str(tmp_path / "p.yaml")], "policy", "/sim2arm"
    if refused:
        with pytest.raises(InputError, match="this node is /sim2arm/policy"):
            check_node_names(*arguments)
    else:
        assert check_node_names(*arguments) is None


@pytest.mark.parametrize(
    ("given", "network", "expected"),
    [("SUBNET", False, "LOCALHOST"), ("OFF", False, "OFF"), ("SUBNET", True, "SUBNET")],
)
def test_topics_stay_on_this_computer_unless_asked(monkeypatch, given, network, expected):
    environment = {"ROS_AUTOMATIC_DISCOVERY_RANGE": given} | Options(network=network).environment
    monkeypatch.setattr(os, "environ", environment)
    stay_on_this_computer()
    assert environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] == expected


@pytest.mark.parametrize("middleware", ["rmw_zenoh_cpp", "rmw_unheard_of"])
def test_a_middleware_that_cannot_be_confined_needs_the_network_switch(monkeypatch, middleware):
    environment = {"RMW_IMPLEMENTATION": middleware}
    monkeypatch.setattr(os, "environ", environment)
    with pytest.raises(
        InputError, match=f"{middleware} cannot be kept on this computer.*--network"
    ):
        stay_on_this_computer()
    environment |= Options(network=True).environment
    stay_on_this_computer()
    assert "ROS_AUTOMATIC_DISCOVERY_RANGE" not in environment


@pytest.mark.parametrize("words", [["up", "hil"], ["send", "enable"]])
def test_zenoh_is_refused_before_a_node_starts(words):
    environment = os.environ | {"RMW_IMPLEMENTATION": "rmw_zenoh_cpp"}
    command = [sys.executable, "-m", "sim2arm", *words]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.count("--network") == 1


@pytest.mark.parametrize("namespace", ["my arm", "2nd", "a//b", "/left-arm", "~", "ärm"])
def test_a_namespace_that_ros_would_refuse_is_named(namespace):
    with pytest.raises(InputError, match="no ROS name"):
        Options(namespace=namespace)
    assert all(Options(namespace=name) for name in ("", "/", "arm_2", "/lab/left/"))


def test_the_demo_keeps_away_from_a_running_arm(monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", str(1000 + os.getpid()))  # no node starts here
    with claim_arm(NAMESPACE):
        assert free_namespace() != NAMESPACE
    assert free_namespace() == NAMESPACE


@pytest.mark.parametrize("name", [path.name.split(".")[0] for path in ROOT.glob("launch/*.py")])
def test_each_launch_file_needs_only_the_systems_python_and_installed_executables(name):
    code = "import sim2arm.ros.launch.graph as g, sim2arm.ros.runtime.isolation"
    code += f"; g.processes({name!r}, {{}})"
    code = code.format("g.Options(policy='p.npz', report='r.json')")
    subprocess.run([sys.executable, "-S", "-c", code], env={"PYTHONPATH": ROOT / "src"}, check=True)
    for process in processes(name, Options(policy="p.npz", report="r.json")):
        assert os.access(ROOT / "scripts" / process.executable, os.X_OK)


def test_an_executable_runs_on_the_active_python_with_one_math_thread(tmp_path):
    python = tmp_path / "python3"
    python.write_text('#!/bin/sh\necho "$@"\n')
    python.chmod(0o755)
    command, path = [ROOT / "scripts/policy_node", "a b"], f"{tmp_path}:/usr/bin:/bin"
    output = subprocess.check_output(command, env={"PATH": path}, text=True)
    assert output == "-m sim2arm.ros policy_node a b\n"

    code = "import sim2arm.ros.runtime.parameters, numpy, os"
    code += "; print(len(os.listdir('/proc/self/task')))"
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"1\n"
