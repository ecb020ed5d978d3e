"""One set of hardware settings, however the arm is started."""

import sys

import pytest
from hil_rig import MOTORS, write_report
from ros_harness import PATIENCE, Probe

from sim2arm import load_experiment, load_policy
from sim2arm.cli.main import main
from sim2arm.cli.support.arm_options import port_overrides
from sim2arm.control.baselines import ComputedTorque, Gains
from sim2arm.control.deployment import check_outlasts_training, deployed_experiment
from sim2arm.control.policy_file import save_policy
from sim2arm.experiment.editing import save_overrides

BOX = ((-1, 1), (0, 1), (0, 0))


def policy_in(folder, beside, *trained_with):
    gains = Gains(4, 4, 10, 10, 1.5, 1.5, 0.01, 1, 1, 0.1)
    save_policy(ComputedTorque(load_experiment(None, trained_with), gains), folder / "policy.npz")
    (folder / "experiment.yaml").write_text(beside)
    return load_policy(folder / "policy.npz")


def test_each_layer_keeps_the_guard_settings_that_it_does_not_name(tmp_path):
    trained_with = "hardware.continuous_torque=[2,2]", "hardware.sign=[1,-1]", *MOTORS
    beside = (
        "hardware: {sign: [1, 1], workspace: [[-1, 1], [0, 1], [0, 0]], cubemars: {ids: [3, 4]}}"
    )
    policy = policy_in(tmp_path, beside + "\narm: {speed_limit: [4, 4]}", *trained_with)
    (tmp_path / "other").mkdir()
    (tmp_path / "other/link.npz").symlink_to(policy.path)
    (tmp_path / "other/empty.yaml").write_text("hardware: {}")
    spellings = [
        deployed_experiment(policy),
        deployed_experiment(load_policy(tmp_path)),
        deployed_experiment(load_policy(tmp_path / "other/link.npz")),
        deployed_experiment(policy, tmp_path / "experiment.yaml"),
        deployed_experiment(policy, tmp_path / "other/empty.yaml"),
        deployed_experiment(policy, "lab_arm"),
        deployed_experiment(policy, None, ["hardware={shadow: false}"]),
    ]
    for experiment in spellings:
        hardware = experiment.hardware
        assert (hardware.workspace, hardware.continuous_torque) == (BOX, (2, 2))
        assert (hardware.sign, hardware.cubemars.ids) == ((1, 1), (3, 4))
        assert hardware.cubemars.motor and experiment.arm.speed_limit == (4, 4)
    assert deployed_experiment(policy, None, ["hardware.workspace=null"]).hardware.workspace is None


def test_what_was_set_for_training_outlasts_the_file_that_training_began_from(tmp_path):
    changes = "randomization.payload={uniform: [0.3, 0.4]}", "task.kind=pick_and_place"
    policy = policy_in(tmp_path, "extends: lab_arm\ntask: {grip_time: 1}", *changes)
    experiment = deployed_experiment(policy)
    assert experiment.randomization == policy.experiment.randomization
    assert experiment.loaded_task.has_gripper and experiment.task.grip_time == 1


def test_preflight_keeps_the_workspace_beside_its_policy(tmp_path, capsys):
    policy = policy_in(tmp_path, "hardware: {workspace: [[-2, -1.5], [0, 1], [0, 0]]}")
    options = ["--simulate", "--policy", str(policy.path), "--out", str(tmp_path / "run")]
    assert main(["preflight", *options]) == 1
    assert "hardware.workspace" in capsys.readouterr().err


