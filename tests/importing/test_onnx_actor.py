"""`sim2arm import` of an ONNX actor. onnxruntime is the truth."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from imported_models import arms, imported, model_of, random_observations, refusal
from onnx.helper import make_node
from stable_baselines3 import PPO, SAC, TD3
from torch import nn

from sim2arm.export.onnx_model import to_onnx
from sim2arm.importing.onnx_operators import OPERATORS

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning"
)
SIZE = 67


class Actor(nn.Module):
    def __init__(self, function, *modules):
        super().__init__()
        self.function = function
        self.parts = nn.ModuleList(modules)

    def forward(self, observation):
        return self.function(observation, *self.parts)


@pytest.fixture
def path(tmp_path):
    torch.manual_seed(0)
    return tmp_path / "model.onnx"


def export(module, path, shape=(1, SIZE), opset_version=17, **options):
    options |= {"opset_version": opset_version, "input_names": ["input"], "dynamo": False}
    torch.onnx.export(module, (torch.randn(shape),), path, **options)


def check_actions(path, shape=(1, SIZE), output=0):
    session = onnxruntime.InferenceSession(path)
    inputs = random_observations(SIZE, 60)
    outputs = [session.run(None, {"input": each})[output] for each in inputs.reshape(-1, *shape)]
    expected = np.reshape(outputs, (-1, 2)).clip(-1, 1)
    assert (abs(expected) < 1).mean() > 0.1 and np.ptp(expected) > 0.01
    policy = imported(path)
    assert policy.action(inputs) == pytest.approx(expected, abs=1e-5)
    return policy


@pytest.mark.parametrize("options", [{}, {"dynamic_axes": {"input": {0: "batch"}}}])
@pytest.mark.parametrize(("algorithm", "use_sde"), [(PPO, False), (PPO, True), (SAC, False)])
def test_the_export_that_stable_baselines3_documents(path, algorithm, use_sde, options):
    policy = model_of(algorithm, arms(), use_sde=use_sde).policy
    actor = Actor(lambda x, net: net(x, deterministic=True), getattr(policy, "actor", policy))
    export(actor, path, **options)
    check_actions(path)


def test_the_manuals_example_carries_the_statistics_and_its_operators_are_all_listed(
    tmp_path, monkeypatch
):
    page = (Path(__file__).parents[2] / "docs/importing.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], example := {})
    env = example["env"]
    env.training = False
    expected, _ = example["model"].predict(env.reset(), deterministic=True)
    policy = imported(tmp_path / "actor.onnx", "Reach-v1")
    assert policy.action(env.get_original_obs()) == pytest.approx(expected, abs=1e-5)
    assert not [name for name in OPERATORS if f"`{name}`" not in page]


def elaborate(x, first, norm, batch_norm, last):
    """A normalizer, a residual block, slices, and a head that also gives a deviation."""
    x = ((x - torch.linspace(-1, 1, SIZE)) / 1.5).clamp(-2.0, 2.0)
    hidden = batch_norm(norm(first(torch.cat([x[:, 5:], x[:, :5].abs().sqrt()], dim=1))))
    for function in (nn.GELU(), nn.ELU(0.5), nn.SELU(), nn.LeakyReLU(0.2), nn.SiLU(), nn.Mish()):
        hidden = function(hidden) - 0.3 * hidden
    mean, _ = last(nn.GELU("tanh")(hidden)).chunk(2, dim=-1)
    return mean + 0.1 * torch.stack([x[:, 0], x[:, -1] ** 2], dim=1)


@pytest.mark.parametrize("opset", [11, 20])
def test_an_elaborate_actor_and_its_export(path, opset):
    modules = nn.Linear(SIZE, 9), nn.LayerNorm(9), nn.BatchNorm1d(9), nn.Linear(9, 4)
    actor = Actor(elaborate, *modules)
    for tensor in (*modules[1].parameters(), *modules[2].parameters(), modules[2].running_var):
        nn.init.uniform_(tensor, 0.5, 1.5)
    export(actor.eval(), path, opset_version=opset)
    policy = check_actions(path)
    if opset == 11:
        return
    session = onnxruntime.InferenceSession(to_onnx(policy))
    memory = np.zeros((1, session.get_inputs()[3].shape[1]))
    goal = np.array([[0.5, 0.3, 0.0]])
    for position, velocity in np.random.default_rng(0).normal(0, 0.1, (10, 2, 1, 2)):
        inputs = {"position": position, "velocity": velocity, "goal": goal, "memory": memory}
        torque, memory = session.run(None, inputs)
        assert torque == pytest.approx(policy(position, velocity, goal), abs=1e-5)


@pytest.mark.parametrize("shape", [(SIZE,), (2, SIZE), (3, SIZE)])
def test_an_input_without_a_batch_or_with_a_fixed_one(path, shape):
    export(model_of(TD3, arms()).policy.actor.mu, path, shape)
    check_actions(path, shape)


def test_the_action_is_found_among_other_outputs_or_has_to_be_named(path, capsys):
    pairs = Actor(lambda x, net: net(x).split(2, dim=1), nn.Linear(SIZE, 4))
    export(pairs, path)
    assert "name that one `action`" in refusal(capsys, path)
    export(pairs, path, output_names=["log_std", "action"])
    check_actions(path, output=1)
    export(Actor(lambda x, net: (x.cumsum(1)[:, :1], net(x)), nn.Linear(SIZE, 2)), path)
    check_actions(path, output=1)
    assert "The action is the model's output" in capsys.readouterr().out


@pytest.mark.parametrize(
    "action", [lambda y: y.chunk(2, -1)[0].tanh(), lambda y: y[:, :2].squeeze(0), torch.flatten]
)
@pytest.mark.parametrize("options", [{}, {"dynamic_axes": {"input": {0: "batch"}}}])
def test_an_action_of_another_declared_shape_is_not_passed_over(path, capsys, action, options):
    modules = nn.Linear(SIZE, 2 if action is torch.flatten else 4), nn.Linear(SIZE, 2)
    export(Actor(lambda x, net, std: (action(net(x)), std(x).exp()), *modules), path, **options)
    assert "name that one `action`" in refusal(capsys, path)


@pytest.mark.parametrize(
    ("cause", "node", "shape", "numbers"),
    [
        ("do not divide", make_node("Split", ["big", "n"], ["action", "b", "c"]), [9], [9, -9, 9]),
        ("over 4,000,000", make_node("Identity", ["big"], ["action"]), [0, 10**10], [0]),
        ("over 32 axes", make_node("Identity", ["big"], ["action"]), [2**62] * 10**4, [0]),
        ("limit of 32,000,000", make_node("Max", ["big"] * 10**4, ["action"]), [10**6], [0]),
        ("limit of 32,000,000", make_node("MatMul", ["big"] * 2, ["action"]), [999, 999], [0]),
        ("axis twice", make_node("Slice", ["big", "n", "n", "n"], ["action"]), [9], [0, 0]),
    ],
)
def test_a_small_file_cannot_ask_for_much_work(path, capsys, cause, node, shape, numbers):
    info = onnx.helper.make_tensor_value_info
    stored = {"shape": shape, "n": numbers}
    graph = onnx.helper.make_graph(
        [make_node("ConstantOfShape", ["shape"], ["big"]), node],
        "actor",
        [info("input", onnx.TensorProto.FLOAT, [1, SIZE])],
        [info("action", onnx.TensorProto.FLOAT, [1, 2])],
        [onnx.numpy_helper.from_array(np.array(value), name) for name, value in stored.items()],
    )
    onnx.save(onnx.helper.make_model(graph), path)
    assert cause in refusal(capsys, path)


DROPPED = torch.tensor([1.0] * 7 + [-1.0])  # a NaN, but only once the elbow moves fast
REFUSED = {
    "deterministic=True": lambda x, net: net(x) + torch.randn_like(net(x)),
    "needs Softmax, and only these": lambda x, net: net(x).softmax(1),
    "along the last axis only": lambda x, net: net(x - x.mean(0)),
    "rounds to FLOAT16": lambda x, net: net(x).half().float(),
    "treats the observations of a batch differently": lambda x, net: net(x) + torch.eye(2),
    "its action has 3 values": lambda x, net: x[:, :3],
    "its action is not finite": lambda x, net: net((-1 - x * x).sqrt()),
    "a value that the model then drops": lambda x, net: (x[:, :8].abs() * DROPPED + 0.5).sqrt()[
        :, :2
    ],
    "NaN or infinity": lambda x, net: net(x) * torch.nan,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_an_actor_that_a_policy_cannot_be_is_refused(path, capsys, cause):
    export(Actor(REFUSED[cause], nn.Linear(SIZE, 2)), path, (2, SIZE))
    assert cause in refusal(capsys, path)


def test_external_data_an_unknown_attribute_and_another_size_are_refused(path, capsys):
    export(nn.Linear(SIZE, 2), path)
    assert "it takes 67 values" in refusal(capsys, path, "Reach-v1")
    model = onnx.load(path)
    model.graph.node[0].attribute.append(onnx.helper.make_attribute("broadcast", 1))
    onnx.save(model, path)
    assert "broadcast" in refusal(capsys, path)
    onnx.save(model, path, save_as_external_data=True, size_threshold=0)
    assert "external_data=False" in refusal(capsys, path)
