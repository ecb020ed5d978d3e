"""A TD3 update with sim2arm's optimizer and networks, and with torch's (docs/training.md)."""

import statistics
import sys
import time
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from unittest.mock import patch

import torch
from measuring import print_table, run_process
from torch import nn

from sim2arm import load_experiment
from sim2arm.learning.agents import agent, networks, optimizer
from sim2arm.learning.arm_problem import ArmProblem
from sim2arm.learning.trainer import Trainer

ROUNDS = 15
WIDTHS = (64, 256)
FIRST_STEP = """
import time, torch
started = time.process_time()
torch.optim.Adam([torch.zeros(1, requires_grad=True)], fused=True).step()
print(time.process_time() - started)
"""


class TorchAdam(optimizer.Adam):
    """torch.optim.Adam, on each tensor or on the `flat` vector of them all."""

    def __init__(self, parameters, rate, flat=False, **options):
        super().__init__(parameters, rate)
        self.flat = flat
        self.adam = torch.optim.Adam([self.vector] if flat else parameters, rate, **options)

    def minimize(self, loss):
        gradients = torch.autograd.grad(loss, self.parameters)
        if self.flat:
            self.vector.grad = torch.cat([part.reshape(-1) for part in gradients])
        else:
            for parameter, gradient in zip(self.parameters, gradients, strict=True):
                parameter.grad = gradient.contiguous()
        self.adam.step()


class TorchMlp:
    """An nn.Sequential for each member."""

    def __init__(self, widths, activation, generator, members=None):
        kind = {torch.relu_: nn.ReLU, nn.functional.silu: nn.SiLU}.get(activation, nn.Tanh)
        self.members = []
        for _ in range(members or 1):
            layers = [part for n, m in pairwise(widths) for part in (nn.Linear(n, m), kind())]
            self.members.append(nn.Sequential(*layers[:-1]))
        self.parameters = [tensor for each in self.members for tensor in each.parameters()]
        self.layers = [tuple(tensor.data for tensor in self.parameters[-2:])]

    def __call__(self, hidden):
        if len(self.members) == 1:
            return self.members[0](hidden)
        return torch.stack([member(hidden[0]) for member in self.members])


class TorchCritic(networks.TwinCritic):
    def first(self, observation, context, action):
        return self.heads.members[0](self._inputs(observation, context, action)).squeeze(1)


TORCH_NN = [(networks, "Mlp", TorchMlp), (agent, "TwinCritic", TorchCritic)]
FUSED = [(agent, "Adam", partial(TorchAdam, fused=True))]
VARIANTS = {
    "sim2arm's": [],
    "`torch.optim.Adam`, foreach": [(agent, "Adam", partial(TorchAdam, foreach=True))],
    "`torch.optim.Adam`, fused": FUSED,
    "the same, on one flat vector": [(agent, "Adam", partial(TorchAdam, flat=True, fused=True))],
    "`torch.nn`": TORCH_NN,
    "`torch.nn` and fused Adam": TORCH_NN + FUSED,
}


def seconds_an_update(width):
    """CPU time by variant, in the default training with these hidden widths. They take turns."""
    layers = [f"train.{name}=[{width}, {width}]" for name in ("actor", "critic")]
    experiment = load_experiment(None, layers)
    settings = experiment.train
    agents = {}
    for name, replacements in VARIANTS.items():
        with ExitStack() as stack:
            for replacement in replacements:
                stack.enter_context(patch.object(*replacement))
            learner = Trainer(ArmProblem(experiment), settings).learner
        learner.run_round()
        agents[name] = learner.agent
    batches = [learner.replay.sample(settings.batch, learner.agent.generator) for _ in range(40)]
    timings = {name: [] for name in agents}
    torch.set_flush_denormal(True)  # as training does
    for _ in range(ROUNDS):
        for name, each in agents.items():
            started = time.process_time()
            for batch in batches:
                each.update(batch)
            timings[name].append((time.process_time() - started) / len(batches))
    return {name: statistics.median(seconds) for name, seconds in timings.items()}


if __name__ == "__main__":
    torch.set_num_threads(1)
    columns = [seconds_an_update(width) for width in WIDTHS]
    ours = next(iter(VARIANTS))
    rows = (
        (name, *(f"{1e6 * c[name]:,.0f} ({c[name] / c[ours]:.2f}x)" for c in columns))
        for name in VARIANTS
    )
    print_table("One update, µs of CPU", ["Parts", *(f"Width {each}" for each in WIDTHS)], rows)
    seconds = float(run_process([sys.executable, "-c", FIRST_STEP]).output)
    print(f"\ntorch.optim's first step in a process, with what it imports: {seconds:.2f} s of CPU")
