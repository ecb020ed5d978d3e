import csv
import time

import numpy as np
import pytest
from simulated_arm import HANGING, Bench, constant

from sim2arm import load_experiment
from sim2arm.cli.main import main
from sim2arm.hardware.recorder import Recorder
from sim2arm.hardware.state_filter import State
from sim2arm.sim.batched import BatchedSimulator

QUIET = ["--set", "randomization.position_noise=0", "--set", "randomization.velocity_noise=0"]


def read(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def columns(rows, *names):
    return np.array([[float(row[name]) for name in names] for row in rows])


@pytest.mark.parametrize("arm", [(), HANGING])
def test_replaying_a_recordings_torques_gives_its_motion(tmp_path, arm):
    settings = [f"--set={each}" for each in arm]
    assert (
        main(["record", "--simulate", "--duration=8", f"--out={tmp_path}", *QUIET, *settings]) == 0
    )
    rows = [row for row in read(tmp_path / "recording.csv") if row["mode"] == "running"]
    states = columns(rows, "pos1", "pos2", "vel1", "vel2")
    assert np.diff(columns(rows, "time")[:, 0]) == pytest.approx(0.005, abs=1e-5)
    assert np.ptp(states[:, :2], axis=0).min() > 0.3
    model = load_experiment(None, arm).nominal_arm
    simulator = BatchedSimulator(model, 0.005, 2)
    simulator.reset(model.nominal_batch(), states[[700], :2], velocity=states[[700], 2:])
    for torque in columns(rows, "tau1", "tau2")[700:800]:
        simulator.step(torque[None])
    assert simulator.state[0] == pytest.approx(states[800], abs=1e-4)
    assert [row["mode"] for row in read(tmp_path / "events.csv")][-2:] == ["running", "disabled"]
    assert main(["record", "--simulate", f"--out={tmp_path}"]) == 2  # it would be overwritten


def test_a_rows_torque_is_the_mean_until_the_next_and_rows_reach_the_disk_unasked(tmp_path):
    recorder, zero = Recorder(tmp_path, 10.0), np.zeros(2)
    recorder.sent(10.9, np.array([1.0, 2.0]))
    recorder.measured(State(11.0, 11.0, zero, zero), None, "running")
    recorder.sent(11.25, np.array([5.0, 2.0]))
    recorder.measured(State(12.0, 12.0, zero, zero), None, "running")
    deadline = time.monotonic() + 30
    while not read(tmp_path / "recording.csv") and time.monotonic() < deadline:
        time.sleep(0.01)
    assert columns(read(tmp_path / "recording.csv"), "time", "tau1", "tau2").tolist() == [[1, 4, 2]]
    recorder.close()


def test_shadow_mode_records_the_request_and_no_torque(tmp_path):
    bench = Bench("hardware.shadow=true", out=tmp_path)
    bench.arm_controller.command(np.array([1.0, -2.0]))
    bench.run(0.1)
    bench.arm_controller.close()
    row = read(tmp_path / "recording.csv")[5]
    assert (row["request1"], row["request2"], row["tau1"]) == ("1", "-2", "")


def test_a_full_disk_stops_the_arm(tmp_path):
    (tmp_path / "recording.csv").symlink_to("/dev/full")
    bench = Bench(out=tmp_path)
    bench.arm_controller.recorder.close()
    assert not bench.try_enable() and "No space left" in bench.arm_controller.message
    bench.run(0.2, constant(1, 1))
    assert not bench.commands()[:, 1:3].any()
