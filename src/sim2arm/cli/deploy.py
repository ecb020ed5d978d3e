"""Run a policy that has passed `evaluate` on the arm and, with --goals, measure how it does."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from sim2arm.cli.support.arm_options import add_port, port_overrides
from sim2arm.cli.support.next_step import command_line
from sim2arm.cli.support.options import add_output, add_overrides, add_viewers
from sim2arm.cli.up import add_namespace
from sim2arm.errors import InputError
from sim2arm.files import claim_output
from sim2arm.ros.launch.graph import Options, processes
from sim2arm.ros.launch.hardware_graph import trial


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "policy",
        type=Path,
        help="a policy.npz, or the folder with it, its report.json and its experiment.yaml",
    )
    parser.add_argument(
        "--goals",
        type=int,
        metavar="N",
        help="MOVES THE ARM: enable it, give it N goals, report and park; else wait for enable",
    )
    parser.add_argument("--report", type=Path, metavar="FILE", help="default: beside the policy")
    parser.add_argument(
        "--experiment", metavar="FILE", help="over the one beside the policy, and the policy's own"
    )
    add_port(parser)
    parser.add_argument("--tip-topic", help="with --goals: a PointStamped that measures the tip")
    add_namespace(parser)
    parser.add_argument("--network", action="store_true", help="let other computers see the topics")
    add_viewers(parser)
    add_overrides(parser)
    add_output(parser, "deploy")


def run(arguments: Namespace) -> int:
    from sim2arm.control.deployment import deployed_experiment
    from sim2arm.control.policy_file import load_policy
    from sim2arm.hardware.clearance.check import check_deployment, read_clearance
    from sim2arm.hardware.recorder import RECORDED_FILES, check_keeps_gate_report
    from sim2arm.ros.launch.supervisor import run_graph, run_to_the_end

    if arguments.tip_topic and arguments.goals is None:
        raise InputError("--tip-topic needs --goals")
    policy = load_policy(arguments.policy)
    path = policy.path
    assert path
    report = arguments.report or path.with_name("report.json")
    if not (arguments.report or report.exists()):
        evaluate = command_line("evaluate", path, "--out", path.parent)
        raise InputError(f"there is no {report}: give --report, or first run {evaluate}")
    overrides = port_overrides(arguments.port) + arguments.overrides
    # Bad input is named once, and before any node has started.
    experiment = deployed_experiment(policy, arguments.experiment, overrides)
    check_deployment(policy, read_clearance(policy, report), experiment)
    if arguments.goals is not None:
        from sim2arm.evaluation.trial_points import TrialPoints

        TrialPoints(policy.setup, experiment, experiment.hardware.workspace, 1).draw(None)
        check_keeps_gate_report(arguments.out)
    files = [*RECORDED_FILES, *["report.json"] * (arguments.goals is not None)]
    out = claim_output(arguments.out, "deploy", files, arguments.overwrite)
    options = Options(
        policy=str(path),
        experiment=arguments.experiment or "",
        report=str(report),
        out=str(out),
        overrides=tuple(overrides),
        overwrite=arguments.overwrite,
        namespace=arguments.namespace,
        network=arguments.network,
        gui=arguments.gui,
        rviz=arguments.rviz,
    )
    if arguments.goals is None:
        return run_graph(processes("hardware", options), options) or 0
    print(
        f"Stand clear. After preflight, the arm goes to {arguments.goals} goals at full speed. "
        "Ctrl-C parks it.",
        flush=True,
    )
    return run_to_the_end(trial(options, arguments.goals, arguments.tip_topic), options)
