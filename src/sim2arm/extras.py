"""The optional libraries, and how to get them."""

EXTRAS = {
    "can": "hardware",
    "serial": "hardware",
    "gymnasium": "train",
    "distributed": "paper",
    "dm_control": "paper",
    "mujoco": "paper",
    "onnx": "export",
    "pandas": "identify",
    "rosbags": "identify",
    "xacro": "identify",
    "jinja2": "sim",
    "numba": "sim",
    "pybullet": "sim",
    "rclpy": "ros-wheels",
    "scipy": "sim",
    "tensorboard": "train",
    "threadpoolctl": "train",
    "torch": "train",
}
"""The extra that brings each library, by the name under which it is imported."""
OPTIONAL = sorted(set(EXTRAS.values()) - {"ros-wheels"})
"""The extras that a machine may do without, whichever ROS it has."""


def how_to_install(extra: str) -> str:
    """What the user must do to get `extra`, as the end of a sentence."""
    command = f'run `pip install ".[{extra}]"` in the sim2arm folder'
    if extra == "ros-wheels":
        return f"source your ROS 2 setup or, on a machine without ROS, {command}"
    return command


def how_to_get(error: ModuleNotFoundError) -> str:
    """The missing module and what to do about it, to follow the word "needs"."""
    library = (error.name or "").partition(".")[0]
    extra = (
        "ros-wheels" if library.endswith(("_msgs", "_srvs", "_interfaces")) else EXTRAS.get(library)
    )
    if extra is None or library != error.name:  # no extra's, or installed and broken
        return f"{error.name}: `sim2arm doctor install` says what is wrong"
    return f"{library}: {how_to_install(extra)}"
