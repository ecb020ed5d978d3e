"""From what preflight finds to an experiment's file, and from that file to `deploy`."""

import math
import shutil

import numpy as np
import pytest
from hil_rig import write_report
from simulated_arm import Bench

from sim2arm import load_experiment, load_policy
from sim2arm.cli.main import main
from sim2arm.cli.support.arm_options import port_overrides
from sim2arm.control.policy_file import SHIPPED_POLICY
from sim2arm.experiment.editing import save_overrides
from sim2arm.hardware.drivers.cubemars.emulator import EmulatedBus
from sim2arm.hardware.preflight.wiring_faults import Miswired, outside_limits
from sim2arm.hardware.safety.limits import SafetyLimits


def remedied(fault, *wiring):
    bench = Bench(f"hardware.emulator.faults=[{fault}]", *wiring)
    assert not bench.try_enable()
    remedies = bench.arm_controller.fault.remedies
    return {case: load_experiment(None, [each]).hardware for case, each in remedies.items()}


def test_each_remedy_starts_from_the_present_wiring():
    signs = remedied("flipped_sign", "hardware.sign=[-1,1]")
    assert {case: each.sign for case, each in signs.items()} == {
        "shoulder moved as announced, so elbow is reversed": (-1, -1),
        "shoulder moved the other way, so it is reversed": (1, 1),
    }
    (swapped,) = remedied("swapped_joints", "hardware.cubemars.ids=[7,9]").values()
    assert swapped.cubemars.ids == (9, 7)
    (turned,) = remedied("whole_turn", "hardware.offset=[0.5,0.25]").values()
    assert turned.offset == pytest.approx((0.5 - math.tau, 0.25))


def test_whole_turns_are_taken_off_both_joints_and_nothing_else_is():
    limits = SafetyLimits(load_experiment())
    for elbow, turns in ((-11.0, 2), (2.92, 0), (3.1, 0)):
        (remedy,) = outside_limits(limits, np.array([4.0, elbow]), 0).remedies.values()
        offset = load_experiment(None, [remedy]).hardware.offset
        assert offset == pytest.approx((-math.tau, turns * math.tau))
    assert not isinstance(outside_limits(limits, np.array([0.0, 3.1]), 1), Miswired)


@pytest.mark.parametrize(
    ("axes", "announced"),
    [
        (("0 0 1", "0 0 1"), "+z of base_link: shoulder counter-clockwise, and then elbow counter"),
        (("0 0 -1", "0 0 1"), "+z of base_link: shoulder clockwise, and then elbow counter"),
        (("0 0 1", "0 0 -1"), "shoulder counter-clockwise, and then elbow clockwise"),
    ],
)
def test_the_announcement_is_what_a_bystander_sees(tmp_path, axes, announced):
    urdf = load_experiment().arm.urdf.replace('xyz="0 0 1"', 'xyz="{}"').format(*axes)
    (tmp_path / "arm.urdf").write_text(urdf)
    bench = Bench(f"arm.urdf={tmp_path / 'arm.urdf'}")
    bench.arm_controller.enable()
    bench.run(5, until=lambda: abs(bench.position[0]) > 0.01)
    assert announced in bench.arm_controller.message and bench.position[0] > 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "section", ["", "hardware:", "Hardware: {SIGN: [1, 1], CubeMars: {ids: [1, 2]}}"]
)
def test_saving_the_wiring_changes_nothing_else(tmp_path, encoding, section):
    path, state_filter = tmp_path / "mine.yaml", tmp_path / "link.yaml"
    text = f"# Mine\r\ntest:\r\n  delay: 1e-3  # größer\r\n{section}\r\n"
    path.write_bytes(text.encode(encoding))
    state_filter.symlink_to(path)
    wiring = [*port_overrides("/dev/a: #1"), "hardware.sign=[1,-1]"]
    expected = load_experiment(path, wiring).model_dump()
    save_overrides(state_filter, wiring)
    assert load_experiment(path).model_dump() == expected
    assert "delay: 1e-3  # größer" in path.read_text(encoding="utf-8")


def test_a_port_is_a_socketcan_name_or_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    can, serial = (load_experiment(None, port_overrides(p)).hardware for p in ("can1", "a/b"))
    assert (can.cubemars.interface, can.cubemars.channel) == ("socketcan", "can1")
    assert (serial.cubemars.interface, serial.cubemars.channel) == ("slcan", f"{tmp_path}/a/b")


def test_the_emulator_replaces_only_the_port_of_a_killed_one(tmp_path):
    port = tmp_path / "motors"
    bench = Bench(*port_overrides(str(port)), "hardware.cubemars.motor=ak80-6-v1.1")
    port.symlink_to("/dev/pts/999999")
    bus = EmulatedBus(bench.plant, bench.experiment.hardware.cubemars)
    with pytest.raises(ValueError, match="File exists"):
        EmulatedBus(bench.plant, bench.experiment.hardware.cubemars)
    assert port.exists()
    bus.close()


def test_bad_input_is_named_before_anything_starts(tmp_path, capsys, monkeypatch):
    def refusal(*words):
        assert main([str(word) for word in words]) == 2
        return capsys.readouterr().err

    monkeypatch.chdir(tmp_path)
    assert "Did you mean 'elbow'" in refusal("emulate", "--reversed", "elbo")
    assert "must be positive" in refusal("emulate", "--mass", "0")
    assert "file of your own" in refusal("preflight", "lab_arm", "--save")
    shutil.copy(SHIPPED_POLICY, "policy.npz")
    deploy = "deploy", tmp_path, "--port", tmp_path / "none", "--goals", 1
    assert "first run sim2arm evaluate" in refusal(*deploy)
    write_report(tmp_path / "report.json", load_policy(), passed=False)
    assert "did not pass" in refusal(*deploy)
    write_report(tmp_path / "report.json", load_policy())
    assert "for `reach` only" in refusal(*deploy, "--set", "task.kind=pick_and_place")
    assert "would replace the report" in refusal(*deploy, "--out", tmp_path, "--overwrite")
    assert not (tmp_path / "runs").exists()
