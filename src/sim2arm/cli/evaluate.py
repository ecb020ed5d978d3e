"""Measure a policy's transfer gap in PyBullet, and apply the gate."""

from argparse import ArgumentParser, Namespace
from functools import partial

from sim2arm.cli.options import add_output, add_overrides
from sim2arm.cli.progress import progress_bar
from sim2arm.files import claim_output


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("policy", nargs="?", help="a policy.npz (default: the shipped one)")
    parser.add_argument("--experiment", metavar="FILE", help="default: the one in the policy file")
    add_overrides(parser)
    add_output(parser, "evaluate")


def run(arguments: Namespace) -> int:
    from sim2arm.control.policy_file import experiment_for, load_policy

    policy = load_policy(arguments.policy)
    experiment = experiment_for(policy, arguments.experiment, arguments.overrides)

    from sim2arm.evaluation.evaluate import evaluate
    from sim2arm.evaluation.report import REPORT_FILES, summary
    from sim2arm.evaluation.rollout import trace_episodes

    out = claim_output(arguments.out, "evaluate", REPORT_FILES, arguments.overwrite)
    with progress_bar("evaluating") as show:
        runner = partial(trace_episodes, policy, experiment, "pybullet")
        transfer = evaluate(policy, experiment, runner, "in process", out, show)
    print(summary(transfer))
    print(out / "report.html")
    return 0 if transfer.passed else 1
