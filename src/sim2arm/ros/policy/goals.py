"""The policy node's goals and requests: accepting, refusing, finishing and clearing them."""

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
from sim2arm.control.workspace import Box, check_moves, goal_margin
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.ros.interface.arm_status import HARDWARE, LOCKSTEP, ArmStatus, ArmWatch
from sim2arm.ros.interface.goal_topics import listen_for_points, point_requests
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
from sim2arm.tasks.episode import is_sequenced, sequence
from sim2arm.tasks.registry import SHIPPED
from sim2arm.tasks.sequencer import Sequencer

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
        task = experiment.loaded_task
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
        self._is_sequenced = is_sequenced(task)
        self._kinds = point_requests(task)
        for topic in self._kinds:
            listen_for_points(node, topic, partial(self._take, topic))
        if task.has_gripper:
            self._gripper = GripperRequests(node, self._arm)
            node.create_service(SetBool, GRIP, self._on_grip)

    def next(self, position: list[float]) -> tuple[np.ndarray, np.ndarray]:
        """The policy's `goal` and `waiting` for a new state, with one arm after another in it."""
        sequencer = self._sequencer
        arms = len(position) // 2
        self._position = position
        self._state_at = time.monotonic()
        if self._is_sequenced:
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
        task = self._policy.setup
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
            return
        if self._signalled is None and status.gripper_closed != self.closed[0]:
            # This node started beside a running arm, so its requests took the gripper wrongly.
            if self._sequencer.busy[0]:
                self._clear(math.inf, "the gripper is not as the request assumed")
            self.closed[0] = status.gripper_closed
        if epoch_time(status.epoch) != self._began:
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
        tips[: len(position)] = self._policy.setup.tip(position)
        tips[len(position) :] = np.nan
        was_closed = sequencer.closed[0]
        finished = sequence(sequencer, tips, self._accepts_own_goals)
        self._pass_gripper(was_closed)
        for topic in (topic for topic, arms in finished.items() if arms[0]):
            if request := self._requests.get(0, {}).get(topic):
                self._finish(request, tips[0])

    def _accepts_own_goals(self, arms: np.ndarray, goals: np.ndarray) -> np.ndarray:
        """A goal that the sequencer chooses is checked as one that was sent."""
        accepted = np.ones(len(arms), bool)
        for index, arm in enumerate(arms.tolist()):
            try:
                self._check_route(arm, goals[[index]], self.workspace)
            except InputError as error:
                accepted[index] = False
                self._node.refuse("the task's own goal", error)
                for request in self._requests.pop(arm, {}).values():
                    self._publish(request, "cleared", f"the task's own goal is refused: {error}")
        return accepted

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
                self._check_task(request)
            # In lockstep the evaluator has already left out what the workspace refuses.
            is_lockstep = self._arm.status and self._arm.status.kind == LOCKSTEP
            self._check_route(arm, self._route(request), None if is_lockstep else self.workspace)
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

    def _route(self, request: _Request) -> np.ndarray:
        """Its point, and those of the requests that it leaves standing, in the task's order."""
        if request.topic == GOAL:
            return np.array([request.point])
        standing = self._sequencer.still_to_visit(request.topic, request.arm)
        earlier = self._requests.get(request.arm, {})
        route = {topic: earlier[topic] for topic in standing if topic in earlier}
        route[request.topic] = request
        topics = [kind.topic for kind in self._task.requests]
        return np.array([route[topic].point for topic in topics if topic in route])

    def _check_route(self, arm: int, points: np.ndarray, box: Box | None) -> None:
        """Raise an InputError unless the arm can go from where it is through `points` (n, 3)."""
        for setup in (self._policy.setup, self._task):  # either may have the tighter limits
            setup.ik.check_goal(points.squeeze())
        angles = self._position[2 * arm :][:2]
        position = np.array(angles) if angles else None
        check_moves(self._policy.setup, box, self._margin, position, points)

    def _check_task(self, request: _Request) -> None:
        kind = self._kinds[request.topic]
        if kind not in self._task.requests:
            owner = next(name for name, task in SHIPPED.items() if kind in task.requests)
            running = self._task.settings.kind
            raise InputError(f"the task is `{running}`: start the nodes with task.kind={owner}")
        if objection := self._sequencer.objection(request.topic, request.arm):
            raise InputError(objection)
        if kind.needs_open_gripper and self.closed[request.arm]:
            raise InputError("the gripper is closed: set its object down first, or open it")

    def _start(self, request: _Request) -> None:
        topic = request.topic
        arm = request.arm
        if topic == GOAL or not self._sequencer.busy[arm]:
            self._requests[arm] = {}
        self._requests.setdefault(arm, {})[topic] = request
        was_closed = self.closed[0]
        self._sequencer.request(topic, arm, np.array(request.point))
        self._sequencer.gripped_anew[arm] |= self._kinds[topic].needs_open_gripper
        self._pass_gripper(was_closed)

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

    def _pass_gripper(self, was_closed: bool) -> None:
        """Send what the sequencer has commanded, and again while its request lasts if nobody could
        take it. Nothing else is sent: a node that restarts must not drop an object."""
        sequencer = self._sequencer
        closed = bool(self.closed[0])
        if self._task.has_gripper and (sequencer.gripped_anew[0] or closed != was_closed):
            is_sent = self._signalled == closed or self._request_gripper(closed)
            sequencer.gripped_anew[0] = not is_sent and sequencer.busy[0]

    def _request_gripper(self, closed: bool) -> bool:
        is_sent = self._gripper.send(closed, time.monotonic() - self._state_at < _FRESH)
        self._signalled = closed if is_sent else None
        return is_sent

    def _finish(self, request: _Request, tip: np.ndarray) -> None:
        error = math.dist(tip.tolist(), request.point)
        detail = f"the tip is {error * 1000:.1f} mm from the goal"
        self._publish(request, self._kinds[request.topic].done, detail)

    def _publish(self, request: _Request, state: str, detail: str) -> None:
        values: dict[str, object] = dict(zip("xyz", request.point, strict=True))
        values |= {"stamp": request.stamp, "arm": request.arm, "policy": self._policy.sha256}
        values["request"] = request.topic
        level = ERROR if state == "refused" else OK
        self._status.publish(
            DiagnosticStatus(level=level, name=state, message=detail, values=key_values(values))
        )
