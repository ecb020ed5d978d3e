import math

import numpy as np
import pytest
from simulated_arm import HANGING, Bench, constant

from sim2arm import InputError, load_experiment, load_policy
from sim2arm.hardware.controller import Mode
from sim2arm.hardware.safety.limits import Fault


def following(policy, goal):
    return lambda state: policy(state.position, state.velocity, goal)


def moving(bench):
    """Get the arm going, and return the controller that keeps it going."""
    controller = bench.enable().toward([1.4, 1.0])
    bench.run(0.7, controller)
    assert bench.velocity[0] > 1 and not bench.faulted
    return controller


def test_nothing_reaches_the_motors_before_enable_or_in_shadow_mode():
    for bench in (Bench(), Bench("hardware.shadow=true")):
        if bench.experiment.hardware.shadow:
            bench.arm_controller.enable()
            assert bench.arm_controller.mode is Mode.SHADOW
        for _ in range(50):
            bench.run(bench.period)
            bench.arm_controller.command(np.array([3.0, 3.0]))
        bench.arm_controller.close()
        assert not bench.sent


def test_torque_ramps_in():
    bench = Bench().enable()
    bench.plant.set_faults(["blocked"])
    began = bench.now
    bench.run(0.1, constant(5, -5))
    times, first, second = bench.commands(began + 2 * bench.period).T[:3]
    assert (abs(first) <= 5 * (times - began) / 0.5).all() and (np.diff(first) >= 0).all()
    assert first[-1] > 0.5 and second[-1] == -first[-1]


@pytest.mark.parametrize("dynamics", ["nominal", "training", "test"])
def test_the_shipped_policy_gets_exactly_its_torques(dynamics):
    bench, policy = Bench(f"hardware.emulator.dynamics={dynamics}").enable(), load_policy()
    bench.run(0.6, following(policy, None))
    for goal in policy.task.sample_goals(np.random.default_rng(3), 5):
        asked, began, held = [], bench.now, tuple(bench.arm_controller.state_filter.torque)

        def controller(state, asked=asked, goal=goal):
            asked.append(policy(state.position, state.velocity, goal))
            return asked[-1]

        bench.run(3, controller)
        assert not bench.faulted, bench.arm_controller.message
        assert np.linalg.norm(bench.plant.simulator.tip()[0] - goal) < policy.task.tolerance
        got = {tuple(row) for row in bench.commands(began + bench.period)[:, 1:3]}
        assert got - {held} <= set(map(tuple, asked))


def test_reduced_torque_bounds_preflight_the_policy_and_the_brake():
    bench = Bench("hardware.torque_fraction=0.2", damps=True).enable()
    bench.run_to_fault(constant(5, 1.5))
    bench.settle()
    assert abs(bench.commands()[:, 1:3]).max() == pytest.approx(1.0)


def test_reduced_torque_that_would_drop_the_arm_is_refused():
    with pytest.raises(
        InputError, match=r"too low to hold the arm up.*needs 0\.5$"
    ):  # 9.81 of 20 N m
        Bench(*HANGING, "hardware.torque_fraction=0.3")


@pytest.mark.parametrize("damps", [False, True])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("no_state", "no fresh state"),
        ("frozen_stamps", "stamps are frozen"),
        ("frozen_readings", "stuck"),
        ("whole_turn", "jumped by 6."),
    ],
)
def test_without_a_state_to_trust_the_stop_is_blind_and_latched(fault, cause, damps):
    bench = Bench(damps=damps)
    controller = moving(bench)
    began = bench.now
    bench.plant.set_faults([fault])
    assert cause in bench.run_to_fault(controller)
    assert bench.now - began <= 3 * bench.period
    stopped = bench.now
    bench.run(0.2, controller)
    stops = bench.commands(stopped + 1e-9)
    assert (stops[:, 1:3] == 0).all() and (stops[:, 3:] == 0.5 * damps).all()
    bench.plant.set_faults([])
    bench.run(1, controller)
    assert bench.faulted and cause in bench.arm_controller.message


@pytest.mark.parametrize(
    ("controller", "cause"),
    [
        (None, "no fresh command"),
        (constant(math.nan, 0), "not finite"),
        (constant(0, -math.inf), "not finite"),
        (constant(5.1, 0), "oversized"),
    ],
)
def test_a_bad_controller_is_braked_until_enable(controller, cause):
    bench = Bench()
    good = moving(bench)
    began = bench.now
    assert cause in bench.run_to_fault(controller)
    assert bench.now - began <= 3 * bench.period
    assert bench.commands()[-1, 1:3] @ bench.velocity < 0
    bench.run(1.5, good)
    assert bench.faulted and abs(bench.velocity).max() < 0.05
    assert (bench.commands(bench.now - 0.3)[:, 1:3] == 0).all()
    bench.enable().run(0.1, good)
    assert bench.arm_controller.mode is Mode.RUNNING


