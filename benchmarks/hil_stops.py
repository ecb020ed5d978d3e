"""How soon the emulated motors get a stop after each fault, with the default timeout.

python benchmarks/hil_stops.py DRIVER [--runs 20] [--only FAULT ...]

The arm is gathering speed when the fault comes. `rest` is the time until it is under 0.05 rad/s.
"""

import argparse
import math
import os
import signal
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from hil_rig import DRIVERS, Rig
from stalls import ATTEMPTS

# isort: split
from rosgraph_msgs.msg import Clock

from sim2arm.ros.interface.messages import set_time

# Each of these makes a fault, waits for the stop, and mends it. It returns the times of the two.


def timed(rig, action, mend=lambda: None):
    since = time.monotonic()
    since = action() or since
    stopped = rig.await_stop(since)
    mend()
    return since, stopped


def signalled(node, number):
    def fault(rig):
        child = getattr(rig, node)
        mend = (
            (lambda: child.send_signal(signal.SIGCONT)) if number == signal.SIGSTOP else child.wait
        )
        return timed(rig, lambda: child.send_signal(number), mend)

    return fault


def emulated(name):
    return lambda rig: timed(rig, lambda: rig.inject(name), lambda: rig.inject("none"))


def command(**fields):
    return lambda rig: timed(rig, lambda: rig.send_command(**fields))


def group_killed(rig):
    return timed(rig, lambda: os.killpg(rig.launcher.pid, signal.SIGKILL), rig.launcher.wait)


def stop_input(rig):
    return timed(rig, rig.press_stop, rig.release_stop)


def frozen_clock(rig):
    return timed(rig, rig.clock.cancel, rig.clock.reset)


FAULTS = {
    "policy_killed": signalled("policy_node", signal.SIGKILL),
    "policy_frozen": signalled("policy_node", signal.SIGSTOP),
    "hardware_frozen": signalled("hardware", signal.SIGSTOP),
    "no_state": emulated("no_state"),
    "frozen_stamps": emulated("frozen_stamps"),
    "frozen_readings": emulated("frozen_readings"),
    "motor_error": emulated("motor_error"),
    "nan_command": command(effort=[math.nan, 0.0]),
    "oversized_command": command(effort=[50.0, 0.0]),
    "misnamed_command": command(name=["left", "right"]),
    "second_policy": command(),
    "stop_input": stop_input,
    "frozen_clock": frozen_clock,
    "sigint": signalled("hardware", signal.SIGINT),
    "sigterm": signalled("hardware", signal.SIGTERM),
    "sighup": signalled("hardware", signal.SIGHUP),
    "hardware_killed": signalled("hardware", signal.SIGKILL),
    "group_killed": group_killed,
}
HOME = np.array([0.0, 0.8])
NOT_ON = {"cubemars": "frozen_stamps", "ros2_control": "motor_error"}


def prepare(rig, name):
    """A running arm near the middle of its range, whatever the last run left."""
    if name == "group_killed":
        if rig.launcher is None or rig.launcher.poll() is not None:
            rig.start_launcher()
    else:
        rig.start_nodes(*(["-p", "use_sim_time:=true"] if name == "frozen_clock" else []))
    for _ in range(ATTEMPTS):
        rig.start_running()
        if max(abs(rig.state.position - HOME)) > 0.8:
            rig.send_goal(rig.policy.task.tip(HOME))
            rig.spin(1.5)
            rig.come_to_rest()
        rig.spin(0.3)  # most of the ramp
        if not rig.faults:
            return rig.spin(np.random.default_rng().uniform(0, rig.policy.period))
        check_stalled(rig)
    raise SystemExit("this computer is too busy for the shipped deadlines")


def check_stalled(rig):
    """A run may begin again only if a measured stall has stopped the arm."""
    if not rig.stall:
        raise SystemExit(f"the arm stopped, and no stall explains it: {rig.faults[0]}")


def is_moving(motors):
    return np.maximum(abs(motors["vel1"]), abs(motors["vel2"])) > 0.05


def measure(driver, name, runs):
    """The stops' delays in control periods, and the times to rest in s."""
    delays = []
    rests = []
    with tempfile.TemporaryDirectory() as folder, Rig(folder, driver) as rig:
        publisher = rig.node.create_publisher(Clock, "/clock", 10)
        message = Clock()

        def advance():
            set_time(message.clock, time.time_ns())
            publisher.publish(message)

        if name == "frozen_clock":
            rig.clock = rig.node.create_timer(0.004, advance)
        while len(delays) < runs:
            prepare(rig, name)
            if not rig.swing():
                check_stalled(rig)
                continue
            since, stopped = FAULTS[name](rig)
            rig.spin(0.3)
            rig.spin(1.2, lambda: not is_moving(rig.motors(time.monotonic() - 0.1)).any())
            motors = rig.motors(since)
            delays.append((stopped - since) / rig.policy.period)
            rests.append(motors["clock"][is_moving(motors)].max(initial=since) - since)
    return delays, rests


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("driver", choices=DRIVERS)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=list(FAULTS))
    options = parser.parse_args()
    for name in options.only:
        if name != NOT_ON[options.driver]:
            with redirect_stdout(None):  # the nodes' logs
                delays, rests = measure(options.driver, name, options.runs)
            print(
                f"{options.driver} {name:18} stop: median {np.median(delays):.2f}, most "
                f"{max(delays):.2f} periods; rest: most {max(rests):.2f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
