"""`sim2arm import` of a Stable-Baselines3 .zip. SB3's own `predict` is the truth."""

import base64
import io
import json
import pickle
import struct
import zipfile
from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from imported_models import arms, imported, model_of, random_observations, refusal, run_import
from stable_baselines3 import A2C, PPO, SAC, TD3
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from sim2arm import load_experiment
from sim2arm.cli.main import main
from sim2arm.control.fields import observation_fields
from sim2arm.control.observation import ACTION
from sim2arm.importing.sb3 import _ACTIVATIONS

pytestmark = pytest.mark.filterwarnings("ignore:.*is out of date")
LAB = "task.observation=lab"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.zip"


@pytest.fixture(scope="module")
def content():
    buffer = io.BytesIO()
    model_of(PPO, arms(), options={"activation_fn": torch.nn.ReLU}).save(buffer)
    return buffer.getvalue()


def rezipped(content, changes):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer, "w") as new:
        for name in old.namelist():
            new.writestr(name, changes.get(name, old.read(name)))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("algorithm", "options", "settings"),
    [
        (PPO, {}, {}),
        (PPO, {"net_arch": {"pi": [], "vf": [4]}, "share_features_extractor": False}, {}),
        (PPO, {"squash_output": True}, {"use_sde": True}),
        (A2C, {"net_arch": [5] * 7}, {"use_sde": True}),
        (SAC, {}, {}),
        (SAC, {}, {"use_sde": True}),
        (SAC, {"clip_mean": 0.0}, {"use_sde": True}),
        (TD3, {"net_arch": {"pi": [7], "qf": [3]}}, {}),
        *((PPO, {"activation_fn": getattr(torch.nn, name)}, {}) for name in _ACTIVATIONS),
    ],
)
def test_the_actions_are_those_of_predict(path, algorithm, options, settings):
    model = model_of(algorithm, arms(), gain=1.0, options=options, **settings)
    model.save(path)
    inputs = 4 * random_observations(67)
    expected, _ = model.predict(inputs, deterministic=True)
    assert np.ptp(expected, axis=0).max() > 0.01
    assert imported(path).action(inputs) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        (
            "Reach-v0",
            ["arm.gravity=[9.81,0,0]", "arm.torque_limit=[20,20]", "task.torque_scale=[2,2]"],
        ),
        ("Reach-v0", [LAB]),
        ("Reach-v1", []),
        ("Reach-v1", ["task.observation=tracking", "task.history=3"]),
        ("Task-v1", ["task.observation=unguided"]),
        ("PickAndPlace-v0", []),
        ("PickAndPlace-v1", []),
    ],
)
def test_the_policy_observes_and_acts_as_the_model_did_in_its_environment(path, name, changes):
    experiment = load_experiment("pick_and_place" if "Pick" in name else None, changes)
    env = gymnasium.make(f"sim2arm:{name}", experiment=experiment, engine="batched")
    has_filter = name.endswith("v1")
    model = model_of(PPO, env, gain=3.0 if has_filter else 0.3)
    model.save(path)
    policy = imported(path, f"sim2arm:{name}", *(f"--set={each}" for each in changes))
    actions, actor = [], policy.action
    policy.action = lambda inputs: actions.append(actor(inputs)) or actions[-1]
    observation, info = env.reset(seed=0, options={"position": [0.1, 0.4]})
    goal, idle_steps = info["goal"], 0
    for _ in range(60):
        torque = policy(info["position"], info["velocity"], goal)
        expected, _ = model.predict(observation, deterministic=True)
        assert actions[-1] == pytest.approx(expected, abs=1e-5)
        # Version 0 has no filter, so it is given what the policy's filter has let through.
        action = actions[-1] if has_filter else policy.state.memory[ACTION : ACTION + 2]
        idle_steps += np.allclose(action, expected, 0, 1e-5)
        observation, *_, info = env.step(action)
        assert torque == pytest.approx(info["torque"], abs=1e-8)
    assert idle_steps > 10


