"""The interface of a task. docs/tasks.md has an example."""

from __future__ import annotations

import math
import re
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import numpy as np

from sim2arm.arm.model import Arm
from sim2arm.arm.parameters import PARAMETER_DTYPE, PARAMETERS
from sim2arm.errors import InputError
from sim2arm.settings import Settings, validate
from sim2arm.tasks.marks import REACHED, WAITING, Mark
from sim2arm.tasks.registry import TASKS
from sim2arm.tasks.request import GOAL, STATUSES, Request
from sim2arm.tasks.scoring import SCORE_DTYPE, Trace
from sim2arm.tasks.sequencer import Sequencer
from sim2arm.tasks.settings import SetupSettings
from sim2arm.tasks.setup import Setup

if TYPE_CHECKING:
    from sim2arm.sim.simulator import Simulator
    from sim2arm.tasks.episode import EpisodeLoop
    from sim2arm.tasks.reward import Step

# A sequencer waits this many hold times on a goal, because the true tip may enter the tolerance a
# little later than the encoders say.
_DWELL = 1.2
_TAKEN = (
    *("goal", "start", "seed", "parameters", "changes", "experiment", "version", "format"),
    *("position", "trace", "outcome", "ranges", "success", "arms", "steps", "pause"),
    *("distribution", "lockstep", "paced", "fingerprint", "policy", "overrides"),
    *("stop", "gripper", "joint_states", "torque_command", "estimate", "markers"),
    *("goal_status", "arm_status", "gripper_request", "robot_description", "clicked_point"),
)


class Figure(NamedTuple):
    """A distance in m that a task measures in each episode, for the reports."""

    name: str  # its field in the scores
    label: str  # a word or two, for a table's head
    meaning: str = ""
    is_hazard: bool = False  # reports then give the largest, and not the median

    @property
    def key(self) -> str:
        """Its key in report.json."""
        return f"{'largest' if self.is_hazard else 'median'}_{self.name}"


class TaskObject(Protocol):
    """Something beside each simulated arm that has a `state` (count, n) of its own."""

    state: np.ndarray

    def reset(self, rows: np.ndarray, episodes: np.ndarray) -> None:
        """Start the objects `rows` for these episode records."""

    def step(self, simulator: Simulator) -> None:
        """Move on by the control period that `simulator` has just run."""


