"""Train a policy for the lab arm, and evaluate it through the ROS 2 nodes."""

from argparse import ArgumentParser, Namespace
from importlib import import_module

from sim2arm.cli.support.options import add_output, add_overrides
from sim2arm.cli.train import train
from sim2arm.file_names import POLICY_FILE, REPORT_FILES, RUN_FILES
from sim2arm.files import claim_output

_EPISODES = 200
_WORKERS = 2  # with more, all the processes together would pass 2 GB


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, metavar="N", help="the same as --set train.seed=N")
    add_overrides(parser)
    add_output(parser, "demo")


def run(arguments: Namespace) -> int:
    from sim2arm.experiment import load_experiment
    from sim2arm.ros.launch.graph import Options, evaluate
    from sim2arm.ros.launch.supervisor import run_to_the_end
    from sim2arm.ros.runtime.isolation import free_namespace

    for library in ("rclpy", "sim2arm.sim.bullet.simulator"):
        import_module(library)  # a missing one is named now, and not after the training
    seed = [] if arguments.seed is None else [f"train.seed={arguments.seed}"]
    experiment = load_experiment(None, arguments.overrides + seed)
    out = claim_output(arguments.out, "demo", RUN_FILES + REPORT_FILES, arguments.overwrite)
    train(experiment, out, until_gate=False)
    print("Evaluating through the simulator, policy and evaluator nodes", flush=True)
    chosen = "episodes" in experiment.evaluate.model_fields_set
    options = Options(
        policy=str(out / POLICY_FILE),
        out=str(out),
        overrides=() if chosen else (f"evaluate.episodes={_EPISODES}",),
        overwrite=arguments.overwrite,
        namespace=free_namespace(),
    )
    return run_to_the_end(evaluate(options, workers=_WORKERS), options)
