"""Run a policy that has passed `evaluate` on the arm and, with --goals, measure how it does."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from sim2arm.cli.arm_options import add_port, port_overrides
from sim2arm.cli.next_step import command_line
from sim2arm.cli.options import add_output, add_overrides, add_viewers
from sim2arm.cli.up import add_namespace
from sim2arm.errors import InputError
from sim2arm.files import claim_output
from sim2arm.ros.graph import Options, processes
from sim2arm.ros.hardware_graph import trial

if TYPE_CHECKING:
    from sim2arm.control.policy import Policy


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
        "--experiment", metavar="FILE", help="default: the folder's, or else the policy's own"
    )
    add_port(parser)
    parser.add_argument("--tip-topic", help="with --goals: a PointStamped that measures the tip")
    add_namespace(parser)
    parser.add_argument("--network", action="store_true", help="let other computers see the topics")
    add_viewers(parser)
    add_overrides(parser)
    add_output(parser, "deploy")


def run(arguments: Namespace) -> int:
    from sim2arm.control.policy_file import experiment_for, load_policy
    from sim2arm.experiment.writing import EXPERIMENT_FILE
    from sim2arm.hardware.clearance import check_fit, check_task, read_clearance
    from sim2arm.hardware.recorder import RECORDED_FILES
    from sim2arm.ros.supervisor import run_graph, run_to_the_end

    if arguments.tip_topic and arguments.goals is None:
        raise InputError("--tip-topic needs --goals")
    given = arguments.policy.expanduser()
    path = given / "policy.npz" if given.is_dir() else given
    policy, report = load_policy(path), arguments.report or path.with_name("report.json")
    if not (arguments.report or report.exists()):
        evaluate = command_line("evaluate", path, "--out", path.parent)
        raise InputError(f"there is no {report}: give --report, or first run {evaluate}")
    source, overrides = arguments.experiment, port_overrides(arguments.port) + arguments.overrides
    if not source and (given / EXPERIMENT_FILE).is_file():
        source = str(given / EXPERIMENT_FILE)
        overrides = _only_in_policy(policy, source) + overrides
    # Bad input is named once, and before any node has started.
    experiment = experiment_for(policy, source, overrides)
    check_task(read_clearance(policy, report), experiment)
    check_fit(policy, experiment)
    files = [*RECORDED_FILES, *["report.json"] * (arguments.goals is not None)]
    out = claim_output(arguments.out, "deploy", files, arguments.overwrite)
    if arguments.goals is not None and (out / "report.json").resolve() == report.resolve():
        raise InputError(f"--out {out} would replace the report that passed the policy")
    options = Options(
        policy=str(path),
        experiment=source or "",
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


def _only_in_policy(policy: Policy, source: str) -> list[str]:
    """Hardware settings that were given to `train`: a file that the user never named must not
    take a workspace away."""
    from sim2arm.experiment import load_experiment

    in_file = load_experiment(source).hardware.model_fields_set
    return [
        f"hardware.{key}={json.dumps(value, ensure_ascii=False)}"
        for key, value in policy.experiment.hardware.model_dump(mode="json").items()
        if key not in in_file
    ]