class Task(Setup):
    """As it stands: visit each waypoint, and hold the last. A subclass changes what it needs.

    Every method takes a batch.
    """

    requests: ClassVar[tuple[Request, ...]] = (GOAL,)
    """An episode sends each once, in this order."""
    sequencer: ClassVar[type[Sequencer]] = Sequencer
    """Turns those requests into goals and gripper commands, in simulation and on the robot."""
    Options: ClassVar[type[Settings]] = Settings
    """The schema of `task.options`, which `self.options` holds."""
    draws: ClassVar[dict[str, tuple[int, ...]]] = {}
    """An episode's other random values, by name, with their shapes. `draw` fills them."""
    figures: ClassVar[tuple[Figure, ...]] = ()
    """`assess` fills them."""
    roams: ClassVar[bool] = False
    """Whether to train on short episodes of plain goals, in place of the task's own."""
    success_words: ClassVar[str] = ""
    """For the reports: what success needs beside the last hold."""

    def __init__(self, arm: Arm, settings: SetupSettings) -> None:
        super().__init__(arm, settings)
        self.options: Any = validate(self.Options, settings.options, "task.options")
        self.topics = tuple(request.topic for request in self.requests)
        self.waypoints = ("goal", *self.topics[1:])  # their fields in an episode's record
        self.steps = len(self.waypoints) * settings.steps  # of a whole episode
        self.dwell_steps = math.ceil(_DWELL * self.hold_steps)
        self.check()

    def __reduce__(self) -> tuple[Any, ...]:
        """By name, since a worker process has yet to import a user's class."""
        return make_task, (self.arm, self.settings)

    def check(self) -> None:
        """Raise an InputError for settings that do not fit together."""

    def draw_waypoint(self, random: np.random.Generator, earlier: np.ndarray) -> np.ndarray:
        """Each episode's next waypoint (count, 3), after the `earlier` ones (count, n, 3)."""
        if earlier.shape[1]:
            return self.sample_region(random, len(earlier))
        return self.sample_goals(random, len(earlier))

    def draw(self, random: np.random.Generator, episodes: np.ndarray) -> None:
        """Fill the `draws` of episode records that have their starts and waypoints."""

    def make_object(self, count: int) -> TaskObject | None:
        """The simulated objects of `count` arms, if the task has any."""
        return None

    def reward(self, step: Step) -> np.ndarray:
        """The training reward (count,). An experiment's own terms are added to it."""
        return step.reward

    def reference(self, trace: Trace) -> np.ndarray:
        """Where the tip should be: (count, 3), or (steps, count, 3) if that moves."""
        return self.points_of(trace.episodes)[:, -1]

    def earlier_holds(self, trace: Trace) -> list[np.ndarray]:
        """The last steps (count,) of each hold that must come before the one at the end."""
        return []

    def assess(self, trace: Trace, scores: np.ndarray) -> None:
        """Fill the `figures` of `scores`, and clear `success` wherever the task asks for more."""

    def marks(self, loop: EpisodeLoop, row: int) -> list[Mark]:
        """What to draw beside arm `row` now."""
        goal = loop.true_goal[row]
        is_there = np.linalg.norm(loop.simulator.tip()[row] - goal) <= self.tolerance
        return [Mark(goal, REACHED if is_there else WAITING)]

    def object_path(self, trace: Trace) -> np.ndarray | None:
        """Where a report's animation shows the task's object: (steps, count, 3)."""
        return None

    @property
    def has_many_goals(self) -> bool:
        """Whether the arm is ever sent to a second point."""
        return len(self.waypoints) > 1 or self.settings.goal is None

    @property
    def scene_fields(self) -> tuple[str, ...]:
        """The fields of an episode record that belong together, whichever arm meets them."""
        return ("start", *self.waypoints, *self.draws)

    @cached_property
    def episode_dtype(self) -> np.dtype:
        """All that decides one episode."""
        return np.dtype(
            [
                ("parameters", PARAMETER_DTYPE),
                ("start", float, (2,)),  # rad, at rest
                ("seed", np.int64),  # of the sensors' and the process's noise
                *((name, float, (3,)) for name in self.waypoints),  # m, in the root frame
                *((name, float, shape) for name, shape in self.draws.items()),
            ]
        )

    def points_of(self, episodes: np.ndarray) -> np.ndarray:
        """The true waypoints (..., n, 3) of episode records."""
        return np.stack([episodes[name] for name in self.waypoints], axis=-2)

    def next_waypoints(self, random: np.random.Generator, earlier: np.ndarray) -> np.ndarray:
        """`draw_waypoint`, checked."""
        points = self.draw_waypoint(random, earlier)
        if np.shape(points) != (len(earlier), 3):
            raise InputError(
                f"draw_waypoint of the task {self.settings.kind!r} must give xyz for each episode, "
                f"shape {(len(earlier), 3)}, and gave {np.shape(points)}"
            )
        return points

    def draw_points(
        self, random: np.random.Generator, count: int, fixed: dict[str, np.ndarray] | None = None
    ) -> np.ndarray:
        """The waypoints (count, n, 3) of new episodes, drawn unless `fixed` has them by name."""
        points = np.empty((count, len(self.waypoints), 3))
        for index, name in enumerate(self.waypoints):
            if fixed and name in fixed:
                points[:, index] = fixed[name]
            else:
                points[:, index] = self.next_waypoints(random, points[:, :index])
        return points


def make_task(arm: Arm, settings: SetupSettings) -> Task:
    """The task that `settings.kind` names. A user's own is imported now."""
    kind = TASKS.load(settings.kind, "task.kind")
    if not (isinstance(kind, type) and issubclass(kind, Task)):
        raise InputError(f"the task {settings.kind!r} is {kind!r:.80}, and no sim2arm.Task")
    _check_types(kind, settings.kind)
    _check_names(kind, settings.kind)
    return kind(arm, settings)


def _check_types(kind: type[Task], name: str) -> None:
    for key, item in (("requests", Request), ("figures", Figure)):
        items = getattr(kind, key)
        if not (isinstance(items, tuple | list) and all(isinstance(one, item) for one in items)):
            raise InputError(
                f"the {key} of the task {name!r} must be a tuple of sim2arm.{item.__name__}, with "
                f"a comma after a single one"
            )
    for key, base in (("Options", Settings), ("sequencer", Sequencer)):
        value = getattr(kind, key)
        if not (isinstance(value, type) and issubclass(value, base)):
            raise InputError(
                f"the {key} of the task {name!r} must be a subclass of sim2arm.{base.__name__}"
            )


def _check_names(kind: type[Task], name: str) -> None:
    """They become topics, ROS parameters, and the fields of records and of report.json."""
    topics = [request.topic for request in kind.requests]
    if not topics or (GOAL.topic in topics and len(topics) > 1):
        raise InputError(f"the task {name!r} needs requests of its own, or else `goal` alone")
    fields = [*(topic for topic in topics if topic != GOAL.topic), *kind.draws]
    figures = [figure.name for figure in kind.figures]
    for names, taken in ((fields, {*_TAKEN, *PARAMETERS}), (figures, SCORE_DTYPE.names or ())):
        for each in names:
            if not re.fullmatch("[a-z][a-z0-9_]*", each) or each in taken or names.count(each) > 1:
                raise InputError(
                    f"the task {name!r} cannot name a request, a draw or a figure {each!r}: it is "
                    f"taken, or has other than small letters, digits and _"
                )
    for request in kind.requests:
        if request.done in STATUSES:
            raise InputError(f"the task {name!r} cannot end a request with {request.done!r}")
