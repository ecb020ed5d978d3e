"""Replay the worst case that `evaluate` saved, as an animated page or on the ROS graph."""

import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from sim2arm.cli.support.options import add_output, add_overrides
from sim2arm.files import claim_output, write_atomically

_PAGE = "replay.html"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("case", type=Path, help="a worst_case.npz")
    parser.add_argument("--policy", metavar="FILE", help="default: the one that the case holds")
    parser.add_argument("--ros", action="store_true", help="play it on the nodes, in real time")
    parser.add_argument("--gui", action="store_true", help="--ros, with PyBullet's window")
    add_overrides(parser)
    add_output(parser, "replay")


def run(arguments: Namespace) -> int:
    from sim2arm.arm.parameters import PARAMETERS
    from sim2arm.control.policy_file import experiment_for, load_policy
    from sim2arm.evaluation.report.case_file import load_case
    from sim2arm.evaluation.report.clips import film
    from sim2arm.evaluation.report.files import write_experiment
    from sim2arm.evaluation.report.page import render

    case = load_case(arguments.case)
    with tempfile.TemporaryDirectory(prefix="sim2arm-") as folder:
        own = Path(folder, "policy.npz")
        source = Path(folder, "experiment.yaml")
        own.write_bytes(case.policy_file)
        write_experiment(case.experiment, source, "")
        policy = load_policy(path := arguments.policy or str(own))
        experiment = experiment_for(policy, source, arguments.overrides)
        if arguments.ros or arguments.gui:
            return _on_the_graph(arguments, path, source)
    out = claim_output(arguments.out, "replay", [_PAGE], arguments.overwrite)
    clip = film(policy.confined_to(experiment), experiment, arguments.case.name, case.episode)
    values = {name: case.episode["parameters"][name][0] for name in PARAMETERS}
    parameters = {name: value for name, value in values.items() if value.any()}
    write_atomically(out / _PAGE, render(_PAGE, experiment, [clip], parameters=parameters))
    print(f"{clip['outcome']}\n{out / _PAGE}")
    return 0


def _on_the_graph(arguments: Namespace, policy: str, experiment: Path) -> int:
    from sim2arm.ros.launch.graph import Options, replay
    from sim2arm.ros.launch.supervisor import run_to_the_end
    from sim2arm.ros.runtime.isolation import free_namespace

    options = Options(
        policy=policy,
        experiment=str(experiment),
        overrides=tuple(arguments.overrides),
        gui=arguments.gui,
        namespace=free_namespace(),
    )
    return run_to_the_end(replay(options, str(arguments.case)), options)
