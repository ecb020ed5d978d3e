import numpy as np
import pytest
from simulated_arm import HANGING, Bench

from sim2arm import load_experiment
from sim2arm.cli.main import main

CAUSES = {
    "flipped_sign": "a sign is flipped: shoulder and elbow",
    "reversed_torque": "a sign is flipped: shoulder turns against",
    "swapped_joints": "the joints are swapped",
    "swapped_commands": "the joints are swapped",
    "whole_turn": "a whole turn off. Add -6.2832",
    "velocity_scale": "velocity scale",
    "blocked": "does not move",
    "no_state": "no fresh state",
}


def drawn(seed, hanging):
    start = np.random.default_rng(seed).uniform(-1.5, 1.5, 2).tolist()
    dynamics = ("training", "test")[seed % 2]
    arm = HANGING if hanging else [f"hardware.emulator.start={start}"]
    return [*arm, f"hardware.emulator.seed={seed}", f"hardware.emulator.dynamics={dynamics}"]


@pytest.mark.parametrize("hanging", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_a_healthy_arm_passes_and_its_figures_are_the_true_ones(seed, hanging):
    bench = Bench(*drawn(seed, hanging), cleared=load_experiment(None, drawn(seed, hanging)))
    start = bench.position
    preflight_result, true = (
        bench.enable().arm_controller.preflight_result,
        bench.plant.parameters[0],
    )
    # Two uniform rods of 0.5 m, and a point mass at the tip.
    (first, second), payload, cos = (
        true["mass"],
        true["payload"],
        np.cos(preflight_result.position[1]),
    )
    elbow = second / 12 + payload / 4
    shoulder = first / 12 + elbow + (second + payload) / 4 + (second / 4 + payload / 2) * cos
    assert preflight_result.inertia == pytest.approx(
        [shoulder, elbow] / true["motor_gain"], rel=0.15
    )
    assert preflight_result.delay == pytest.approx(true["delay"], abs=0.005)
    assert preflight_result.rate == pytest.approx(200, rel=0.02)
    assert bench.now < 8 and abs(bench.position - start).max() < 0.3
    assert abs(bench.commands()[:, 1:3]).max() <= 0.3 * bench.experiment.nominal_arm.torque_limit[0]


@pytest.mark.parametrize("hanging", [False, True])
@pytest.mark.parametrize("fault", CAUSES)
def test_each_fault_is_named_and_leaves_the_arm_where_it_was(fault, hanging):
    for seed in range(2):
        bench = Bench(*drawn(seed, hanging), f"hardware.emulator.faults=[{fault}]")
        start = bench.position
        assert not bench.try_enable() and CAUSES[fault] in bench.arm_controller.message
        failed = bench.now
        assert abs(bench.run(1)[:, :2] - start).max() < 0.3
        assert not bench.commands(failed + 1e-9)[:, 1:3].any()


@pytest.mark.parametrize("start", ["[0, 0]", "[0.9, 0.4]"])
def test_built_in_gravity_compensation_is_named(start):
    faults = "hardware.emulator.faults=[gravity_compensation]"
    bench = Bench(*HANGING, faults, f"hardware.emulator.start={start}")
    assert (
        not bench.try_enable() and "built-in gravity compensation" in bench.arm_controller.message
    )


def test_an_arm_that_rests_on_its_stop_is_supported_and_passes(tmp_path):
    urdf = load_experiment().arm.urdf.replace('lower="-3.141592653589793"', 'lower="0.5"')
    (tmp_path / "arm.urdf").write_text(urdf)
    task = ["task.start=[[0.8, 1.5], [-1, 1]]", "task.goal_bearing=[1, 2]"]
    bench = Bench(*HANGING, *task, f"arm.urdf={tmp_path / 'arm.urdf'}")
    assert bench.position[0] == pytest.approx(0.5)
    assert bench.enable().arm_controller.preflight_result.response.inertia_ratios == pytest.approx(
        [1, 1], abs=0.25
    )


@pytest.mark.parametrize("fault", ["", "flipped_sign"])
def test_where_the_links_do_not_couple_the_elbow_moves_to_show_the_sign(fault):
    bench = Bench("hardware.emulator.start=[0, 2.3]", f"hardware.emulator.faults=[{fault}]")
    assert bench.try_enable() == (not fault)
    assert bench.position[1] < 2.1 and (
        not fault or "sign is flipped" in bench.arm_controller.message
    )


@pytest.mark.parametrize(
    ("change", "figure"),
    [
        ("test.delay=0.08", "the delay is 80 ms, and the range ends at 40"),
        ("test.payload=1.5", "effective inertia of elbow"),
        ("test.motor_gain=3", "effective inertia of shoulder"),
        ("hardware.emulator.rate=34", "rate is 3"),
    ],
)
def test_a_policy_is_refused_on_an_arm_outside_its_ranges(change, figure):
    bench = Bench("hardware.emulator.dynamics=test", change, cleared=load_experiment())
    for _ in range(2):
        assert not bench.try_enable() and figure in bench.arm_controller.message


def test_the_command_needs_no_policy_and_its_status_tells_the_verdict(tmp_path, capsys):
    def preflight(*options):
        status = main(["preflight", "--simulate", "--out", str(tmp_path), "--overwrite", *options])
        return status, "".join(capsys.readouterr())

    status, said = preflight()
    assert status == 0 and said.index("stand clear") < said.index("preflight passed")
    status, said = preflight("--set", "hardware.emulator.faults=[swapped_joints]")
    assert status == 1 and "swapped" in said
    assert preflight("--set", "hardware.shadow=true")[0] == 2
    assert preflight("--set", "hardware.emulator.faults=[typo]")[0] == 2
