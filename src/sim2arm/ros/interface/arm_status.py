"""`arm_status`: the one signal by which the arm's node tells all others whether it obeys."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import DurabilityPolicy, QoSProfile

from sim2arm.control.workspace import Box
from sim2arm.hardware.controller import Mode
from sim2arm.ros.interface.messages import Taken, key_values
from sim2arm.ros.runtime.node import ERROR, OK, BaseNode

ARM_STATUS = "arm_status"
HARDWARE = "hardware"
SIMULATOR = "simulator"
LOCKSTEP = "lockstep"
STOPPED = "the arm is stopped"
"""How the reason begins when a request is refused or dropped because of a stop."""
HEARTBEAT = 0.25  # s between statuses
_SILENCE = 1.0  # s without one, after which the arm's node counts as dead
_HISTORY = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class ArmStatus(NamedTuple):
    """What the arm's node last said."""

    kind: str  # HARDWARE, SIMULATOR or LOCKSTEP
    workspace: Box | None
    gripper_closed: bool = False  # as last commanded
    mode: str = Mode.DISABLED.value
    cause: str = ""
    epoch: str = ""  # the `frame_id` of its joint states

    @property
    def is_running(self) -> bool:
        """Whether commands move the arm and the gripper."""
        return self.mode == Mode.RUNNING

    @property
    def stop_reason(self) -> str:
        """Why the arm takes no goal; empty if it does. In shadow mode it does, and stays still."""
        return "" if self.mode in (Mode.RUNNING, Mode.SHADOW) else f"{STOPPED}: {self.cause}"

    def to_message(self) -> Any:
        """As a DiagnosticStatus."""
        values = {"epoch": self.epoch, "gripper_closed": self.gripper_closed}
        return DiagnosticStatus(
            level=ERROR if self.mode == Mode.FAULT else OK,
            name=self.mode,
            message=self.cause,
            hardware_id=self.kind,
            values=key_values(values | {"workspace": json.dumps(self.workspace)}),
        )

    @classmethod
    def from_message(cls, message: Any) -> "ArmStatus":
        """The inverse of `to_message`."""
        values = {pair.key: pair.value for pair in message.values}
        return cls(
            kind=message.hardware_id,
            workspace=json.loads(values.get("workspace", "null")),
            gripper_closed=values.get("gripper_closed") == "True",
            mode=message.name,
            cause=message.message,
            epoch=values.get("epoch", ""),
        )


class ArmWatch:
    """Calls `on_status` with each status. A node that falls silent gets that of a fault."""

    def __init__(self, node: BaseNode, on_status: Callable[[ArmStatus], None]) -> None:
        self.status: ArmStatus | None = None
        self._on_status = on_status
        self._missed = 0
        node.listen(DiagnosticStatus, ARM_STATUS, self._on_messages, _HISTORY)
        node.every(HEARTBEAT, self._check_silence)

    def _on_messages(self, taken: Taken) -> None:
        self._missed = 0
        for message, _ in taken:
            self._adopt(ArmStatus.from_message(message))

    def _check_silence(self) -> None:
        """Counted in timer calls, so that a stall of this process is not blamed on the other."""
        self._missed += 1
        status = self.status
        # In lockstep nothing runs against the clock, and a reset of many arms takes seconds.
        if status and status.kind != LOCKSTEP and self._missed * HEARTBEAT > _SILENCE:
            cause = f"the {status.kind} node has ended, or is frozen"
            self._adopt(status._replace(mode=Mode.FAULT.value, cause=cause))

    def _adopt(self, status: ArmStatus) -> None:
        self.status = status
        self._on_status(status)
