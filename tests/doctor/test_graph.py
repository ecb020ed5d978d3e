"""`sim2arm doctor graph`, against running nodes that have each fault."""

import math
import signal
import sys
import threading
import time
from contextlib import closing, contextmanager

import pytest
from ros_harness import PATIENCE, Probe

# isort: split
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import SetBool

from sim2arm import load_experiment
from sim2arm.doctor.graph import check_graph
from sim2arm.doctor.survey import Expectation
from sim2arm.ros.clients.listener import Listener
from sim2arm.ros.interface import messages
from sim2arm.ros.launch.graph import Options, processes

JOINTS = ["shoulder", "elbow"]


class Patient(Probe):
    """A namespace with a doctor's listener in it."""

    def __init__(self):
        super().__init__()
        self.listener = Listener(self.namespace)

    def __exit__(self, *_):
        self.listener.close()
        super().__exit__()

    def expect(self, *problems, also="", listener=None, given=None):
        """Wait until the problems are just these, each as some of its words."""
        listener, deadline = listener or self.listener, time.monotonic() + PATIENCE
        while True:
            listener.forget()
            findings = list(check_graph(listener.listen(0.35), given))
            found = [str(each) for each in findings if each.is_problem]
            if not any("Hz" in words for words in problems):  # a busy machine does slow a sender
                found = [each for each in found if " Hz, " not in each]
            named = all(any(words in each for each in found) for words in problems)
            if named and len(found) == len(problems) and also in "".join(map(str, findings)):
                return
            assert time.monotonic() < deadline, "\n".join(map(str, findings))

    @contextmanager
    def sending(self, topic="joint_states", rate=100, stamp=time.time_ns, qos=10, **fields):
        """Publish states meanwhile, as a user's own driver would."""
        publisher, done = self.node.create_publisher(JointState, topic, qos), threading.Event()
        state = {"name": JOINTS, "position": [0.1, 0.5], "velocity": [0.0, 0.0]}
        message = JointState(**state | fields)

        def send():
            while not done.wait(1 / rate):
                messages.set_time(message.header.stamp, stamp())
                publisher.publish(message)

        thread = threading.Thread(target=send)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            self.node.destroy_publisher(publisher)


@pytest.fixture(scope="module")
def policy():
    with Patient() as patient:
        patient.start("policy_node")
        patient.expect("nothing publishes")
        yield patient


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (
            {"name": ["joint1", "joint2"]},
            "has the joints ['joint1', 'joint2'], and not ['shoulder'",
        ),
        ({"rate": 20}, "Hz, and the policy needs 50"),
        ({"position": [math.nan, 0.0]}, "missing or NaN"),
        ({"stamp": lambda: 5 * 10**9}, "are frozen"),
        ({"stamp": lambda: 2 * 10**18 - time.time_ns() // 2}, "go backward"),
        ({"rate": 1e-3}, "probe offers it"),
        ({"topic": "arm/joint_states"}, "/arm/joint_states, which it could be remapped to"),
    ],
)
def test_a_fault_of_the_states_is_named(policy, fault, words):
    with policy.sending(**fault):
        policy.expect(words)


def test_what_the_policy_node_copes_with_is_no_problem(policy):
    gripper = {"name": ["gripper"], "position": [0.0], "velocity": []}
    odd = {"name": JOINTS[::-1], "velocity": [], "stamp": int, "qos": messages.SUBSCRIBE}
    with policy.sending(**gripper, rate=30), policy.sending(**odd, rate=200):
        policy.expect(also="the policy answers")
        policy.expect(also="ok       rate")


def test_a_second_sender_is_named(policy):
    with policy.sending(), policy.sending(rate=70):
        policy.expect("more than one node sends these joints")
    with policy.sending(), policy.sending("torque_command"):
        policy.expect("stop all but one policy node")


@pytest.mark.parametrize(
    ("topic", "qos", "words"),
    [
        ("joint_states", messages.PUBLISH, "best effort publisher and reliable subscription"),
        (
            "torque_command",
            QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL),
            "volatile publisher and transient local subscription",
        ),
    ],
)
def test_a_subscriber_that_its_qos_leaves_deaf_is_named(policy, topic, qos, words):
    deaf = policy.node.create_subscription(JointState, topic, lambda _: None, qos)
    with policy.sending(qos=messages.SUBSCRIBE):
        policy.expect(words)
    policy.node.destroy_subscription(deaf)


def test_the_command_names_the_namespace_in_which_nodes_run(policy):
    command = [sys.executable, "-m", "sim2arm", "doctor", "graph", "--listen", "0.7", "--namespace"]

    def says(namespace, words):
        child = policy.spawn([*command, namespace])
        return child.wait(PATIENCE) == 1 and words in child.output

    policy.until(lambda: says("/elsewhere", policy.namespace))
    assert policy.spawn([*command, "no name"]).wait(PATIENCE) == 2


def test_ros2_control_is_checked_before_any_node_runs():
    with Patient() as patient:
        topics = [
            f"ros2_control.{name}={patient.namespace}/{name}" for name in ("states", "commands")
        ]
        settings = [f"hardware.{each}" for each in ("driver=ros2_control", *topics)]
        given = Expectation.of(load_experiment(None, settings))
        with closing(Listener(patient.namespace, given)) as listener:
            options = {"listener": listener, "given": given}
            with patient.sending("states", name=["a", "b"]):
                patient.expect("set hardware.names", "no controller listens", **options)
            patient.collect(Float64MultiArray, "commands")
            with patient.sending("states", stamp=int):
                patient.expect("are 0", **options)


def test_a_hardware_node_is_examined_and_gets_no_torque(tmp_path):
    log, settings = (
        tmp_path / "motors.csv",
        ("hardware.driver=ros2_control", "hardware.timeout=0.5"),
    )
    with Patient() as patient:
        options = Options(out=str(tmp_path), overrides=settings, namespace=patient.namespace)
        emulator, policy, hardware = (each.parameters for each in processes("hil", options))
        patient.start("emulator_node", **emulator, log=str(log))
        patient.start("hardware_node", **hardware)
        patient.expect("no policy node runs", also="no torque until it is enabled")
        child = patient.start("policy_node", **policy, use_sim_time=True)
        patient.expect("policy has use_sim_time, and /clock has no publisher")
        doctor = [each for each in patient.node.get_node_names() if "doctor" in each]
        for name in doctor:
            offered = patient.node.get_publisher_names_and_types_by_node(name, "/")
            assert {topic for topic, _ in offered} <= {"/parameter_events"}
            assert not patient.node.get_client_names_and_types_by_node(name, "/")
        assert doctor and len(log.read_text().splitlines()) == 1

        child.send_signal(signal.SIGSTOP)
        patient.expect("get no answer", "use_sim_time")
        child.send_signal(signal.SIGCONT)
        patient.set_parameters("emulator", faults="no_state")
        assert not patient.call(SetBool, "enable", data=True).success
        patient.expect(
            "emulator offers it", "motors' power", "has a fault: no fresh", "use_sim_time"
        )
