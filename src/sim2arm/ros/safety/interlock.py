"""The arm node's side of a stop: it announces each mode, and it alone commands the gripper.

The node that knows whether the arm runs is the one that publishes, so no message can be too late.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from sim2arm.errors import InputError, RunError
from sim2arm.experiment import Experiment
from sim2arm.hardware.controller import Mode
from sim2arm.ros.interface.arm_status import ARM_STATUS, HARDWARE, HEARTBEAT, ArmStatus
from sim2arm.ros.interface.gripper import GRIPPER, GRIPPER_REQUEST, RELEASE
from sim2arm.ros.interface.messages import EVENTS, LATCHED, Taken
from sim2arm.ros.runtime.node import BaseNode

_RELEASE_BEATS = 2  # heartbeats for which a `release` stays latched, so that it is delivered


class Interlock:
    """Call `announce` with each mode, and `pass_gripper` after each cycle's checks.

    The file `memory` exists while the gripper is closed, so that a restart does not forget that.
    """

    def __init__(
        self, node: BaseNode, kind: str, experiment: Experiment, memory: Path | None = None
    ) -> None:
        self._node = node
        self._memory = memory
        self._shadow = kind == HARDWARE and experiment.hardware.shadow
        self.status = ArmStatus(kind, experiment.hardware.workspace)
        self._statuses = node.create_publisher(DiagnosticStatus, ARM_STATUS, LATCHED)
        self._requests: list[Any] = []
        self._latched_beats: int | None = None  # since the last command; None if none is latched
        if experiment.setup.has_gripper:
            if memory:
                _check_writable(memory)
                self.status = self.status._replace(gripper_closed=memory.exists())
            self._gripper = node.create_publisher(Bool, GRIPPER, LATCHED)
            node.listen(JointState, GRIPPER_REQUEST, self._on_requests, EVENTS)
            node.create_service(Trigger, RELEASE, self._on_release)
        node.every(HEARTBEAT, self._beat)

    def announce(self, mode: Mode, cause: str, epoch: str) -> None:
        """Tell the graph, and void every gripper command from before."""
        was_running = self.status.is_running
        self.status = self.status._replace(mode=mode.value, cause=cause, epoch=epoch)
        self._publish_status()
        if not (was_running and self.status.is_running):
            self._requests.clear()
            self._unlatch()

    def pass_gripper(self) -> None:
        """Pass on the requests that belong to this very run of the arm, and drop the rest."""
        while self._requests:
            request = self._requests.pop(0)
            is_current = self.status.is_running and request.header.frame_id == self.status.epoch
            if is_current and list(request.effort) in ([0.0], [1.0]):
                self._command(closed=bool(request.effort[0]))

    def _on_requests(self, taken: Taken) -> None:
        # Not passed yet: after a freeze, they are read before the stall is noticed.
        self._requests += [request for request, _ in taken]

    def _on_release(self, _: Any, response: Any) -> Any:
        """A person's way to free an object, or a hand, from an arm that cannot be enabled."""
        if self._shadow:
            response.message = "in shadow mode nothing moves"
        elif self.status.mode not in (Mode.DISABLED, Mode.FAULT):
            response.message = "the arm is enabled: disable it first, or use `sim2arm send open`"
        elif self.status.kind == HARDWARE and not self._gripper.get_subscription_count():
            response.message = f"no gripper listens on {self._gripper.topic_name}"
        else:
            self._command(closed=False)
            response.success = True
            response.message = "opened"
        return response

    def _command(self, closed: bool) -> None:
        # In this order, a crash in between errs toward an object that is still held.
        if self._memory and closed:
            with _naming(self._memory, RunError):
                self._memory.touch()
        self._gripper.publish(Bool(data=closed))
        if self._memory and not closed:
            with _naming(self._memory, RunError):
                self._memory.unlink(missing_ok=True)
        self._latched_beats = 0
        self.status = self.status._replace(gripper_closed=closed)
        self._publish_status()

    def _unlatch(self) -> None:
        """Only a new publisher has no history to replay to a gripper that starts later."""
        if self._latched_beats is not None:
            self._latched_beats = None
            self._node.destroy_publisher(self._gripper)
            self._gripper = self._node.create_publisher(Bool, GRIPPER, LATCHED)

    def _beat(self) -> None:
        self._publish_status()
        if self._latched_beats is not None and not self.status.is_running:
            self._latched_beats += 1
            if self._latched_beats >= _RELEASE_BEATS:
                self._unlatch()

    def _publish_status(self) -> None:
        self._statuses.publish(self.status.to_message())


def _check_writable(memory: Path) -> None:
    """Find out before the arm holds an object, and leave what is remembered as it is."""
    with _naming(memory, InputError):
        memory.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=memory.parent).close()
        if memory.exists():
            memory.open("a").close()


@contextmanager
def _naming(memory: Path, error_type: type[Exception]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise error_type(
            f"cannot write {memory}, which remembers a closed gripper across a restart: "
            f"{error.strerror}. Make it writable, or set XDG_STATE_HOME to a folder that is"
        ) from error
