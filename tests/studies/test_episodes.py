import numpy as np
import pytest

from sim2arm.envs.contextual.episodes import Episodes, measure_scales
from sim2arm.envs.contextual.settings import TaskSettings
from sim2arm.envs.contextual.vector import ContextualEnv
from sim2arm.randomization.grid import Grid
from sim2arm.randomization.samplers import AdrSampler, RoundRobinSampler

DOMAINS = {"length": (0.5, 1.0, 2.0), "mass": (1.0, 3.0)}  # not in the task's own order
GRID = Grid(DOMAINS)


def pendulums(count=6, steps=None, **interface):
    settings = TaskSettings(task="pendulum", domains=DOMAINS, interface=interface)
    episodes = Episodes(settings, count, measure_scales(settings, GRID.domains)[0], steps)
    episodes.start(np.random.default_rng(0), np.arange(count), np.resize(GRID.domains, (count, 2)))
    return episodes


def test_parameters_go_by_name():
    assert pendulums().systems.parameters[1].tolist() == [3, 0.5]


def test_the_raw_history_is_the_papers_zero_padded_pairs():
    episodes, seen = pendulums(features="raw", history=3), []
    for action in (0.25, -0.5):
        seen.append(episodes.observe()[0, :3])
        episodes.step(None, np.full((6, 1), action))
    assert episodes.observe()[0, 3:].tolist() == [*seen[1], -0.5, *seen[0], 0.25, 0, 0, 0, 0]


def test_what_the_agent_is_paid_and_how_often_it_decides_leave_the_return_alone():
    plain, changed = pendulums(), pendulums(action_repeat=7, reward_scale=0.1)
    paid = 0
    while not changed.ended.all():
        paid += changed.step(None, np.full((6, 1), 0.3))
    while not plain.ended.all():
        plain.step(None, np.full((6, 1), 0.3))
    assert changed.returns == pytest.approx(plain.returns)
    assert paid == pytest.approx(0.1 * plain.returns)
    assert changed.steps_taken == plain.steps_taken == 6 * 200


def test_a_curved_action_never_passes_the_tasks_limit():
    curved, plain = pendulums(action_curve=7), pendulums()
    curved.step(None, np.array([[1, -1, 0.9, 0, 0, 0]]).T)
    plain.step(None, np.array([[1, -1, 1, 0, 0, 0]]).T)
    assert curved.raw_observations == pytest.approx(plain.raw_observations)


def test_one_environment_meets_the_domains_in_turn_and_resets_on_the_step_after_a_time_out():
    env = ContextualEnv(pendulums(1, steps=2), GRID, RoundRobinSampler(GRID.levels))
    _, info = env.reset(seed=0)
    for cell in [*range(6), 0]:
        assert env.episodes.systems.parameters[0, ::-1].tolist() == GRID.domains[cell].tolist()
        assert GRID.cells_at((info["context"] + 1) / 2) == cell
        steps = [env.step(np.ones((1, 1))) for _ in range(3)]
        assert [(step[2][0], step[3][0]) for step in steps] == [(0, 0), (0, 1), (0, 0)]
        observation, info = steps[2][0], steps[2][4]
        assert not observation[0, 3:].any()


@pytest.mark.parametrize(("returns", "domains"), [((-1e9, -1e8), 6), ((1, 2), 1)])
def test_adr_spreads_over_the_grid_only_when_returns_are_good(returns, domains):
    sampler = AdrSampler(GRID.levels[2], np.ones(2, bool), 32, *returns, step=1 / 3)
    env, met = ContextualEnv(pendulums(32, steps=2), GRID, sampler), set()
    env.reset(seed=0)
    for _ in range(60):
        met |= set(map(tuple, env.step(np.zeros((32, 1)))[4]["context"]))
    assert len(met) == domains
