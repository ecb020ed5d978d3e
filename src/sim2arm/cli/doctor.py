"""Say what is wrong with the install or a running graph, and how to fix it. It moves nothing."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing

from sim2arm.cli.support.options import add_overrides
from sim2arm.cli.up import add_namespace
from sim2arm.doctor.finding import Finding
from sim2arm.errors import InputError
from sim2arm.extras import OPTIONAL
from sim2arm.ros.launch.graph import Options
from sim2arm.ros.runtime.isolation import check_middleware

_LISTEN = 3.0  # s
_LONGEST = 300.0  # s


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "part", nargs="?", choices=("install", "graph"), help="check only this (default: both)"
    )
    parser.add_argument(
        "--need",
        action="append",
        default=[],
        choices=OPTIONAL,
        help="an extra whose absence is a problem, and not a note; may be repeated",
    )
    for name in ("--policy", "--experiment"):
        parser.add_argument(name, metavar="FILE", help="also check this, and its arm's connection")
    add_overrides(parser)
    add_namespace(parser)
    parser.add_argument("--network", action="store_true", help="listen to other computers too")
    parser.add_argument(
        "--listen",
        type=float,
        default=_LISTEN,
        metavar="SECONDS",
        help="for how long; twice that if something seems wrong (default: %(default)g)",
    )


def run(arguments: Namespace) -> int:
    if not 0 < arguments.listen <= _LONGEST:
        raise InputError(f"--listen must be over 0 and at most {_LONGEST:g} s")
    problems = 0
    for finding in _examine(arguments):
        print(finding, flush=True)
        problems += finding.is_problem
    print(f"\n{problems or 'No'} problem{'' if problems == 1 else 's'} found.")
    return int(problems > 0)


def _examine(arguments: Namespace) -> Iterator[Finding]:
    from sim2arm.doctor import install

    os.environ.update(Options(namespace=arguments.namespace, network=arguments.network).environment)
    python = install.check_python()
    libraries = install.check_libraries()
    ros = install.check_ros()
    try:
        check_middleware()
    except InputError as error:
        cause, _, fix = str(error).partition(". ")
        ros = ros if ros.is_problem else Finding("problem", "ROS", cause, fix)
    if arguments.part == "graph":
        yield from (each for each in (libraries, ros) if each.is_problem)
    else:
        yield from (python, libraries, ros)
        yield from install.check_executables()
        yield from install.check_extras(arguments.need)
    if not libraries.is_problem:
        yield from _examine_arm(arguments, arguments.part != "install" and not ros.is_problem)


def _examine_arm(arguments: Namespace, listen: bool) -> Iterator[Finding]:
    from sim2arm.control.deployment import deployed_experiment
    from sim2arm.control.policy_file import load_policy
    from sim2arm.doctor.bus import check_bus
    from sim2arm.doctor.graph import check_graph, is_empty
    from sim2arm.doctor.survey import Expectation
    from sim2arm.experiment import load_experiment

    given = None
    if arguments.policy or arguments.experiment or arguments.overrides:
        sources = arguments.experiment, arguments.overrides
        policy = load_policy(arguments.policy) if arguments.policy else None
        experiment = deployed_experiment(policy, *sources) if policy else load_experiment(*sources)
        given = Expectation.of(experiment)
        yield from check_bus(experiment.hardware)
    if not listen:
        return

    from sim2arm.ros.clients.listener import Listener

    with closing(Listener(arguments.namespace, given)) as listener:
        # Discovery can take seconds, and until it is done a healthy graph looks broken.
        for again in ("", "again, "):
            print(f"listening {again}for {arguments.listen:g} s", file=sys.stderr, flush=True)
            survey = listener.listen(arguments.listen)
            findings = list(check_graph(survey, given, arguments.part == "graph"))
            if not (is_empty(survey) or any(each.is_problem for each in findings)):
                break
    yield from findings
