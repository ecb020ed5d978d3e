import shutil
from dataclasses import replace
from pathlib import Path
from threading import Event

import numpy as np
import pytest
import torch
from core_arms import HANGING, TINY_TRAINING
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sim2arm import InputError, load_experiment, load_policy
from sim2arm.arm.parameters import GROUP_ENDS
from sim2arm.control.adaptation.records import AdaptiveGains
from sim2arm.control.policy import Policy
from sim2arm.envs.single import ArmEnv
from sim2arm.errors import RunError
from sim2arm.evaluation.rollouts.episodes import draw_episodes
from sim2arm.evaluation.rollouts.rollout import run_episodes
from sim2arm.evaluation.validation import Validation
from sim2arm.learning.checkpoint import load_checkpoint
from sim2arm.learning.training import Training
from sim2arm.tasks.gate import judge


def tiny(*overrides, name=None):
    return load_experiment(name, [*TINY_TRAINING, *overrides])


@pytest.mark.parametrize("seed", [0, 1])
def test_the_policy_that_until_gate_stops_on_passes_in_pybullet(tmp_path, seed):
    experiment = load_experiment(None, [f"train.seed={seed}"])
    assert Training(experiment, tmp_path).run(until_gate=True).passed_with_margin
    episodes = draw_episodes(experiment.loaded_task, experiment.test_domain, 200, 0)
    scores = run_episodes(load_policy(tmp_path / "policy.npz"), experiment, episodes, "pybullet")
    assert judge(experiment.loaded_task, experiment.gate, scores).reasons == ()


def test_td3_settles_sooner_than_the_warm_start(tmp_path, monkeypatch):
    # The default guide is within a tenth of what the limit filter allows, so this one is slower.
    guide = AdaptiveGains(cruising=0.95, loop_gain=0.9, delay_weight=0.8, approach=1.0, calm=0.4)
    monkeypatch.setattr(Policy, "adaptive_gains", guide)
    training = Training(load_experiment(None, ["train.updates=4000"]), tmp_path)
    seen = []
    end = training.run(on_progress=lambda updates, best: seen.append(best))
    assert end.passed
    assert end.median_settling_time < 0.85 * seen[0].median_settling_time


@pytest.mark.parametrize("overrides", [[], HANGING], ids=["horizontal", "vertical"])
def test_the_trainer_and_the_saved_policy_give_the_same_torques(tmp_path, passed_run, overrides):
    training = passed_run
    if overrides:
        training = Training(load_experiment(None, [*overrides, "train.updates=0"]), tmp_path)
        training.run()
    experiment = training.experiment
    policy, env = load_policy(training.out / "policy.npz"), ArmEnv(experiment, roaming=True)
    observation, info = env.reset(seed=1)
    goals = set()
    for _ in range(200):
        torque = policy(info["position"], info["velocity"], info["goal"])
        goals.add(tuple(info["goal"]))
        action = training.learner.agent.act(torch.from_numpy(observation[None]))
        observation, _, _, _, info = env.step(action.detach().numpy()[0])
        assert info["torque"] == pytest.approx(
            torque, abs=2e-6 * experiment.nominal_arm.torque_limit[0]
        )
    assert len(goals) > 1