@pytest.mark.parametrize("spelling", ["deploy", "up", "node"])
def test_every_way_to_start_the_arm_reads_the_file_beside_the_policy(tmp_path, spelling):
    """The file names a driver that does not exist, so the node that has read it says so."""
    policy = policy_in(tmp_path, "hardware: {driver: beside}")
    path, report = str(policy.path), str(write_report(tmp_path / "report.json", policy))
    words = {"deploy": [path], "up": ["hardware", "--policy", path, "--report", report]}
    with Probe() as probe:
        if spelling == "node":
            child = probe.start("hardware_node", policy=path, report=report)
        else:
            command = [sys.executable, "-m", "sim2arm", spelling, *words[spelling]]
            child = probe.spawn([*command, "--namespace", probe.namespace], cwd=tmp_path)
        assert child.wait(PATIENCE) == 2 and "unknown driver 'beside'" in child.output
        assert "changes the policy's hardware.driver from" in child.output


def test_a_mapping_that_is_set_or_saved_keeps_the_keys_that_it_does_not_name(tmp_path):
    policy = policy_in(tmp_path, "hardware: {torque_fraction: 0.5, cubemars: {ids: [3, 4]}}")
    file = tmp_path / "experiment.yaml"
    for change in ("hardware={cubemars: {channel: can1}}", "hardware.cubemars={channel: can1}"):
        found = [deployed_experiment(policy, None, [change]), load_experiment(file, [change])]
        save_overrides(file, [change])
        for hardware in (each.hardware for each in (*found, load_experiment(file))):
            assert hardware.torque_fraction == 0.5
            assert (hardware.cubemars.ids, hardware.cubemars.channel) == ((3, 4), "can1")


def test_the_emulators_motors_are_no_default_for_a_real_port(tmp_path):
    emulated = *port_overrides(str(tmp_path / "motors")), *MOTORS
    policy = policy_in(tmp_path, "task: {}", *emulated)
    assert deployed_experiment(policy).hardware.cubemars.missing_keys()
    file = tmp_path / "experiment.yaml"
    save_overrides(file, emulated)
    real = tmp_path / "real.yaml"
    real.write_text("extends: experiment.yaml\nhardware: {cubemars: {channel: can0}}")
    for experiment in (
        load_experiment(file, port_overrides("can0")),
        load_experiment(real),
        deployed_experiment(policy, None, port_overrides("/dev/ttyACM0")),
        deployed_experiment(policy, real),
    ):
        assert experiment.hardware.cubemars.missing_keys()
    for changes in (
        [],
        port_overrides(str(tmp_path / "other")),
        [*MOTORS, *port_overrides("can0")],
    ):
        assert deployed_experiment(policy, None, changes).hardware.cubemars.motor


@pytest.mark.parametrize(
    ("beside", "change"),
    [
        ("hardware: {torque_fraction: 1}", "hardware.torque_fraction=0.5"),
        ("hardware: {cubemars: {ids: [1, 2]}}", "hardware={cubemars: {ids: [3, 4]}}"),
        ("arm: {speed_limit: [9, 9]}", "arm.speed_limit=[8,8]"),
    ],
)
def test_train_refuses_a_setting_that_the_file_in_its_folder_would_undo(
    tmp_path, capsys, beside, change
):
    file = tmp_path / "experiment.yaml"
    file.write_text(beside)
    assert main(["train", str(file), "--set", change, "--out", str(tmp_path)]) == 2
    assert f"{file} would undo --set" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [file]


def test_train_refuses_more_speed_than_the_file_in_its_folder_allows(tmp_path, capsys):
    file = tmp_path / "experiment.yaml"
    file.write_text("task: {speed_share: 0.6}")
    assert main(["train", str(file), "--set", "task.speed_share=0.8", "--out", str(tmp_path)]) == 2
    assert "task.speed_share above its 0.6" in capsys.readouterr().err


def test_train_takes_a_setting_that_the_file_repeats_or_omits(tmp_path):
    (tmp_path / "experiment.yaml").write_text("hardware: {torque_fraction: 0.5, sign: [1, -1]}")
    changes = ["hardware.torque_fraction=0.50", "hardware.timeout=0.1"]
    check_outlasts_training(load_experiment(None, changes), changes, tmp_path)
