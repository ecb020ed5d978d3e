"""Real nodes as child processes, and a node in the test's own process to talk to them."""

import signal
import subprocess
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

rclpy = pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from rcl_interfaces.srv import GetParameters, ListParameters, SetParametersAtomically  # noqa: E402
from rclpy.executors import SingleThreadedExecutor  # noqa: E402
from rclpy.parameter import Parameter, parameter_value_to_python  # noqa: E402

from sim2arm.ros.interface import messages  # noqa: E402
from sim2arm.ros.launch.graph import Process  # noqa: E402
from sim2arm.ros.launch.supervisor import command  # noqa: E402

PATIENCE = 90.0  # s: only a failing test waits this long, and a cold start compiles


def bound_addresses(pid):
    """Of a process's IP sockets."""
    return {each.laddr.ip for each in psutil.Process(pid).net_connections("inet")}


def maps_shared_memory(pid):
    return "/dev/shm/fast" in Path(f"/proc/{pid}/maps").read_text()


needs_fast_dds = pytest.mark.skipif(
    "fastrtps" not in rclpy.get_rmw_implementation_identifier(), reason="it tests Fast DDS"
)


class Child(subprocess.Popen):
    """A process whose output is kept."""

    def __init__(self, arguments, **options):
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        super().__init__(arguments, stdout=self._log, stderr=self._log, **options)

    @property
    def output(self):
        self._log.seek(0)
        return self._log.read()

    def stop(self):
        self.terminate()
        self.send_signal(signal.SIGCONT)
        try:
            self.wait(20)
        finally:
            self.kill()


class Probe:
    """A test's node in a namespace of its own. Use it in `with`, which ends what it started."""

    def __init__(self):
        self.namespace = f"/test_{uuid.uuid4().hex[:12]}"
        self.context = rclpy.Context()
        rclpy.init(context=self.context)
        self.node = rclpy.create_node("probe", namespace=self.namespace, context=self.context)
        self._executor = SingleThreadedExecutor(context=self.context)
        self._executor.add_node(self.node)
        self._children, self._clients = [], {}
        self.patience = PATIENCE

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for child in reversed(self._children):
            child.stop()
            print(child.output)
        self._executor.shutdown()
        self.node.destroy_node()
        rclpy.shutdown(context=self.context)

    def spawn(self, arguments, **options):
        self._children.append(Child(arguments, **options))
        return self._children[-1]

    def start(self, executable, *ros_arguments, **parameters):
        """Start one of the package's nodes in the probe's namespace."""
        arguments = command(Process(executable, parameters), self.namespace)
        return self.spawn([*arguments, *ros_arguments])

    def collect(self, kind, topic, qos=messages.EVENTS):
        """A list that gains the topic's messages while the probe spins."""
        heard = []
        self.node.create_subscription(kind, topic, lambda message: heard.append(message), qos)
        return heard

    def publisher(self, kind, topic, qos=messages.PUBLISH, subscribers=1):
        """A publisher that has found its subscribers."""
        publisher = self.node.create_publisher(kind, topic, qos)
        self.until(lambda: publisher.get_subscription_count() >= subscribers)
        return publisher

    def spin(self, seconds, done=lambda: False):
        deadline = time.monotonic() + seconds
        while not (result := done()) and (left := deadline - time.monotonic()) > 0:
            self._executor.spin_once(min(left, 0.02))
        return result

    def until(self, done, repeat=lambda: None, every=0.1, timeout=None):
        """Spin until `done()` is true and return it, calling `repeat()` now and then."""
        timeout = timeout or self.patience
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            repeat()
            if result := self.spin(every, done):
                return result
        raise AssertionError(f"waited {timeout:g} s in vain")

    def call(self, kind, service, **request):
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
            self.until(self._clients[service].service_is_ready)
            self._be_discovered(self.node.resolve_service_name(service))
        self.until(self._clients[service].service_is_ready)
        future = self._clients[service].call_async(kind.Request(**request))
        self.until(future.done)
        return future.result()

    def _be_discovered(self, service):
        """A server drops its reply to a client that it has not yet discovered. It discovers them in
        order, so this waits for an answer to a later one."""

        def server():
            for name, namespace in self.node.get_node_names_and_namespaces():
                with suppress(RuntimeError):  # the node has gone
                    if service in dict(
                        self.node.get_service_names_and_types_by_node(name, namespace)
                    ):
                        return f"{namespace}/{name}/list_parameters"

        later, asked = self.node.create_client(ListParameters, self.until(server)), []
        self.until(
            lambda: any(future.done() for future in asked),
            lambda: asked.append(later.call_async(ListParameters.Request())),
            every=0.3,
        )

    def set_parameters(self, node, **values):
        parameters = [Parameter(name, value=v).to_parameter_msg() for name, v in values.items()]
        service = f"{node}/set_parameters_atomically"
        return self.call(SetParametersAtomically, service, parameters=parameters).result

    def get_parameters(self, node, *names):
        values = self.call(GetParameters, f"{node}/get_parameters", names=names).values
        return [parameter_value_to_python(value) for value in values]