def test_a_motor_error_stops_the_arm_and_refuses_enable_while_it_lasts():
    bench = Bench()
    controller = moving(bench)
    began = bench.now
    bench.plant.set_faults(["motor_error"])
    assert "overheated" in bench.run_to_fault(controller) and bench.now - began <= bench.period
    assert not bench.try_enable() and "overheated" in bench.arm_controller.message


def test_after_a_cut_link_the_first_command_is_a_stop():
    bench = Bench(damps=True)
    controller = moving(bench)
    bench.plant.set_faults(["cut_link"])
    bench.run(0.2, controller)
    speed = bench.velocity[0]
    bench.sent.clear()
    bench.plant.set_faults([])
    bench.run(0.2, controller)
    assert bench.faulted and bench.sent[0][3:] == [0.5, 0.5]
    assert bench.sent[0][1] <= 0 < speed


def test_a_stalled_loop_sends_no_command_when_it_wakes():
    bench = Bench()
    moving(bench)
    bench.driver.sleep(0.2)
    bench.arm_controller.command(np.array([4.0, 4.0]))
    assert "stalled for 200 ms" in bench.arm_controller.message
    assert bench.sent[-1][1:3] == [0, 0]


@pytest.mark.parametrize("fault", ["blocked", "frozen_readings"])
@pytest.mark.parametrize("noise", [0, 1])
def test_a_resting_arm_may_repeat_itself_but_not_under_a_large_torque(fault, noise):
    quiet = [] if noise else ["randomization.position_noise=0", "randomization.velocity_noise=0"]
    bench = Bench(*quiet).enable()
    bench.settle()
    bench.plant.set_faults([fault])
    bench.run(2, constant(0.01, 0))
    assert not bench.faulted
    began = bench.now
    assert "shoulder does not move" in bench.run_to_fault(constant(5, 1.5))
    noisy = noise and fault == "blocked"
    assert bench.now - began <= (12 if noisy else 4) * bench.period  # one is until the command


@pytest.mark.parametrize("quirk", ["lost_frame", "garbled_frame"])
def test_one_bad_frame_at_a_time_is_no_fault(quirk):
    bench = Bench()
    controller = moving(bench)
    for _ in range(20):
        bench.plant.set_faults([quirk])
        bench.run(0.035, controller)
    assert not bench.faulted


@pytest.mark.parametrize("rate", [50, 100, 200])
def test_the_shipped_policy_needs_neither_velocities_nor_a_fast_state(rate):
    faults = "[no_velocity]" if rate > 50 else "[]"
    bench = Bench(f"hardware.emulator.rate={rate}", f"hardware.emulator.faults={faults}").enable()
    policy = load_policy()
    for goal in policy.task.sample_goals(np.random.default_rng(rate), 3):
        bench.run(3, following(policy, goal))
        assert not bench.faulted, bench.arm_controller.message
        assert np.linalg.norm(bench.plant.simulator.tip()[0] - goal) < policy.task.tolerance


@pytest.mark.parametrize("strength", [0.1, 0.4, 1.0])
@pytest.mark.parametrize("way", [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 0.31)])
def test_a_runaway_is_braked_before_the_stop(way, strength):
    bench = Bench().enable()
    assert "limit" in bench.run_to_fault(constant(*5 * strength * np.array(way)))
    arm, states = bench.experiment.nominal_arm, bench.settle()
    assert (states[:, :2] > arm.lower).all() and (states[:, :2] < arm.upper).all()


def test_the_tip_stays_in_its_box_and_may_not_start_outside():
    box = "hardware.workspace=[[-1, 1], [-0.5, 0.7], [-1, 1]]"
    bench = Bench(box).enable()
    assert "workspace: its y" in bench.run_to_fault(constant(2, 0.6))
    assert 0.5 < bench.experiment.loaded_task.tip(bench.settle()[:, :2])[:, 1].max() < 0.7
    outside = Bench(box, "hardware.emulator.start=[1.2, 0.3]")
    assert not outside.try_enable() and "outside" in outside.arm_controller.message
    assert not outside.commands()[:, 1:3].any()


def test_a_torque_over_the_continuous_one_faults_when_the_budget_is_spent():
    settings = ("hardware.continuous_torque=[6,6]", "hardware.thermal_time=4")
    bench = Bench(*HANGING, *settings).enable()
    bench.run(8, bench.toward([0.3, 0.5]))
    assert not bench.faulted
    assert "continuous torque of 6" in bench.run_to_fault(bench.toward([1.3, 0.3]))
    assert not bench.try_enable() and "cooled" in bench.arm_controller.message
    bench.settle()
    bench.enable()


