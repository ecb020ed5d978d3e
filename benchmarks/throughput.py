"""Steps a second of the simulators and environments, inference, and each command's start-up."""

import gymnasium
import numpy as np
from measuring import SIM2ARM, print_table, run_process, seconds_a_call
from stable_baselines3 import PPO
from threadpoolctl import threadpool_limits

from sim2arm import load_experiment, load_policy
from sim2arm.cli.main import COMMANDS
from sim2arm.sim.engines import make_simulator

NAME = "sim2arm:Reach-v1"


def physics_rate(engine, count):
    experiment = load_experiment()
    random = np.random.default_rng(0)
    domain = experiment.training_domain
    simulator = make_simulator(experiment, engine, count, domain.max_delay)
    simulator.reset(
        domain.sample(random, count), experiment.loaded_task.sample_starts(random, count)
    )
    torque = random.normal(0, 0.2, (count, 2))
    return count / seconds_a_call(lambda: simulator.step(torque), 20 if count > 256 else 200)


def environment_rate(env, shape):
    """Over a whole episode, so that a reset is counted too."""
    actions = np.random.default_rng(0).uniform(-0.1, 0.1, shape).astype(np.float32)

    def episode():
        env.reset()
        for _ in range(200):
            env.step(actions)

    return 200 * actions.size / 2 / seconds_a_call(episode, 1)


def stepping_rows():
    bullet = environment_rate(gymnasium.make(NAME), (2,))
    yield (
        "PyBullet, `gymnasium.make`",
        1,
        f"{physics_rate('pybullet', 1):,.0f}",
        f"{bullet:,.0f}",
        1,
    )
    for engine, counts in (("pybullet", [16]), ("batched", [1, 16, 256, 4096, 65_536])):
        for count in counts:
            rate = environment_rate(gymnasium.make_vec(NAME, count, engine=engine), (count, 2))
            physics = f"{physics_rate(engine, count):,.0f}"
            name = "PyBullet" if engine == "pybullet" else "Batched"
            yield (
                f"{name}, `make_vec`",
                f"{count:,}",
                physics,
                f"{rate:,.0f}",
                f"{rate / bullet:.0f}",
            )
    rate = environment_rate(gymnasium.make_vec("sim2arm:Reach-v0", 256), (256, 2))
    yield "Batched, `Reach-v0`", 256, "", f"{rate:,.0f}", f"{rate / bullet:.0f}"


def inference_rows():
    policy = load_policy()
    for shape in ((), (1024,)):
        position = np.full((*shape, 2), 0.3)
        goal = np.tile([0.5, 0.3, 0.0], (*shape, 1))
        policy.reset()
        seconds = seconds_a_call(lambda p=position, g=goal: policy(p, p, g), 500)
        yield (
            f"`policy(...)`, {shape[0] if shape else 1:,} at a time, observation included",
            f"{seconds * 1e6:.0f}",
        )
    compiled = policy.compiled()
    seconds = seconds_a_call(lambda: compiled(position[0], position[0], goal[0]), 500)
    yield "`policy.compiled()`, 1 at a time", f"{seconds * 1e6:.0f}"
    env = gymnasium.make(NAME)
    model = PPO("MlpPolicy", env)
    observation = env.reset()[0]
    seconds = seconds_a_call(lambda: model.predict(observation, deterministic=True), 500)
    yield "Stable-Baselines3's `predict`, 64-64, without the observation", f"{seconds * 1e6:.0f}"


def start_up_rows():
    for words in (["--help"], *([name, "--help"] for name in COMMANDS)):
        seconds = np.median([run_process([*SIM2ARM, *words]).seconds for _ in range(3)])
        yield f"`sim2arm {' '.join(words)}`", f"{seconds:.2f}"


def main(seeds):
    with threadpool_limits(1):
        header = "Engine", "Arms", "Simulator", "Environment", "Over `gymnasium.make`"
        print_table("Control steps a second, on one core", header, stepping_rows())
        print_table("Inference", ("Call", "Microseconds"), inference_rows())
    print_table("Start-up", ("Command", "Seconds"), start_up_rows())
