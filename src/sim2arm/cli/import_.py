"""Make a policy from a Stable-Baselines3 .zip or an ONNX actor."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from sim2arm.cli.support.earlier import print_earlier
from sim2arm.cli.support.next_step import print_next
from sim2arm.cli.support.options import add_output, add_overrides
from sim2arm.file_names import POLICY_FILE, RUN_FILES
from sim2arm.files import claim_output


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="the .zip or the .onnx file")
    parser.add_argument(
        "--env",
        required=True,
        metavar="ID",
        help="the Gymnasium environment that it was trained on, such as Reach-v1",
    )
    parser.add_argument(
        "--experiment", metavar="FILE", help="that environment's `experiment`, if it had one"
    )
    parser.add_argument(
        "--raw-observations",
        action="store_true",
        help="no wrapper changed its observations; asked for where a .zip leaves a doubt",
    )
    add_overrides(parser)
    add_output(parser, "import")


def run(arguments: Namespace) -> int:
    from sim2arm.control.deployment import check_outlasts_training
    from sim2arm.importing.importer import import_policy
    from sim2arm.learning.run_files import RunFiles

    policy = import_policy(
        arguments.model.expanduser(),
        arguments.env,
        arguments.experiment,
        tuple(arguments.overrides),
        arguments.raw_observations,
    )
    if arguments.out:
        check_outlasts_training(policy.experiment, arguments.overrides, arguments.out.expanduser())
    out = claim_output(arguments.out, "import", RUN_FILES, arguments.overwrite)
    files = RunFiles(out)
    files.save_policy(policy)
    files.finish()
    print_earlier(files.earlier)
    print(
        f"{out / POLICY_FILE}: {policy.observation_size} values in the `{policy.layout}` layout, "
        f"for `{policy.experiment.task.kind}` at {policy.experiment.task.rate:g} Hz"
    )
    if "output" in policy.notes:
        print(f"The action is the model's output {policy.notes['output']!r}.")
    if "assumed" in policy.notes:
        print(f"Assumed: {policy.notes['assumed']}")
    print_next("evaluate", out / POLICY_FILE, "--out", out)
    return 0
