import subprocess
import sys
import time
from pathlib import Path

import pytest
from core_arms import TINY_TRAINING

SLEDS = Path(__file__).with_name("sleds.py")
SMALL = """
task: Sled-v0
domains: {gain: [-1, 1], trouble: 0}
episodes: 4
curve_points: 2
interface: {history: 1, reward_scale: 0.2}
train: {actor_rate: 0.01, updates: 20, environments: 4, batch: 64, round_updates: 10}
methods: [udr, bdr]
seeds: 2
noise_floor: false
"""
OWN_EXPERIMENT = "task: {kind: touch}\ntrain: {reward: {terms: {jerk: -0.01}}}\n"
OWN_CODE = {
    "touch.py": "import sim2arm\n@sim2arm.register_task('touch')\nclass Touch(sim2arm.Task): pass",
    "jerk.py": "import sim2arm\nsim2arm.register_reward('jerk')(lambda step: step.action_change)",
}


@pytest.fixture
def small_study(tmp_path):
    """Writes a study of the sled with more lines, and gives the arguments that run it."""

    def write(more=""):
        (tmp_path / "small.yaml").write_text(SMALL + more)
        return ["compare", str(tmp_path / "small.yaml"), "--import", str(SLEDS)]

    return write


@pytest.fixture
def tiny_arm():
    """Overrides that make a run of an arm take a moment."""
    tests = ["episodes=4", "curve_points=2", "curve_episodes=1", "evaluate.episodes=10"]
    return [*TINY_TRAINING, *tests]


@pytest.fixture
def arm_study(tmp_path, tiny_arm):
    """The arguments that run an arm's experiment with a task and a reward term of the user's."""
    imports = []
    for name, text in OWN_CODE.items():
        (tmp_path / name).write_text(text)
        imports += ["--import", str(tmp_path / name)]
    (tmp_path / "touch.yaml").write_text(OWN_EXPERIMENT)
    overrides = [word for override in tiny_arm for word in ("--set", override)]
    return ["compare", str(tmp_path / "touch.yaml"), "--seeds", "1", *imports, *overrides]


@pytest.fixture
def start():
    """Starts `python -m ...`, and ends what it started."""
    processes = []

    def begin(*arguments, **options):
        processes.append(subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **options))
        return processes[-1]

    yield begin
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def until():
    def wait(condition, timeout=120):
        deadline = time.monotonic() + timeout
        while not (found := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return found

    return wait
