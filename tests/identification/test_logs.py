"""Logs as people save them give the same numbers, or an error that names the cause."""

import re

import numpy as np
import pytest
from generated_arms import HEADER, save
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from sim2arm.errors import InputError
from sim2arm.identification.logs.columns import parse_format
from sim2arm.identification.reading import read_log

DEGREES = np.r_[1, np.full(4, 180 / np.pi), 1, 1]


@pytest.fixture
def read(experiment, tmp_path):
    def read(rows, header=HEADER, edit=str, **options):
        path = save(tmp_path / "log.csv", rows, header)
        path.write_bytes(edit(path.read_text()).encode())
        return read_log(path, experiment.nominal_arm, parse_format(**options))

    return read


def table(log):
    return np.column_stack([log.time, log.position, log.velocity, log.torque])


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", "  "),
        lambda text: text.replace(",", " , ").upper(),
        lambda text: 'Run 3, "time and torque\n\n# ' + text,
        lambda text: text.replace("\n", "\n,,,,,,\n\n"),
        lambda text: text.replace("\n", ",\n"),
        lambda text: text.replace("-", "\N{MINUS SIGN}"),
        lambda text: re.sub(r"(?<=,)-([^,\n]+)", r"(\1)", text),
        str.rstrip,
    ],
)
def test_the_way_a_file_is_saved_changes_nothing(read, rows, edit):
    log = read(rows, edit=edit)
    assert table(log) == pytest.approx(rows, abs=1e-7)
    assert log.notes == ()


@pytest.mark.parametrize(
    ("header", "factors"),
    [
        (f"{HEADER}\ns,deg,deg,[deg/s],[deg/s],N m,N m", DEGREES),
        ("time_s,pos1,pos2,vel1,vel2,tau1,tau2\n-,deg,deg,deg/s,deg/s,Nm,Nm", DEGREES),
        ("t,q0,q1,dq0,dq1,u0,u1", 1),
        ("time_ms,q1_deg,q2_deg,dq1_deg_s,dq2_deg_s,tau1,tau2", DEGREES * np.r_[1e3, [1] * 6]),
        (
            "Time (s),Shoulder angle (deg),Elbow angle (deg),Shoulder speed [deg/s],"
            "Elbow speed [deg/s],Shoulder torque (N.m),Elbow torque (N.m)",
            DEGREES,
        ),
        (
            "__time,"
            + ",".join(
                f"/joint_states/{joint}/{kind}"
                for kind in ("position", "velocity", "effort")
                for joint in ("shoulder", "elbow")
            ),
            1,
        ),
    ],
)
def test_usual_headers_need_no_options(read, rows, header, factors):
    log = read(rows * factors, header)
    assert table(log) == pytest.approx(rows, abs=1e-6)
    assert log.measured_torque == ("effort" in header)


@pytest.mark.parametrize(
    ("role", "name", "factor"),
    [
        ("tau1", "tau1 (measured) [mNm]", 1e-3),
        ("tau1", "torque[shoulder] (N·mm)", 1e-3),
        ("tau1", "drive_mNm", 1e-3),
        ("pos2", "pos2°", np.pi / 180),
        ("pos2", "encoderDeg2", np.pi / 180),
        ("pos2", "pos2 {turns}", 2 * np.pi),
        ("vel1", "gyro_deg_per_s", np.pi / 180),
        ("time", "time [\N{GREEK SMALL LETTER MU}s]", 1e-6),
        ("time", "time [\N{MICRO SIGN}s]", 1e-6),
        ("pos1", "enc_a", 1),
        ("vel1", "v1", 1),
    ],
)
def test_a_unit_in_a_columns_name_is_read(read, rows, role, name, factor):
    stored = rows / np.where(np.array(HEADER.split(",")) == role, factor, 1)
    log = read(stored, HEADER.replace(role, name), columns=[f"{role}={name}"])
    assert table(log) == pytest.approx(rows, abs=1e-6)


@pytest.mark.parametrize(
    ("role", "name"),
    [
        ("tau1", "effort1 [A]"),
        ("tau1", "tau1 %"),
        ("tau1", "tau1 [0.01 Nm]"),
        ("tau1", "tau1 [-]"),
        ("tau2", "tau2_mA"),
        ("tau2", "motor_current_2"),
        ("pos1", "pos1 (counts)"),
        ("pos1", "encoder_ticks"),
        ("vel1", "vel1 [deg]"),
        ("vel2", "vel2 [1/min]"),
        ("time", "time [cycles]"),
    ],
)
def test_a_unit_that_cannot_be_converted_is_refused_until_its_factor_is_given(
    read, rows, role, name
):
    stored = rows / np.where(np.array(HEADER.split(",")) == role, 0.57, 1)
    options = {"header": HEADER.replace(role, name), "columns": [f"{role}={name}"]}
    with pytest.raises(InputError, match=f"{re.escape(name)}.*--unit {role}=FACTOR"):
        read(stored, **options)
    assert table(read(stored, **options, units=[f"{role}=0.57"])) == pytest.approx(rows, abs=1e-6)


