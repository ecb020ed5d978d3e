"""A person's stop counts wherever the arm is driven from, and before it has started."""

import csv
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hil_rig import PATIENT, Rig

from sim2arm.cli.main import main
from sim2arm.cli.support.arm_options import hearing_stops
from sim2arm.errors import RunError
from sim2arm.ros.safety import stop_socket

pytestmark = pytest.mark.realtime


def send(rig, *words):
    return main(["send", *words, "--namespace", rig.namespace])


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("hil"), "cubemars", *PATIENT) as rig:
        rig.until(lambda: rig.emulator_status)
        yield rig


def momentary_stop(rig):
    assert send(rig, "stop") == send(rig, "stop", "--clear") == 0
    return "the stop input was pressed"


def disable(rig):
    rig.enable(False)
    return "disabled on request"


@pytest.mark.parametrize("stop", [momentary_stop, disable])
def test_the_automatic_enable_of_deploy_undoes_no_stop(rig, stop, tmp_path):
    rig.start_nodes()
    try:
        cause = stop(rig)
        settings = rig.graph["policy_node"].parameters | {"out": str(tmp_path), "goals": 1}
        evaluator = rig.start("evaluator_node", hardware=True, enable=True, **settings)
        rig.until(lambda: evaluator.poll() is not None)
    finally:
        rig.hardware.stop()
    assert evaluator.returncode == 1 and cause in evaluator.output
    assert ",starting," not in (rig.run / "events.csv").read_text()


@pytest.mark.parametrize(("command", "mode"), [("preflight", "preflight"), ("record", "running")])
def test_send_stop_ends_a_command_that_runs_no_node(rig, command, mode, tmp_path):
    settings = [f"--set={each}" for each in rig.graph["emulator_node"].parameters["set"]]
    options = ["--namespace", rig.namespace, "--out", str(tmp_path), *settings]
    child = rig.spawn([sys.executable, "-m", "sim2arm", command, *options])
    events = tmp_path / "events.csv"
    rig.until(
        lambda: (events.exists() and f",{mode}," in events.read_text()) or child.poll() is not None,
        every=0.02,
    )
    assert send(rig, "stop") == 0
    assert child.wait(rig.patience) == 1 and "the stop input was pressed" in child.output
    *_, before, last = csv.DictReader(events.read_text().splitlines())
    assert (before["mode"], last["mode"]) == (mode, "fault")
    rig.until(lambda: rig.motors()[-1]["damping1"] == 0)  # the motors are off


def test_a_stop_reaches_every_listener_although_one_does_not_answer(rig, monkeypatch):
    monkeypatch.setattr(stop_socket, "_CONFIRM_TIMEOUT", 0.01)
    with hearing_stops(rig) as first, hearing_stops(rig) as second:
        with pytest.raises(RunError, match="has not confirmed"):
            stop_socket.send_stop(rig.namespace, stop_socket.PRESS)
        assert list(first()) == list(second()) == [stop_socket.PRESSED]
        assert not stop_socket.send_stop(rig.namespace, stop_socket.CLEAR)


@pytest.mark.parametrize("network", ["", "1"])
def test_a_local_preflight_does_not_keep_a_stop_from_a_remote_arm(rig, network, monkeypatch):
    started = []
    monkeypatch.setenv("SIM2ARM_NETWORK", network)
    monkeypatch.setattr(
        "sim2arm.ros.launch.supervisor.run_to_the_end", lambda nodes, _: started.extend(nodes) or 0
    )
    with hearing_stops(rig) as stops, ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send, rig, "stop")
        rig.until(lambda: list(stops()) or sending.done(), every=0.01)
        assert sending.result() == 0
    assert [node.executable for node in started] == ["send_node"] * bool(network)
