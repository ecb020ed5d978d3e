"""The policy node's goals, picks and places: accepting, refusing, finishing and clearing them."""

import math
import re
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from std_srvs.srv import SetBool

from sim2arm.control.policy import Policy
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.hardware.safety.workspace import Box, check_moves, goal_margin
from sim2arm.ros.interface.arm_status import HARDWARE, LOCKSTEP, ArmStatus, ArmWatch
from sim2arm.ros.interface.goal_topics import DONE, PICK, PLACE, listen_for_points
from sim2arm.ros.interface.gripper import GRIP, GripperRequests
from sim2arm.ros.interface.messages import (
    EVENTS,
    GOAL,
    GOAL_STATUS,
    MAX_ARMS,
    epoch_time,
    key_values,
    stamp_of,
)
from sim2arm.ros.runtime.node import ERROR, OK, BaseNode
from sim2arm.tasks.sequencer import Phase, Sequencer

_PREFIX = re.compile(r"arm([1-9]\d{0,3})/(.*)")
# A request may be on its way for this long. After that, one that seems older than the epoch comes
# from a computer whose clock is behind.
_LONGEST_TRANSIT = 3_000_000_000  # ns
_FRESH = 1.0  # s for which a state shows that an arm is there


@dataclass
class _Request:
    topic: str
    arm: int
    point: tuple[float, float, float]
    stamp: int  # the sender's own, which the status repeats
    sent: int  # ns of the system's clock
    steps_inside: int = 0