@pytest.mark.parametrize(
    "header",
    [
        f"{HEADER}\ns,rad,rad,rad/s,rad/s,A,A",
        f"{HEADER}\n\n,,,,,A,A",
        f"{HEADER}\ns,rad,rad,rad/s,rad/s,0.01,0.01",
        f"{HEADER.replace('tau1', 'tau1_Nm')}\ns,rad,rad,rad/s,rad/s,Ncm,Ncm",
    ],
)
def test_a_row_of_units_is_never_passed_over(read, rows, header):
    with pytest.raises(InputError, match="--unit tau1=FACTOR"):
        read(rows, header)


def test_turning_a_sign_keeps_the_headers_unit(read, rows):
    log = read(rows * [1, 1, 1, 1, 1, 1, -100], HEADER + " [Ncm]", units=["tau2=-1"])
    assert log.torque == pytest.approx(rows[:, 5:], abs=1e-6)


def test_the_reported_log_in_amperes_is_refused(experiment, shared_data):
    with pytest.raises(InputError, match=r"'effort1 \[A\]' is in 'A'"):
        read_log(shared_data / "reported/amps_header.csv", experiment.nominal_arm)


def test_measured_torque_is_preferred_where_a_log_has_both(read, rows):
    header = "time,pos_meas1,pos_meas2,vel_meas1,vel_meas2,tau_meas1,tau_meas2,tau_con1,tau_con2"
    log = read(np.column_stack([rows, 2 * rows[:, 5:]]), header)
    assert log.measured_torque
    assert log.torque == pytest.approx(rows[:, 5:])


def test_other_columns_and_units_can_be_named(read, rows):
    roles = HEADER.split(",")
    log = read(
        (rows * DEGREES * [1000, 1, 1, 1, 1, 1, -2])[:, ::-1],
        "G,F,E,D,C,B,A",
        columns=[f"{role}={name}" for role, name in zip(roles, "abcdefg", strict=True)],
        units=["time=ms", "pos=deg", "vel=deg/s", "tau2=-0.5"],
    )
    assert table(log) == pytest.approx(rows, abs=1e-6)


def test_a_half_written_last_line_is_left_out(read, rows):
    order = [0, 5, 6, 3, 4, 1, 2]
    header = ",".join(np.array(HEADER.split(","))[order])
    for cut in (5, 40):
        log = read(rows[:, order], header, lambda text, cut=cut: text[:-cut])
        assert table(log) == pytest.approx(rows[:-1], abs=1e-7)


def test_bad_rows_become_gaps(read, rows):
    rows[500:600, 2], rows[900, 5] = np.nan, np.inf
    log = read(rows)
    assert log.breaks.tolist() == [0, 500, len(rows) - 101]
    assert "101" in log.notes[0]


def test_missing_speeds_are_derived_from_uneven_samples(read):
    time = np.cumsum(np.random.default_rng(0).uniform(0.002, 0.005, 2000))
    angles = np.sin(np.outer(time, [3, 5]))
    log = read(np.column_stack([time, angles, angles]), "time,pos1,pos2,tau1,tau2")
    assert log.velocity == pytest.approx(np.cos(np.outer(time, [3, 5])) * [3, 5], abs=0.02)


def test_wrapped_angles_are_unwrapped(read, rows):
    rows[:, 2] += 3.0
    wrapped = rows.copy()
    wrapped[:, 2] = (rows[:, 2] + np.pi) % (2 * np.pi) - np.pi
    assert read(wrapped).position == pytest.approx(rows[:, 1:3], abs=1e-7)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: np.vstack([rows[:700], rows[100:]]), "backwards at row 702"),
        (lambda rows: rows * [1000, 1, 1, 1, 1, 1, 1], "--unit time=ms"),
        (lambda rows: rows * [1, 57.3, 57.3, 1, 1, 1, 1], "--unit pos=deg"),
        (lambda rows: rows * [1, 1, 1, 9.55, 9.55, 1, 1], "--unit vel=rpm"),
        (lambda rows: rows * [1, 1, 1, 1, -1, 1, 1], "--unit vel2=-1"),
        (lambda rows: rows * [1, 1, 1, 1, 1, 1000, 1000], "--unit tau=mNm"),
        (lambda rows: rows[:5], "5 complete rows"),
        (lambda rows: rows[:0], "0 complete rows"),
    ],
)
def test_a_log_that_cannot_be_right_is_refused_by_its_cause(read, rows, change, cause):
    with pytest.raises(InputError, match=cause):
        read(change(rows))


