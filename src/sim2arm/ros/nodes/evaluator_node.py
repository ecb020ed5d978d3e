"""The evaluator node: it gives goals, scores the episodes, and writes the report."""

from pathlib import Path

from sim2arm.evaluation.analyses.comparison import load_rivals
from sim2arm.evaluation.evaluate import evaluate
from sim2arm.evaluation.real_gap import real_summary, report_real_gap
from sim2arm.evaluation.report.files import REPORT_FILES, summary
from sim2arm.experiment import load_experiment
from sim2arm.files import claim_output
from sim2arm.hardware.recorder import check_keeps_gate_report
from sim2arm.ros.clients.client_node import ClientNode
from sim2arm.ros.clients.lockstep import Lockstep
from sim2arm.ros.clients.real_arm import RealArm
from sim2arm.ros.runtime.main import run_node
from sim2arm.ros.runtime.node import OK
from sim2arm.workers import worker_count


class EvaluatorNode(ClientNode):
    """Runs once, on the simulator in lockstep or on an arm, and exits with the gate's status."""

    def __init__(self) -> None:
        super().__init__("evaluator")
        on_hardware = self.setting("hardware", False, "measure the real gap, on the hardware node")
        self._policy, self._experiment = policy, experiment = self.load_policy(on_hardware)
        out = self.setting("out", "", "the folder to write to; empty for a new runs/evaluate")
        self._out = Path(out).expanduser() if out else None
        self._overwrite = self.setting("overwrite", False, "replace an earlier run's files")
        self._arm = None
        if on_hardware:
            self._arm = RealArm(self, policy, experiment)
            return
        self._lockstep = Lockstep(self, policy, experiment)
        self._workers = worker_count(self.setting("workers", 0, "for the analyses; 0 for default"))
        rivals = self.setting("compare", list[str](), "other policy files to run beside this one")
        self._rivals = load_rivals(rivals, experiment)
        real = self.setting("real", "", "the identified arm's experiment, for the coverage check")
        self._real = load_experiment(real) if real else None

    def run(self) -> int:
        policy = self._policy
        experiment = self._experiment
        out = claim_output(self._out, "evaluate", REPORT_FILES, self._overwrite)
        if self._arm:
            check_keeps_gate_report(out)
            report = report_real_gap(policy, experiment, self._arm.run(self._show), out)
            print(real_summary(report, out), flush=True)
            return 0 if report["passed"] else 1
        evaluation = evaluate(
            policy,
            experiment,
            self._lockstep,
            "ROS 2 nodes",
            out,
            self._show,
            self._workers,
            self._rivals,
            self._real,
        )
        print(summary(evaluation), flush=True)
        return 0 if evaluation.passed else 1

    def _show(self, share: float) -> None:
        self.diagnose(OK, f"evaluating, {int(share * 4) / 4:.0%} done", share=share)
        self.spin_once(0.0)
        if self.signals:
            raise KeyboardInterrupt


if __name__ == "__main__":
    run_node("evaluator_node", EvaluatorNode)