@pytest.mark.parametrize("algorithm", [A2C, SAC])
@pytest.mark.parametrize("name", ["Reach-v0", "Reach-v1"])
def test_normalized_observations_are_refused_and_normalized_rewards_are_not(
    path, capsys, algorithm, name
):
    model_of(algorithm, VecNormalize(arms(name)), steps=10).save(path)
    assert "norm_obs=True" in refusal(capsys, path, name, "--raw-observations")
    model_of(algorithm, VecNormalize(arms(name), norm_obs=False), steps=10).save(path)
    assert run_import(path, name) == 0


def test_a_file_that_cannot_show_raw_observations_needs_the_users_word(path, capsys):
    lab = partial(arms, experiment=load_experiment(None, [LAB]))
    for algorithm in (A2C, SAC):
        model_of(algorithm, VecNormalize(lab()), steps=10).save(path)
        assert "--raw-observations" in refusal(capsys, path, "Reach-v0", "--set", LAB)
    model_of(A2C, VecNormalize(arms(), norm_obs=False), steps=10).save(path)
    A2C.load(path, arms()).save(path)  # which forgets its last observations
    assert "--raw-observations" in refusal(capsys, path)
    assert run_import(path, "Reach-v0", "--raw-observations") == 0
    model_of(SAC, lab(), steps=10).save(path)
    assert run_import(path, "Reach-v0", "--set", LAB) == 0


def scaled(name, experiment, gain):
    env = gymnasium.make(f"sim2arm:{name}", experiment=experiment, engine="batched")
    env = gymnasium.wrappers.TransformObservation(env, lambda x: x * np.float32(gain), None)
    return DummyVecEnv([lambda: env])


@pytest.mark.parametrize("field", ["velocity", "near_error", "last_action"])
def test_one_scaled_field_is_refused(path, capsys, field):
    gain = np.ones(67)
    gain[observation_fields(load_experiment(None, ["task.observation=tracking"]).task)[field]] = 0.1
    model_of(A2C, scaled("Reach-v0", None, gain), steps=5).save(path)
    assert "it was trained" in refusal(capsys, path)


def test_without_evidence_raw_observations_are_assumed_aloud(path, capsys):
    def is_assumed(*options):
        assert run_import(path, "Reach-v0", *options) == 0
        return "Assumed: no wrapper" in capsys.readouterr().out

    PPO("MlpPolicy", arms()).save(path)
    assert is_assumed() and not is_assumed("--raw-observations")
    model_of(SAC, arms(), steps=10).save(path)
    assert not is_assumed()
    SAC.load(path, arms()).save(path)
    assert is_assumed()
    lab = load_experiment(None, [LAB, "task.steps=30"])
    model_of(A2C, scaled("Reach-v0", lab, 0.1), steps=5).save(path)
    assert is_assumed("--set", LAB)
    model_of(SAC, arms(experiment=lab), steps=60).save(path)  # its last step ends the episodes
    assert is_assumed("--set", LAB)


def test_an_error_names_only_the_options_that_were_given(path, capsys):
    error = refusal(capsys, path, "Reach-v0", "--set=task.rate=-1")
    assert error.count("--set") == 1 and "--set task.rate=-1" in error


def test_a_stride_that_leaves_its_storage_is_refused(path, content, capsys):
    weights = zipfile.ZipFile(io.BytesIO(content)).read("policy.pth")
    index = zipfile.ZipFile(io.BytesIO(weights)).read("archive/data.pkl")
    # The first layer becomes (5, 67), so that 4 strides of 2^60 floats wrap around to 0.
    index = index.replace(b"K\x08KC\x86", b"K\x05KC\x86", 1)
    index = index.replace(b"KCK\x01\x86", b"\x8a\x08" + struct.pack("<q", 2**60) + b"K\x01\x86", 1)
    changed = rezipped(weights, {"archive/data.pkl": index})
    path.write_bytes(rezipped(content, {"policy.pth": changed}))
    assert "inside its storage" in refusal(capsys, path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["Reach-v0"], "it takes 42 values, and this environment's `tracking` observation has 67"),
        (["Reach-v1", "--set=task.observation=unguided"], "set task.observation=adaptive"),
        (["Reach-v1", "--set=task.tolerance=0.02"], "another task.tolerance"),
        (["Reach-v2"], "Reach-v1"),
    ],
)
def test_another_environment_than_the_models_is_refused(path, capsys, arguments, cause):
    model_of(A2C, arms("Reach-v1"), steps=10).save(path)
    assert cause in refusal(capsys, path, *arguments)