def test_a_missing_or_doubled_column_is_named(read, rows):
    with pytest.raises(InputError, match=r"--column tau2=NAME.*amps"):
        read(rows, HEADER.replace("tau2", "amps"))
    with pytest.raises(InputError, match="'tau2', for tau2, holds no numbers"):
        read(rows * [1, 1, 1, 1, 1, 1, np.nan])
    with pytest.raises(InputError, match="could each be pos1"):
        read(rows[:, [*range(7), 1]], HEADER + ",Pos 1")


def write_bag(path, rows, storage, commands):
    """States with the joints out of order and another among them, and maybe commands."""
    store = get_typestore(Stores.ROS2_JAZZY)
    state, array = "sensor_msgs/msg/JointState", "std_msgs/msg/Float64MultiArray"
    with Writer(path, version=9, storage_plugin=storage) as bag:
        states = bag.add_connection("/joint_states", state, typestore=store)
        kind = array if "controller" in (commands or "") else state
        topic = commands and bag.add_connection(commands, kind, typestore=store)
        for row in rows:
            time = 1_700_000_000 * 10**9 + round(row[0] * 1e9)
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(time, 10**9))
            header = store.types["std_msgs/msg/Header"](stamp, "")
            names, none = ["elbow", "wrist", "shoulder"], np.empty(0)
            q, v, tau = (np.array([row[k + 1], 9.0, row[k]]) for k in (1, 3, 5))
            message = store.types[state](header, names, q, v, tau * (np.nan if commands else 1))
            bag.write(states, time + 200_000, store.serialize_cdr(message, state))
            if kind == array:
                layout = store.types["std_msgs/msg/MultiArrayLayout"]([], 0)
                message = store.types[array](layout, row[5:].copy())
            else:
                message = store.types[state](header, names, none, none, tau)
            if commands:
                bag.write(topic, time + 900_000, store.serialize_cdr(message, kind))


@pytest.mark.parametrize(
    ("storage", "commands"),
    [
        (StoragePlugin.MCAP, None),
        (StoragePlugin.SQLITE3, "/sim2arm/torque_command"),
        (StoragePlugin.MCAP, "/effort_controller/commands"),
    ],
)
def test_a_bag_gives_the_same_log(experiment, rows, tmp_path, storage, commands):
    write_bag(tmp_path / "bag", rows[:600], storage, commands)
    (file,) = (path for path in (tmp_path / "bag").iterdir() if path.suffix != ".yaml")
    for source in (tmp_path / "bag", file):
        log = read_log(source, experiment.nominal_arm)
        assert table(log) == pytest.approx(rows[:600], abs=1e-6)
        assert log.measured_torque == (commands is None)
    with pytest.raises(InputError, match="no topic /other"):
        read_log(file, experiment.nominal_arm, parse_format(topics=["/other"]))
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(InputError, match="cannot read the bag"):
        read_log(file, experiment.nominal_arm)


def test_a_unit_in_a_topics_name_is_read_or_refused(experiment, rows, tmp_path):
    stored, arm = rows[:100] * [1, 1, 1, 1, 1, 100, 100], experiment.nominal_arm
    write_bag(tmp_path / "ncm", stored, StoragePlugin.MCAP, "/arm_a/torque_Ncm")
    assert table(read_log(tmp_path / "ncm", arm)) == pytest.approx(rows[:100], abs=1e-6)
    write_bag(tmp_path / "amps", rows[:100], StoragePlugin.MCAP, "/current_controller/commands")
    with pytest.raises(InputError, match="--unit tau1=FACTOR"):
        topics = ["/joint_states", "/current_controller/commands"]
        read_log(tmp_path / "amps", arm, parse_format(topics=topics))


def test_a_turned_sign_neither_replaces_a_unit_nor_stands_for_one(read, rows):
    amperes = rows * [1, 1, 1, 1, 1, 2, -2]
    log = read(amperes, HEADER, units=["tau=0.5", "tau2=-1"])
    assert log.torque == pytest.approx(rows[:, 5:], abs=1e-4)
    with pytest.raises(InputError, match="cannot be converted"):
        read(amperes, HEADER + " [A]", units=["tau2=-1"])
