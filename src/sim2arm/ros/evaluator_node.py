"""The evaluator node: it swaps the simulator's dynamics, sets goals, and writes the report."""

from pathlib import Path

from sim2arm.evaluation.evaluate import evaluate
from sim2arm.evaluation.report import REPORT_FILES, summary
from sim2arm.files import claim_output
from sim2arm.ros.client_node import ClientNode
from sim2arm.ros.lockstep import Lockstep
from sim2arm.ros.main import run_node
from sim2arm.ros.node import OK


class EvaluatorNode(ClientNode):
    """Runs once, and exits with the gate's status."""

    def __init__(self) -> None:
        super().__init__("evaluator")
        self._policy, self._experiment = self.load_policy()
        out = self.setting("out", "", "the folder to write to; empty for a new runs/evaluate")
        self._out = Path(out).expanduser() if out else None
        self._overwrite = self.setting("overwrite", False, "replace an earlier run's files")
        self._lockstep = Lockstep(self, self._policy, self._experiment)

    def run(self) -> int:
        out = claim_output(self._out, "evaluate", REPORT_FILES, self._overwrite)
        transfer = evaluate(
            self._policy, self._experiment, self._lockstep, "ROS 2 nodes", out, self._show
        )
        print(summary(transfer))
        print(out / "report.html", flush=True)
        return 0 if transfer.passed else 1

    def _show(self, share: float) -> None:
        self.diagnose(OK, f"evaluating, {int(share * 4) / 4:.0%} done", share=share)
        self.spin_unless_stopped(lambda: False, 0.0)


if __name__ == "__main__":
    run_node("evaluator_node", EvaluatorNode)
