"""Write a policy as ONNX, from raw joint state and goal to N m."""

from argparse import ArgumentParser, Namespace

from sim2arm.cli.support.options import add_output, add_overrides
from sim2arm.errors import InputError
from sim2arm.file_names import ONNX_FILE
from sim2arm.files import claim_output, write_atomically


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("policy", nargs="?", help="a policy.npz (default: the shipped one)")
    add_overrides(parser)
    add_output(parser, "export")


def run(arguments: Namespace) -> int:
    from sim2arm.control.policy_file import experiment_for, load_policy
    from sim2arm.export.onnx_model import to_onnx

    policy = load_policy(arguments.policy)
    experiment = experiment_for(policy, None, arguments.overrides)
    if (experiment.arm, experiment.task) != (policy.experiment.arm, policy.experiment.task):
        raise InputError(
            "`arm` and `task` are part of the trained policy: --set cannot change them"
        )
    model = to_onnx(policy.confined_to(experiment))
    out = claim_output(arguments.out, "export", [ONNX_FILE], arguments.overwrite)
    write_atomically(out / ONNX_FILE, model)
    print(out / ONNX_FILE)
    return 0
