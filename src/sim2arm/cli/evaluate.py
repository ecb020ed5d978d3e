"""Measure a policy's transfer gap, apply the gate, and say where it breaks and what to change."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from sim2arm.cli.support.next_step import as_options, print_next
from sim2arm.cli.support.options import add_output, add_overrides
from sim2arm.cli.support.progress import progress_bar
from sim2arm.cli.up import add_namespace, graph_options
from sim2arm.errors import InputError
from sim2arm.files import claim_output

_DEPLOYED = ("arm", "task", "hardware")  # the sections whose changes matter on the arm


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "policy", nargs="?", help="a policy.npz, or a shipped one's name (default: lab_arm)"
    )
    parser.add_argument("--experiment", metavar="FILE", help="default: the one in the policy file")
    parser.add_argument(
        "--compare", action="append", default=[], metavar="POLICY", help="may be repeated"
    )
    parser.add_argument("--real", metavar="FILE", help="the experiment that `identify` wrote")
    parser.add_argument("--workers", type=int, metavar="N", help="default: one a core, up to 4")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--ros", action="store_true", help="run the episodes through the nodes")
    where.add_argument(
        "--hardware",
        action="store_true",
        help="MOVES THE ARM: give goals to a running, enabled arm, and measure the real gap",
    )
    parser.add_argument("--goals", type=int, metavar="N", help="with --hardware (default: 20)")
    parser.add_argument("--tip-topic", help="with --hardware: a PointStamped that measures the tip")
    add_namespace(parser)
    add_overrides(parser)
    add_output(parser, "evaluate")


def run(arguments: Namespace) -> int:
    from sim2arm.control.deployment import deployed_experiment
    from sim2arm.control.policy_file import experiment_for, load_policy

    policy = load_policy(arguments.policy)
    resolve = deployed_experiment if arguments.hardware else experiment_for
    experiment = resolve(policy, arguments.experiment, arguments.overrides)
    unused = ("compare", "real", "workers") if arguments.hardware else ("goals", "tip_topic")
    for name in unused:
        if getattr(arguments, name) not in (None, []):
            rule = "does not go with" if arguments.hardware else "needs"
            raise InputError(f"--{name.replace('_', '-')} {rule} --hardware")
    if arguments.ros or arguments.hardware:
        return _through_the_nodes(arguments)

    from sim2arm.evaluation.analyses.comparison import load_rivals
    from sim2arm.evaluation.evaluate import evaluate
    from sim2arm.evaluation.report.files import REPORT_FILES, summary
    from sim2arm.experiment import load_experiment
    from sim2arm.workers import worker_count

    workers = worker_count(arguments.workers)
    rivals = load_rivals(arguments.compare, experiment)
    real = load_experiment(arguments.real) if arguments.real else None
    out = claim_output(arguments.out, "evaluate", REPORT_FILES, arguments.overwrite)
    with progress_bar("evaluating") as show:
        result = evaluate(policy, experiment, None, "in process", out, show, workers, rivals, real)
    print(summary(result))
    if result.clears_hardware and arguments.policy:
        is_beside = Path(arguments.policy).resolve() == (out / "policy.npz").resolve()
        files = [out] if is_beside else [arguments.policy, "--report", out / "report.json"]
        if arguments.experiment:
            files += ["--experiment", arguments.experiment]
        kept = [each for each in arguments.overrides if each.lower().startswith(_DEPLOYED)]
        print_next("deploy", *files, *as_options(kept), "--goals", 20)
    return 0 if result.passed else 1


def _through_the_nodes(arguments: Namespace) -> int:
    from sim2arm.ros.launch import graph
    from sim2arm.ros.launch.supervisor import run_to_the_end

    options = graph_options(arguments)
    names = ("compare", "real", "workers", "hardware", "goals", "tip_topic")
    processes = graph.evaluate(options, **{name: getattr(arguments, name) for name in names})
    return run_to_the_end(processes[-1:] if arguments.hardware else processes, options)
