"""What each use of rclpy's private API gains: the policy node with it, and with the public way.

    python benchmarks/rclpy_private.py

The variants take turns, so that each meets the same load. The public ones need Jazzy or later.
"""

import runpy
import subprocess
import sys
import time

from policy_latency import PAUSE, PREFIX, Link

# isort: split
import numpy as np
import psutil
import rclpy
from geometry_msgs.msg import Point, PointStamped
from rclpy.executors import SingleThreadedExecutor

import sim2arm.ros.runtime.node
from sim2arm.ros.runtime.spinning import Spinner

ROUNDS = 2000
BACKLOG = 10  # states: a stall of 20 ms beside a broadcaster at 500 Hz
BACKLOG_ROUNDS = 200


class ExecutorOnly:
    """Public API alone: the executor waits, and takes one message a spin until none is left."""

    def __init__(self, node):
        self.node = node
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(node)
        self.waiting = {}
        self.count = 0

    def listen(self, kind, topic, callback, qos):
        def keep(message, info):
            self.waiting.setdefault(callback, []).append((message, info["source_timestamp"]))
            self.count += 1

        return self.node.create_subscription(kind, topic, keep, qos)

    def spin_once(self, timeout):
        count = self.count
        self.executor.spin_once(timeout)
        while count != self.count:
            count = self.count
            self.executor.spin_once(0)
        while self.waiting:
            callback, taken = self.waiting.popitem()
            callback(taken)


class ExecutorAndTake(ExecutorOnly):
    """The executor waits, and `take_message` fetches the rest of a backlog."""

    def listen(self, kind, topic, callback, qos):
        def drain(message, info):
            taken = [(message, info["source_timestamp"])]
            while pair := subscription.handle.take_message(kind, False):
                taken.append((pair[0], pair[1]["source_timestamp"]))
            callback(taken)

        subscription = self.node.create_subscription(kind, topic, drain, qos)
        return subscription


VARIANTS = {"shipped": Spinner, "executor_and_take": ExecutorAndTake, "executor": ExecutorOnly}


def after_backlog(link, child):
    """From the end of a stall to the answer to the newest state, in s."""
    child.suspend()
    for _ in range(BACKLOG):
        link.round_trip(timeout=0)
    resumed = time.perf_counter()
    child.resume()
    while link.answered != link.stamp and time.perf_counter() < resumed + 1:
        link.executor.spin_once(1)
    return link.heard_at - resumed if link.answered == link.stamp else np.nan


def main():
    rclpy.init()
    links = {name: Link(name) for name in VARIANTS}
    children = {}
    try:
        for name, link in links.items():
            remap = ["--ros-args", "-r", f"__ns:={PREFIX}/{name}"]
            command = [sys.executable, __file__, name, *remap]
            children[name] = psutil.Popen(command, stderr=subprocess.DEVNULL)
            while np.isnan(link.round_trip(0.02)):
                pass
            goals = link.node.create_publisher(PointStamped, "goal", 10)
            time.sleep(0.5)
            goals.publish(PointStamped(point=Point(x=0.4, y=0.4)))
        single = {name: [] for name in links}
        backlog = {name: [] for name in links}
        for _ in range(ROUNDS):
            for name, link in links.items():
                time.sleep(PAUSE)
                single[name].append(1e6 * link.round_trip())
        for _ in range(BACKLOG_ROUNDS):
            for name, link in links.items():
                time.sleep(PAUSE)
                backlog[name].append(1e6 * after_backlog(link, children[name]))
    finally:
        for child in children.values():
            child.kill()
    for title, times in (("one state", single), (f"{BACKLOG} states", backlog)):
        for name, values in times.items():
            median, tail = np.nanpercentile(values, [50, 99])
            lost = np.isnan(values).sum()
            print(f"{title}, {name:17} p50 {median:.0f} us, p99 {tail:.0f} us, {lost} lost")


if __name__ == "__main__":
    if sys.argv[1:]:
        sim2arm.ros.runtime.node.Spinner = VARIANTS[sys.argv.pop(1)]
        runpy.run_module("sim2arm.ros.nodes.policy_node", run_name="__main__")
    else:
        main()
