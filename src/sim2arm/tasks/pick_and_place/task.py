"""The task's waypoints, reward, success and picture."""

import numpy as np

from sim2arm.errors import InputError
from sim2arm.tasks.episode import EpisodeLoop
from sim2arm.tasks.marks import CARGO, REACHED, WAITING, Mark
from sim2arm.tasks.pick_and_place import PICK, PLACE
from sim2arm.tasks.pick_and_place.sequencer import PickAndPlaceSequencer
from sim2arm.tasks.reward import Step
from sim2arm.tasks.scoring import Trace, first_step, hold_error
from sim2arm.tasks.setup import Point
from sim2arm.tasks.task import Figure, Task

_PLACED = 2  # the progress once the gripper has closed and opened


class PickAndPlace(Task):
    """It picks at the episode's `goal`, and places at its `place`.

    It trains on plain goals with a payload that comes and goes, so that a policy meets the load
    before it can hold a goal.
    """

    requests = (PICK, PLACE)
    sequencer = PickAndPlaceSequencer
    figures = (
        Figure("pick_error", "Pick", "the error before the gripper closes"),
        Figure("place_error", "Place", "the error before it opens"),
        Figure("jump", "Jump on release", "the largest error after it opens", is_hazard=True),
    )
    roams = True
    success_words = "holds as long before each move of the gripper"

    @property
    def has_gripper(self) -> bool:
        return True

    @property
    def fixed_points(self) -> dict[str, Point | None]:
        return super().fixed_points | {"place": self.settings.place}

    @property
    def grip_steps(self) -> int:
        """The control periods that the gripper takes to close or open."""
        return max(1, round(self.settings.grip_time * self.settings.rate))

    def check(self) -> None:
        if self.settings.stop_distance is not None:
            raise InputError("task.stop_distance does not go with task.kind=pick_and_place")
        still = (2 * self.dwell_steps + self.grip_steps + self.hold_steps) * self.period
        if still >= self.steps * self.period:
            raise InputError(
                f"task.hold_time and task.grip_time keep the arm still for {still:g} s of a pick "
                f"and a place, which may last {self.steps * self.period:g} s: raise task.steps"
            )

    def draw_waypoint(self, random: np.random.Generator, earlier: np.ndarray) -> np.ndarray:
        fixed = self.settings.place if earlier.shape[1] else self.settings.goal
        return self.sample_region(random, len(earlier), fixed)

    def reward(self, step: Step) -> np.ndarray:
        """A stage pays more than a step can gain by staying, so that moving on always pays."""
        return step.reward + step.reward_span * step.sequencer.progress

    def reference(self, trace: Trace) -> np.ndarray:
        assert trace.gripping is not None
        placing = np.logical_or.accumulate(trace.gripping).cumsum(axis=0) > self.grip_steps
        return np.where(placing[..., None], trace.episodes["place"], trace.episodes["goal"])

    def earlier_holds(self, trace: Trace) -> list[np.ndarray]:
        assert trace.gripping is not None
        closes = first_step(trace.gripping)
        opens = first_step(~trace.gripping & (np.arange(len(trace.gripping))[:, None] > closes))
        return [closes - 1, opens - 1]

    def assess(self, trace: Trace, scores: np.ndarray) -> None:
        picked, placed = self.earlier_holds(trace)
        scores["pick_error"] = hold_error(trace.distance, picked, self.hold_steps)
        scores["place_error"] = hold_error(trace.distance, placed, self.hold_steps)
        is_released = np.arange(len(trace.distance))[:, None] > placed
        scores["jump"] = (trace.distance * is_released).max(axis=0)

    def marks(self, loop: EpisodeLoop, row: int) -> list[Mark]:
        if not loop.is_sequenced:
            return super().marks(loop, row)
        pick, place = loop.points[row]
        if loop.sequencer.progress[row] == _PLACED:
            return [Mark(place, REACHED)]
        cargo = loop.simulator.tip()[row] if loop.simulator.gripping[row] else pick
        return [Mark(cargo, CARGO), Mark(place, WAITING)]

    def object_path(self, trace: Trace) -> np.ndarray:
        assert trace.gripping is not None
        has_gripped = np.logical_or.accumulate(trace.gripping)[..., None]
        resting = np.where(has_gripped, trace.episodes["place"], trace.episodes["goal"])
        return np.where(trace.gripping[..., None], trace.tip, resting)