def test_a_seed_fixes_the_run(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        Training(tiny(f"train.seed={seed}"), tmp_path / name).run()
    for file in ("policy.npz", "checkpoint.npz"):
        a, b, c = ((tmp_path / name / file).read_bytes() for name in "abc")
        assert a == b != c


@pytest.mark.parametrize(
    "overrides",
    [
        ["train.method=none"],
        ["train.method=udr", "train.encoder=[]"],
        ["train.method=bdr", "train.encoder=[]"],
        ["train.method=adr"],
        ["train.algorithm=sac", "train.critic_context=encoder"],
    ],
    ids=" ".join,
)
def test_a_stopped_run_resumes_with_all_its_state(tmp_path, overrides):
    experiment, stop = tiny(*overrides), Event()
    first = Training(experiment, tmp_path)
    first.run(on_progress=lambda updates, best: updates == 20 and stop.set(), stop=stop)
    assert first.learner.updates == 40
    second = Training(experiment, tmp_path, load_checkpoint(tmp_path / "checkpoint.npz"))
    for name, tensor in first.trainer.state().items():
        assert torch.equal(tensor, second.trainer.state()[name]), name
    second.run()
    assert second.learner.updates == 60
    assert load_policy(tmp_path / "policy.npz").experiment.train == experiment.train


@pytest.fixture(scope="module")
def passed_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("passed")
    training = Training(load_experiment(None, ["train.updates=0"]), out)
    assert training.run().passed
    return training


@pytest.mark.parametrize("had_passed", [True, False])
def test_resuming_neither_lifts_a_failure_nor_displaces_the_report(
    tmp_path, passed_run, had_passed
):
    experiment = passed_run.experiment
    shutil.copytree(passed_run.out, tmp_path, dirs_exist_ok=True)
    (tmp_path / "report.json").write_text("{}")
    checkpoint = load_checkpoint(tmp_path / "checkpoint.npz")
    checkpoint = replace(checkpoint, best=replace(checkpoint.best, passed=had_passed))
    assert Training(experiment, tmp_path, checkpoint).run().passed == had_passed
    assert (tmp_path / "report.json").exists()


def test_a_checkpoint_of_each_released_format_still_resumes(tmp_path):
    checkpoint = load_checkpoint(Path(__file__).parents[1] / "stored" / "checkpoint_v1.npz")
    settings = checkpoint.experiment.train
    assert (settings.episode_share, settings.change_penalty) == (1, 0)  # as it was trained
    Training(checkpoint.experiment, tmp_path, checkpoint).run()
    assert load_checkpoint(tmp_path / "checkpoint.npz").updates == 60


def test_no_randomization_trains_on_the_nominal_arm(tmp_path):
    parameters = Training(tiny("train.method=none"), tmp_path).problem.batch.simulator.parameters
    assert (parameters["mass"] == 1).all()
    assert np.ptp(Training(tiny(), tmp_path).problem.batch.simulator.parameters["mass"]) > 0.3


def test_a_run_that_diverges_says_so_and_keeps_its_last_good_files(tmp_path):
    with pytest.raises(RunError, match=r"diverged by update 20.*keeps the last good policy"):
        Training(tiny("train.critic_rate=1e30"), tmp_path).run()
    assert load_checkpoint(tmp_path / "checkpoint.npz").updates == 0


def test_curves_reach_tensorboard(tmp_path):
    Training(tiny(), tmp_path).run()
    curves = EventAccumulator(str(tmp_path / "curves")).Reload()
    assert [event.step for event in curves.Tensors("validation/success_rate")] == [0, 40, 60]
    assert "train/bdr_effective_share" in curves.Tags()["tensors"]


@pytest.mark.parametrize("name", ["lab_exercise", "paper_td3", "from_scratch", "wide_range"])
def test_the_presets_train(tmp_path, name):
    overrides = "train.warm_start=0", "train.random_steps=100", "train.updates=20"
    Training(tiny(*overrides, name=name), tmp_path).run()
    assert abs(load_policy(tmp_path / "policy.npz")([0, 1], [0, 0], [0.4, 0.4, 0])).max() <= 5


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_cuda_without_a_gpu_is_refused(tmp_path):
    with pytest.raises(InputError, match="0 CUDA devices"):
        Training(tiny("train.device=cuda"), tmp_path)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_trains_a_policy_that_passes(tmp_path):
    experiment = load_experiment(None, ["train.device=cuda", "train.updates=2000"])
    assert Training(experiment, tmp_path).run().passed


def test_a_lucky_early_policy_gives_way_and_a_clearly_better_one_does_not():
    def figures(cost, margin=True):
        return Validation(1.0, 0.001, 0.7, 0.06, -10.0, cost, True, margin)

    assert figures(0.194).displaces(figures(0.180))
    assert not figures(0.25).displaces(figures(0.180))
    assert not figures(0.15, margin=False).displaces(figures(0.180))


def test_carrying_trains_with_a_camera_that_adr_can_draw(tmp_path):
    camera = "randomization.camera_delay={uniform: [0, 0.1]}", "task.steps=120"
    training = Training(
        tiny(*camera, "train.method=adr", "train.updates=20", name="pick_and_place"), tmp_path
    )
    training.run()
    assert load_policy(tmp_path / "policy.npz").task.has_gripper
    assert training.problem.batch.sampler.ends.shape == (2, GROUP_ENDS[1])
