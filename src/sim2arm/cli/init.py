"""Describe your arm: turn its URDF or xacro into an experiment that suits it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from sim2arm.cli.support.earlier import print_earlier
from sim2arm.cli.support.next_step import command_line, print_next
from sim2arm.cli.support.options import add_output
from sim2arm.file_names import EXPERIMENT_FILE, URDF_FILE
from sim2arm.files import claim_output, write_atomically
from sim2arm.replacing import replacing

_TITLE = """Made by `sim2arm init`. Keys: docs/configuration.md.
The ranges are guesses around the URDF; `sim2arm record` and `sim2arm identify` measure them."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("urdf", type=Path, help="a planar two-joint arm, as URDF or xacro")
    parser.add_argument("--tip", metavar="LINK", help="the link that goes to the goal")
    parser.add_argument(
        "--tip-offset",
        type=float,
        nargs=3,
        metavar=("X", "Y", "Z"),
        help="or the point that does, in m in the second joint's child link",
    )
    for name, unit in (("torque", "N m"), ("speed", "rad/s")):
        parser.add_argument(
            f"--{name}-limit",
            type=float,
            nargs=2,
            metavar=("A", "B"),
            help=f"for each joint, in {unit} (default: the URDF's)",
        )
    parser.add_argument(
        "--xacro-arg", action="append", default=[], metavar="NAME:=VALUE", help="may be repeated"
    )
    add_output(parser, "init")


def run(arguments: Namespace) -> int:
    from sim2arm.arm.xacro_file import import_urdf

    source = arguments.urdf
    urdf = import_urdf(source, arguments.xacro_arg)

    from sim2arm.experiment import Experiment
    from sim2arm.experiment.writing import experiment_text
    from sim2arm.initialization.defaults import starting_experiment
    from sim2arm.initialization.urdf_import import describe_arm
    from sim2arm.settings import validate

    limits = arguments.torque_limit, arguments.speed_limit
    tree = starting_experiment(describe_arm(urdf, arguments.tip, arguments.tip_offset, *limits))
    experiment = validate(Experiment, tree, source)
    # The copy has no meshes, so it must never replace the user's own file.
    folder = arguments.out or Path("runs", "init")
    own = (folder / URDF_FILE).resolve() == source.resolve()
    tree["arm"]["urdf"] = "arm.expanded.urdf" if own else URDF_FILE
    files = {EXPERIMENT_FILE: experiment_text(tree, _TITLE), tree["arm"]["urdf"]: urdf}
    out = claim_output(arguments.out, "init", files, arguments.overwrite)
    with replacing(out, list(files)) as replacement:
        for name, text in files.items():
            write_atomically(replacement.staging / name, text)
    print_earlier(replacement.earlier)

    arm = experiment.nominal_arm
    task = experiment.task
    mass = arm.nominal["mass"].sum()
    tolerance = experiment.setup.tolerance
    print(
        f"{' and '.join(arm.joint_names)}: {arm.reach:.3g} m and {mass:.3g} kg, at {task.rate:g} "
        f"Hz, to within {tolerance * 1000:.3g} mm"
    )
    if task.holding_share < 1:
        print("The motors cannot hold every pose with a margin, so goals keep to those they can.")
    spread = (experiment.training_domain.high["mass"] / arm.nominal["mass"]).max() - 1
    print(f"Training allows for masses within {spread:.0%} of the URDF's.")
    file = out / EXPERIMENT_FILE
    print(file)
    print(f"Without an arm: {command_line('emulate', file)}, or {command_line('train', file)}")
    print(
        "With ros2_control, give --set hardware.driver=ros2_control in place of --port and --motor."
    )
    print("Put the arm in its rest pose, and give your motors' model and firmware for NAME.")
    print_next("preflight", file, "--port", "can0", "--motor", "NAME", "--home", "--save")
    return 0
