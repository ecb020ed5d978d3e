"""One tree for pip and colcon. The metadata is here because colcon cannot read pyproject.toml's."""

from pathlib import Path

from setuptools import find_packages, setup

TRAIN = ["gymnasium>=1.1", "numba>=0.60", "tensorboard>=2.16", "threadpoolctl>=3", "torch>=2.4"]
SIM = ["jinja2>=3.1", "numba>=0.60", "pybullet>=3.2.6", "scipy>=1.11"]
# Upstream's rclpy as wheels, for a machine without ROS. Never install them beside one.
MESSAGES = [f"ros-{name}-msgs" for name in ("diagnostic", "geometry", "sensor", "visualization")]
MESSAGES += ["ros-std-srvs"]
JAZZY_WHEELS = ["ros-rclpy[fastrtps]==7.1.6", *(f"{name}<5.4" for name in MESSAGES)]
KILTED_WHEELS = ["ros-rclpy[fastrtps]==9.1.2", *(f"{name}>=5.5,<5.6" for name in MESSAGES)]
HARDWARE = ["python-can>=4.3,!=4.6.0", "pyserial>=3.5"]  # 4.6.0 cannot open a serial adapter
IDENTIFY = ["pandas>=2.1", "rosbags>=0.10", "xacro>=2.1"]
EXPORT = ["onnx>=1.16"]
PAPER = ["distributed>=2024.1", "dm-control>=1.0.20", "mujoco>=3.1"]
# Later releases need Python 3.11, and an older pip can search for many minutes to find that out.
PAPER += [f"{last}; python_version < '3.11'" for last in ("dm-control<1.0.51", "etils<1.14")]
TEST = ["hypothesis", "onnxruntime", "pillow", "psutil", "pytest", "pytest-xdist>=3.6"]
TEST += ["stable-baselines3"]


def files(pattern: str) -> list[str]:
    return sorted(str(path) for path in Path().glob(pattern) if path.is_file())


setup(
    name="sim2arm",
    version="0.1.0",
    description="From the URDF of a torque-controlled 2-DOF arm to a learned controller, in ROS 2",
    python_requires=">=3.10",
    package_dir={"": "src"},
    packages=find_packages("src"),
    package_data={"sim2arm": ["py.typed", "share/*/*", "share/config/studies/*", "**/templates/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/sim2arm"]),
        ("share/sim2arm", ["package.xml"]),
        ("share/sim2arm/launch", files("launch/*.launch.py")),
        ("share/sim2arm/config", files("config/*")),
        ("share/sim2arm/urdf", files("urdf/*")),
        # Not entry points: moving those to where ROS looks would take `sim2arm` off PATH too.
        ("lib/sim2arm", files("scripts/*_node")),
    ],
    install_requires=[
        "numpy>=1.24",
        "pydantic>=2.7",
        "rich>=13",
        "ruamel.yaml>=0.17.21",
        "wrapt>=1.15",
    ],
    extras_require={
        "sim": SIM,
        "train": SIM + TRAIN,
        "hardware": HARDWARE,
        "identify": SIM + IDENTIFY,
        "export": EXPORT,
        "paper": SIM + TRAIN + PAPER,
        "all": SIM + TRAIN + HARDWARE + IDENTIFY + EXPORT + PAPER,
        "ros-wheels": JAZZY_WHEELS,
        "ros-wheels-kilted": KILTED_WHEELS,
        "test": TEST,
        "dev": [*TEST, "import-linter", "mypy", "ruff"],
    },
    entry_points={"console_scripts": ["sim2arm = sim2arm.cli.main:main"]},
    zip_safe=False,
)