@pytest.mark.parametrize("dynamics", ["nominal", "test"])
def test_stopped_at_full_speed_the_lab_arm_rests_within_a_second(dynamics):
    bench = Bench(f"hardware.emulator.dynamics={dynamics}", "hardware.emulator.start=[-1.5, 0.3]")
    controller = following(load_policy(), (0.0, 0.85, 0.0))
    speeds = []

    def past_the_peak():
        speeds.append(abs(bench.velocity[0]))
        return max(speeds) > 2 and speeds[-1] < max(speeds)

    bench.enable().run(0.6, following(load_policy(), None))
    bench.run(3, controller, past_the_peak)
    assert max(speeds) > 2.5
    bench.arm_controller.trip(Fault("test"))
    bench.run(1)
    assert abs(bench.run(1)[:, 2:]).max() < 0.05


@pytest.mark.parametrize("damps", [False, True])
@pytest.mark.parametrize("dynamics", ["training", "test"])
def test_a_hanging_arm_sinks_and_is_then_let_go(dynamics, damps):
    bench = Bench(*HANGING, f"hardware.emulator.dynamics={dynamics}", damps=damps).enable()
    bench.run(4, bench.toward([1.0, 0.6]))
    top = bench.position
    assert top[0] > 0.8 and "no fresh command" in bench.run_to_fault()
    states = bench.settle()
    assert abs(states[:, 2:]).max() < 1.0  # falling freely, it reaches over 4 rad/s
    assert (states[:, 0] < top[0] + 0.05).all()
    assert abs(bench.position).max() < 0.2 and not bench.commands()[-1, 1:3].any()


def test_closing_parks_a_hanging_arm():
    bench = Bench(*HANGING).enable()
    bench.run(3, bench.toward([1.0, 0.6]))
    bench.arm_controller.close()
    assert abs(bench.position).max() < 0.2 and abs(bench.velocity).max() < 0.1
    assert not bench.commands()[-1, 1:3].any()


def test_signs_offsets_and_scales_are_undone():
    wiring = ("hardware.sign=[-1,1]", "hardware.offset=[0.5,-2]", "hardware.torque_scale=[2,0.1]")
    bench, written = Bench(*wiring).enable(), []
    write = bench.driver.write
    bench.driver.write = lambda effort, damping: (written.append(effort), write(effort, damping))
    bench.run(0.6, constant(0.2, 0.1))
    assert written[-1] == pytest.approx([-0.4, 0.01])
    raw, (q1, q2) = bench.plant.reading(0.0).position, bench.position
    assert raw == pytest.approx([0.5 - q1, q2 + 2], abs=0.005)
    assert bench.arm_controller.state_filter.state.position == pytest.approx([q1, q2], abs=0.02)


def test_readings_that_begin_to_lag_are_a_fault_and_need_a_new_preflight():
    bench = Bench()
    controller, read = moving(bench), bench.driver.read
    bench.driver.read = lambda: [each._replace(stamp=each.stamp - 0.2) for each in read()]
    assert "later than they did" in bench.run_to_fault(controller)
    bench.run(1)
    assert bench.arm_controller.response is None


@pytest.mark.parametrize("wrong", [lambda v: v + 0.5, lambda v: v + 30, lambda v: -v])
def test_a_velocity_that_goes_wrong_does_not_make_the_brake_drive_the_arm(wrong):
    bench = Bench()
    moving(bench)
    read = bench.driver.read
    bench.driver.read = lambda: [r._replace(velocity=wrong(np.array(r.velocity))) for r in read()]
    bench.arm_controller.trip(Fault("test"))
    bench.run(1)
    assert not bench.commands(bench.now - 0.1)[:, 1:3].any()


def test_a_free_joint_may_wrap(tmp_path):
    urdf = load_experiment().arm.urdf.replace(
        '"shoulder" type="revolute"', '"shoulder" type="continuous"'
    )
    (tmp_path / "arm.urdf").write_text(urdf)
    bench = Bench(f"arm.urdf={tmp_path / 'arm.urdf'}", "hardware.emulator.start=[2.8, 0.6]")
    read = bench.driver.read
    wrapped = lambda angles: [math.remainder(angle, math.tau) for angle in angles]  # noqa: E731
    bench.driver.read = lambda: [r._replace(position=wrapped(r.position)) for r in read()]
    bench.enable().run(3, bench.toward([3.8, 0.6]))
    assert not bench.faulted and bench.arm_controller.state_filter.state.position[0] > 3.7


@pytest.mark.parametrize("field", ["stamp", "position", "velocity"])
def test_one_reading_that_is_wrong_by_any_amount_is_no_fault(field):
    bench, random, errors = Bench().enable(), np.random.default_rng(0), []
    read, controller = bench.driver.read, bench.toward([1.0, 1.0])

    def garble(reading):
        if not errors:
            return reading
        shape = np.shape(getattr(reading, field))
        wrong = getattr(reading, field) + errors.pop() * random.choice([-1, 0, 1], shape)
        return reading._replace(**{field: wrong})

    bench.driver.read = lambda: list(map(garble, read()))
    for error in [*np.geomspace(0.02, 30, 60), math.nan]:
        errors.append(error)
        bench.run(0.105, controller)
        assert not bench.faulted, (error, bench.arm_controller.message)