class Goals:
    """What each arm was last asked to do. Every change is published on `goal_status`."""

    def __init__(self, node: BaseNode, policy: Policy, experiment: Experiment) -> None:
        task = experiment.reach
        self._node = node
        self._policy = policy
        self._task = task
        self._workspace = experiment.hardware.workspace
        self._ramp_time = experiment.hardware.ramp_time
        self._ramp_end = 0.0  # s of the monotonic clock
        self._margin = goal_margin(experiment)
        self._position: list[float] = []  # of each arm in turn, in the last state
        self._state_at = -math.inf
        self._began = 0  # ns: the present epoch
        self._signalled: bool | None = None
        # First, so that a stop counts before the requests that are waiting beside it.
        self._arm = ArmWatch(node, self._on_arm_status)
        self._requests: dict[int, dict[str, _Request]] = {}  # by arm and topic
        self._sequencer = Sequencer(task, MAX_ARMS)
        self._tips = np.empty((MAX_ARMS, 3))
        self.closed = self._sequencer.closed
        self._status = node.create_publisher(DiagnosticStatus, GOAL_STATUS, EVENTS)
        for topic in DONE:
            listen_for_points(node, topic, partial(self._take, topic))
        if task.carries:
            # Nothing is sent until it is asked for: a node that restarts must not drop an object.
            self._gripper = GripperRequests(node, self._arm)
            node.create_service(SetBool, GRIP, self._on_grip)

    def next(self, position: list[float]) -> tuple[np.ndarray, np.ndarray]:
        """The policy's `goal` and `waiting` for a new state, with one arm after another in it."""
        sequencer = self._sequencer
        arms = len(position) // 2
        self._position = position
        self._state_at = time.monotonic()
        if self._task.carries:
            self._advance(np.reshape(position, (arms, 2)))
        waiting = sequencer.waiting[:arms] | self._is_ramping()
        return sequencer.goal[0 if arms == 1 else slice(arms)], waiting

    @property
    def workspace(self) -> Box | None:
        """The guard's own box, even if this node was started with other settings."""
        status = self._arm.status
        return (status and status.workspace) or self._workspace

    def begin(self, epoch: str) -> None:
        """Drop what was sent before this epoch, if `epoch` names one. Grippers stay."""
        if began := epoch_time(epoch):
            if began != self._began:
                self._ramp_end = math.inf
            self._began = began
            self._clear(began, "the arm was reset or enabled")

    def watch(self, position: list[float]) -> None:
        """Report the first arm's goal once, when its tip has held it for the task's hold time."""
        goal = self._requests.get(0, {}).get(GOAL)
        task = self._policy.task
        if goal is None or goal.steps_inside >= task.hold_steps:
            return
        tip = task.tip(np.array(position[:2]))
        is_inside = math.dist(tip.tolist(), goal.point) <= task.tolerance
        goal.steps_inside = goal.steps_inside + 1 if is_inside else 0
        if goal.steps_inside == task.hold_steps:
            self._finish(goal, tip)

    def _is_ramping(self) -> bool:
        """Whether the hardware still cuts the torque after `enable`. A move would make the policy's
        estimator take the arm for a heavier one, so goals wait."""
        status = self._arm.status
        # The ramp begins with the first command that arrives, which is when the arm is running.
        if not (status and status.kind == HARDWARE and status.is_running):
            return False
        self._ramp_end = min(self._ramp_end, self._state_at + self._ramp_time)
        return self._state_at < self._ramp_end

    def _on_arm_status(self, status: ArmStatus) -> None:
        if status.stop_reason:
            self._clear(math.inf, status.stop_reason)
            # The last request may have been dropped, or this node started with an object held.
            self.closed[0] = status.gripper_closed
            self._signalled = None
        elif epoch_time(status.epoch) != self._began:
            self.begin(status.epoch)

    def _clear(self, before: float, reason: str) -> None:
        """Drop what was sent before a time, in ns of the system's clock."""
        for arm, requests in list(self._requests.items()):
            if any(request.sent < before for request in requests.values()):
                self._sequencer.cancel(arm)
                for request in self._requests.pop(arm).values():
                    if request.sent < before:
                        self._publish(request, "cleared", reason)
                    else:
                        self._start(request)

    def _advance(self, position: np.ndarray) -> None:
        sequencer = self._sequencer
        tips = self._tips
        phase = self._sequencer.phase[0]
        tips[: len(position)] = self._policy.task.tip(position)
        tips[len(position) :] = np.nan
        if sequencer.advance(tips)[0]:
            self._signal()
            if phase in (Phase.GRIP, Phase.RELEASE):
                self._finish(self._requests[0][PICK if phase == Phase.GRIP else PLACE], tips[0])

    def _take(self, topic: str, message: Any, sent: int) -> None:
        frame = message.header.frame_id.lstrip("/")
        root = self._policy.arm.root_frame
        match = _PREFIX.fullmatch(frame) if frame != root else None
        arm, frame = (int(match[1]), match[2]) if match else (0, frame)
        point = message.point.x, message.point.y, message.point.z
        request = _Request(topic, arm, point, stamp_of(message), min(sent, time.time_ns()))
        try:
            if frame not in ("", root) or arm >= MAX_ARMS:
                raise InputError(
                    f"its frame is {message.header.frame_id!r:.80}: give goals in {root!r}"
                )
            self._check_arm(request)
            if topic != GOAL:
                self._check_gripper(request)
            for task in (self._policy.task, self._task):  # either may have the tighter limits
                task.check_goal(np.array(point))
            self._check_workspace(request)
        except InputError as error:
            self._node.refuse(f"a {topic}", error)
            self._publish(request, "refused", str(error))
        else:
            self._start(request)
            self._publish(request, "accepted", "")

    def _check_arm(self, request: _Request) -> None:
        if self._arm.status and self._arm.status.stop_reason:
            raise InputError(self._arm.status.stop_reason)
        if request.sent < self._began and time.time_ns() - self._began < _LONGEST_TRANSIT:
            raise InputError("it was sent before the arm was reset or enabled")

    def _check_workspace(self, request: _Request) -> None:
        """The way from here, and that between a pick and its place, whichever came first."""
        status = self._arm.status
        if status and status.kind == LOCKSTEP:  # its episodes must match those run in process
            return
        route = {request.topic: request}
        phase = self._sequencer.phase[request.arm]
        if request.topic != GOAL and phase in (Phase.APPROACH, Phase.CARRY):
            route = self._requests[request.arm] | route
            if request.topic == PLACE and phase == Phase.CARRY:
                route.pop(PICK, None)
        points = np.array([route[topic].point for topic in DONE if topic in route])
        angles = self._position[2 * request.arm :][:2]
        position = np.array(angles) if angles else None
        check_moves(self._policy.task, self.workspace, self._margin, position, points)

    def _check_gripper(self, request: _Request) -> None:
        if not self._task.carries:
            raise InputError("the task is to reach: start the nodes with task.kind=pick_and_place")
        if self._sequencer.phase[request.arm] == Phase.RELEASE:
            raise InputError("the gripper is still letting go: wait until the status is `placed`")
        if request.topic == PICK and self.closed[request.arm]:
            raise InputError("the gripper is closed: send a place first, or open it")

    def _start(self, request: _Request) -> None:
        sequencer = self._sequencer
        topic = request.topic
        arm = request.arm
        if topic == GOAL or sequencer.phase[arm] == Phase.FREE:
            self._requests[arm] = {}
        self._requests[arm][topic] = request
        start = {GOAL: sequencer.go, PICK: sequencer.pick, PLACE: sequencer.place}[topic]
        start(arm, np.array(request.point))
        if topic == PICK:
            self._signal()

    def _on_grip(self, request: Any, response: Any) -> Any:
        status = self._arm.status
        if status and not status.is_running:
            reason = status.stop_reason or status.cause
            response.message = f"{reason}. `sim2arm send release` opens a stopped arm's gripper"
        elif not self._request_gripper(request.data):  # even if unchanged: others may have moved it
            response.message = "the policy node hears no arm"
        else:
            self._sequencer.set_gripper(request.data)
            response.success = True
            response.message = "closed" if request.data else "opened"
        return response

    def _signal(self) -> None:
        if self._signalled != self.closed[0]:
            self._request_gripper(bool(self.closed[0]))

    def _request_gripper(self, closed: bool) -> bool:
        is_sent = self._gripper.send(closed, time.monotonic() - self._state_at < _FRESH)
        self._signalled = closed if is_sent else None
        return is_sent

    def _finish(self, request: _Request, tip: np.ndarray) -> None:
        error = math.dist(tip.tolist(), request.point)
        detail = f"the tip is {error * 1000:.1f} mm from the goal"
        self._publish(request, DONE[request.topic], detail)

    def _publish(self, request: _Request, state: str, detail: str) -> None:
        values: dict[str, object] = dict(zip("xyz", request.point, strict=True))
        values |= {"stamp": request.stamp, "arm": request.arm, "policy": self._policy.sha256}
        values["request"] = request.topic
        level = ERROR if state == "refused" else OK
        self._status.publish(
            DiagnosticStatus(level=level, name=state, message=detail, values=key_values(values))
        )
