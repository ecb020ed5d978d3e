import numpy as np
import pytest
import torch
from gymnasium.vector import VectorEnv

from sim2arm.experiment.training import TrainSettings
from sim2arm.learning.agents.networks import Shapes
from sim2arm.learning.agents.optimizer import Adam
from sim2arm.learning.agents.replay import Batch, Replay, Segment
from sim2arm.learning.agents.sac import Sac
from sim2arm.learning.agents.td3 import Td3
from sim2arm.learning.learner import Learner


class HiddenSign(VectorEnv):
    """Steer a point to 0 with a motor that may be wired backward. Only the history shows which."""

    num_envs = 64

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-1, 1, 64)
        self.sign, self.age = self.np_random.choice([-1, 1], 64), 0
        return self.observe(), {}

    def step(self, action):
        never = np.zeros(64, bool)
        if self.age == 12:
            return self.reset()[0], np.zeros(64), never, never, {}
        self.age += 1
        self.position = np.clip(self.position + 0.3 * self.sign * action[:, 0], -1.5, 1.5)
        return self.observe(), -abs(self.position), never, never | (self.age == 12), {}

    def observe(self):
        probe = self.np_random.uniform(0.5, 1, 64)
        return np.stack([self.position, probe, self.sign * probe], axis=1)


def final_distance(**changes):
    toy = {"updates": 1200, "environments": 64, "round_steps": 13, "gamma": 0.8, "batch": 128}
    toy |= {"return_steps": 1, "actor_rate": 3e-3, "exploration": (0.2, 0.5), "temperature": 0.05}
    settings = TrainSettings(**toy | {"critic_context": "encoder", "encoder": (32, 4)} | changes)
    learner = Learner(HiddenSign(), Shapes(state=1, history=2, context=0, action=1), settings)
    while learner.updates < settings.updates:
        learner.run_round()
    env = HiddenSign()
    observation = env.reset(seed=1)[0]
    for _ in range(12):
        observation = env.step(
            learner.agent.act(torch.tensor(observation).float()).detach().numpy()
        )[0]
    return abs(env.position).mean()


@pytest.mark.parametrize("algorithm", ["td3", "sac"])
def test_it_solves_a_toy_task_that_needs_the_context_encoder(algorithm):
    assert final_distance(algorithm=algorithm) < 0.15


def test_without_the_encoder_the_toy_task_cannot_be_solved():
    assert final_distance(encoder=(), updates=400) > 0.3


def agent_after_updates(kind, count, **settings):
    generator = torch.Generator().manual_seed(0)
    agent = kind(Shapes(3, 4, 1, 2), TrainSettings(**settings), generator)
    for _ in range(count):
        shapes = (64, 7), (64, 1), (64, 2), (64,), (64,), (64, 7), (64,)
        agent.update(Batch(*(torch.randn(shape, generator=generator) for shape in shapes)))
    return agent


@pytest.mark.parametrize("kind", [Td3, Sac])
def test_bdr_with_beta_zero_is_the_plain_algorithm(kind):
    plain = agent_after_updates(kind, 6, method="udr")
    zero = agent_after_updates(kind, 6, method="bdr", bdr={"beta": 0})
    assert all(torch.equal(tensor, zero.state()[name]) for name, tensor in plain.state().items())


def test_bdr_turns_the_actors_gradient_and_leaves_the_critics():
    plain, weighted = (agent_after_updates(Td3, 2, method=method) for method in ("udr", "bdr"))
    gradients = plain.actor_optimizer.gradient, weighted.actor_optimizer.gradient
    assert torch.cosine_similarity(*gradients, dim=0).acos() > 0.01  # a rescaling would give 0
    assert torch.equal(plain.critic_optimizer.gradient, weighted.critic_optimizer.gradient)


@pytest.mark.parametrize(("loss", "turned"), [("critic", [False, True]), ("both", [True, True])])
def test_bdr_weights_the_loss_that_is_asked_for(loss, turned):
    frozen = {"policy_delay": 1, "critic_rate": 1e-30}  # so that both actors see the same critic
    plain = agent_after_updates(Td3, 1, method="udr", **frozen)
    weighted = agent_after_updates(Td3, 1, bdr={"loss": loss}, **frozen)
    angles = [
        torch.cosine_similarity(ours.gradient.double(), theirs.gradient.double(), dim=0)
        for ours, theirs in (
            (weighted.actor_optimizer, plain.actor_optimizer),
            (weighted.critic_optimizer, plain.critic_optimizer),
        )
    ]
    assert [bool(cosine < 1 - 1e-6) for cosine in angles] == turned


def test_each_sample_counts_in_the_gradient_by_its_own_weight():
    agent, twin = (agent_after_updates(Td3, 0, method="bdr") for _ in range(2))
    observation = torch.randn(32, 7, generator=agent.generator)
    output, context = twin.actor(observation)
    weights = twin.balancer.weights(context.detach().numpy())
    expected = 0
    for loss, weight in zip(output[:, 0], weights, strict=True):
        parts = torch.autograd.grad(loss, twin.actor.parameters, retain_graph=True)
        expected += weight / 32 * torch.cat([part.ravel() for part in parts])
    output, context = agent.actor(observation)
    batch = Batch(observation, *[torch.zeros(32)] * 6)
    agent.fit_actor(output[:, 0], batch, output, context)
    assert weights.std() > 0.2
    assert torch.allclose(agent.actor_optimizer.gradient, expected, atol=1e-6)


def test_adam_matches_torchs():
    ours, theirs = torch.linspace(-1, 2, 5), torch.linspace(-1, 2, 5).requires_grad_()
    optimizer, reference = Adam([ours], 0.05), torch.optim.Adam([theirs], 0.05)
    for _ in range(30):
        optimizer.minimize(ours.sin().sum())
        reference.zero_grad()
        theirs.sin().sum().backward()
        reference.step()
    assert torch.allclose(ours, theirs, atol=1e-5)


def test_returns_stop_at_an_end_and_only_a_terminal_state_has_no_value():
    """Step 1 ends by a terminal state and step 4 by a time-out; steps 2 and 5 are resets."""
    step = np.arange(10.0)[:, None]
    segment = Segment(
        observation=np.arange(11.0).reshape(11, 1, 1),
        context=np.zeros((10, 1, 0)),
        action=np.zeros((10, 1, 1)),
        reward=np.ones((10, 1)),
        terminated=step == 1,
        valid=(step != 2) & (step != 5),
        episode=np.zeros((10, 1)),
    )
    replay = Replay(Shapes(1, 0, 0, 1), 11, gamma=0.5, return_steps=3, device=torch.device("cpu"))
    replay.add(segment)
    replay.add(segment)  # wraps around the ring
    batch = replay.sample(500, torch.Generator().manual_seed(0))
    columns = batch.observation[:, 0], batch.reward, batch.discount, batch.next_observation[:, 0]
    assert torch.stack(columns, dim=1).unique(dim=0).tolist() == [
        [0, 1.5, 0, 2],
        [1, 1, 0, 2],
        [3, 1.5, 0.25, 5],
        [4, 1, 0.5, 5],
        [6, 1.75, 0.125, 9],
        [7, 1.75, 0.125, 10],
        [8, 1.5, 0.25, 10],
        [9, 1, 0.5, 10],
    ]
