"""Plays one saved episode on the simulator and policy nodes."""

from pathlib import Path

from sim2arm.evaluation.report.case_file import load_case
from sim2arm.evaluation.report.clips import episode_outcome
from sim2arm.ros.clients.client_node import ClientNode
from sim2arm.ros.clients.lockstep import Lockstep
from sim2arm.ros.interface.messages import JOINT_STATES
from sim2arm.ros.runtime.main import run_node


class ReplayNode(ClientNode):
    """Runs once, and says how the episode ended."""

    def __init__(self) -> None:
        super().__init__("replay")
        policy, experiment = self.load_policy()
        self._experiment = experiment
        self._case = load_case(Path(self.setting("case", "", "a worst_case.npz")))
        self._lockstep = Lockstep(self, policy, experiment)
        self._watched = self.setting("watched", False, "wait for a viewer")

    def run(self) -> int:
        if self._watched:
            self.wait_for(
                "the window", lambda: self.count_subscribers(JOINT_STATES) > 1, starting=True
            )
        for trace in self._lockstep(self._case.episode):
            print(episode_outcome(self._experiment, self._case.episode, trace), flush=True)
        return 0


if __name__ == "__main__":
    run_node("replay_node", ReplayNode)