class Doubling(FlattenExtractor):
    def forward(self, observations):
        return 2 * observations


class OwnPolicy(ActorCriticPolicy):
    pass


def rescaled():
    env = gymnasium.make("sim2arm:Reach-v0", engine="batched")
    return gymnasium.wrappers.RescaleAction(env, np.float32(0), np.float32(1))


UNKNOWABLE = {
    "features extractor": lambda: model_of(
        PPO, arms(), options={"features_extractor_class": Doubling}
    ),
    "its activation_fn is functools.partial": lambda: model_of(
        PPO, arms(), options={"activation_fn": partial(torch.nn.LeakyReLU, 0.2)}
    ),
    "not the MlpPolicy": lambda: PPO(OwnPolicy, arms()),
    "its actions are from [0. 0.]": lambda: model_of(PPO, rescaled()),
}


@pytest.mark.parametrize("cause", UNKNOWABLE)
def test_what_the_file_cannot_describe_is_refused(path, capsys, cause):
    UNKNOWABLE[cause]().save(path)
    assert cause in refusal(capsys, path)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_no_pickle_in_the_file_is_ever_run(path, content, capsys):
    marker = path.with_name("marker")
    hostile = pickle.dumps(Touch(marker))
    in_torch = io.BytesIO()
    torch.save({"log_std": Touch(marker)}, in_torch)
    for weights in (hostile, in_torch.getvalue()):
        path.write_bytes(rezipped(content, {"policy.pth": weights}))
        assert "its weights" in refusal(capsys, path)

    data = json.loads(zipfile.ZipFile(io.BytesIO(content)).read("data"))
    for field in data.values():
        if isinstance(field, dict) and ":serialized:" in field:
            field[":serialized:"] = base64.b64encode(hostile).decode()
    others = dict.fromkeys(["pytorch_variables.pth", "policy.optimizer.pth"], in_torch.getvalue())
    path.write_bytes(rezipped(content, {"data": json.dumps(data), **others}))
    assert run_import(path, "Reach-v0", "--raw-observations") == 0
    assert not marker.exists()
    with pytest.raises(Exception):  # noqa: B017
        PPO.load(path)
    assert marker.exists()  # so the file is as hostile as it was meant to be


def test_a_damaged_file_is_refused(path, content, capsys):
    weights = zipfile.ZipFile(io.BytesIO(content)).read("policy.pth")
    for damaged in (
        b"",
        content[: len(content) // 2],
        rezipped(content, {"data": b"[1"}),
        rezipped(content, {"data": b"{}"}),
        rezipped(content, {"policy.pth": rezipped(weights, {"archive/data/1": b"1234"})}),
        rezipped(content, {"policy.pth": rezipped(weights, {"archive/data.pkl": b"\x80\x02t."})}),
    ):
        path.write_bytes(damaged)
        assert f"cannot import {path}: it" in refusal(capsys, path)


def test_it_names_the_next_step_and_keeps_an_earlier_policy(path, content, capsys):
    path.write_bytes(content)
    out = path.parent / "out"
    command = ["import", str(path), "--env=Reach-v0", f"--out={out}"]
    assert main(command) == 0
    assert f"Next: sim2arm evaluate {out / 'policy.npz'} --out {out}" in capsys.readouterr().out
    assert main(command) == 2
    (out / "report.json").write_text("{}")
    assert main([*command, "--overwrite"]) == 0
    assert (out / "earlier/report.json").exists() and not (out / "report.json").exists()
