"""State-to-torque latency of the policy node, an echo node, and a node that calls SB3's `predict`.

    python benchmarks/policy_latency.py
    SIM2ARM_COMPILED=0 python benchmarks/policy_latency.py  # as on a robot without numba

The three take turns, so that each meets the same load. It also times the policy node's start.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"

import sim2arm.ros  # noqa: F401  (one math thread)

# isort: split
import numpy as np
import rclpy
from geometry_msgs.msg import Point, PointStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState

from sim2arm.ros.interface import messages
from sim2arm.ros.launch.graph import Process
from sim2arm.ros.launch.supervisor import command

ROUNDS = 2000
PAUSE = 0.002
PREFIX = f"/latency_{os.getpid()}"


def peer(kind, namespace):
    rclpy.init()
    node = rclpy.create_node(kind, namespace=namespace)
    publisher = node.create_publisher(JointState, "torque_command", 10)
    if kind == "sb3":
        from stable_baselines3 import SAC

        model = SAC("MlpPolicy", "Pendulum-v1", buffer_size=1, policy_kwargs={"net_arch": [64, 64]})

    def answer(state):
        torque = 0.0
        if kind == "sb3":
            reading = np.array([*state.position, state.velocity[0]], np.float32)
            torque = float(model.predict(reading, deterministic=True)[0][0])
        publisher.publish(JointState(header=state.header, name=state.name, effort=[torque] * 2))

    node.create_subscription(JointState, "joint_states", answer, qos_profile_sensor_data)
    rclpy.spin(node)


class Link:
    """The arm's side of one node's topics."""

    def __init__(self, kind):
        self.node = rclpy.create_node(f"arm_{kind}", namespace=f"{PREFIX}/{kind}")
        self.executor = rclpy.executors.SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.states = self.node.create_publisher(JointState, "joint_states", 10)
        self.node.create_subscription(JointState, "torque_command", self.hear, 10)
        self.stamp = 0  # ns, of the newest state
        self.answered = -1
        self.heard_at = 0.0

    def hear(self, answer):
        self.heard_at = time.perf_counter()
        self.answered = messages.stamp_of(answer)

    def round_trip(self, timeout=1.0):
        self.stamp += 20_000_000
        state = JointState(name=["shoulder", "elbow"], position=[0.1, 1.0], velocity=[0.0, 0.0])
        messages.set_time(state.header.stamp, self.stamp)
        sent = time.perf_counter()
        self.states.publish(state)
        while self.answered != self.stamp and time.perf_counter() < sent + timeout:
            self.executor.spin_once(timeout)
        return self.heard_at - sent if self.answered == self.stamp else np.nan


def main():
    warm_up = "import sim2arm; sim2arm.load_policy().compiled()"  # the node itself never compiles
    subprocess.run([sys.executable, "-c", warm_up], check=True)
    rclpy.init()
    links = {kind: Link(kind) for kind in ("policy", "echo", "sb3")}
    children = []
    try:
        for kind, link in links.items():
            arguments = [sys.executable, __file__, kind, f"{PREFIX}/{kind}"]
            if kind == "policy":
                arguments = command(Process("policy_node"), f"{PREFIX}/{kind}")
            began = time.perf_counter()
            children.append(subprocess.Popen(arguments))
            while np.isnan(link.round_trip(0.02)):
                pass
            print(f"{kind}: first answer after {time.perf_counter() - began:.2f} s")
        goals = links["policy"].node.create_publisher(PointStamped, "goal", 10)
        time.sleep(0.5)
        goals.publish(PointStamped(point=Point(x=0.4, y=0.4)))
        times = {kind: [] for kind in links}
        for _ in range(ROUNDS):
            for kind, link in links.items():
                time.sleep(PAUSE)
                times[kind].append(1e6 * link.round_trip())
        status = Path(f"/proc/{children[0].pid}/status").read_text()
        print(f"policy: {int(status.partition('VmHWM:')[2].split()[0]) / 1000:.0f} MB at most")
    finally:
        for child in children:
            child.kill()
    median = {kind: np.nanmedian(values) for kind, values in times.items()}
    for kind, values in times.items():
        print(
            f"{kind:6} p50 {median[kind]:.0f} us ({median[kind] - median['echo']:+.0f}), "
            f"p99 {np.nanpercentile(values, 99):.0f} us, {np.isnan(values).sum()} lost"
        )


if __name__ == "__main__":
    peer(*sys.argv[1:]) if sys.argv[1:] else main()
