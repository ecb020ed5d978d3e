"""A policy's state holds all that it remembers."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest

from sim2arm import InputError, load_experiment, load_policy
from sim2arm.control.baselines import ComputedTorque, Gains

GOALS = np.array([[0.5, 0.3, 0.0], [0.3, -0.5, 0.0]])
POLICIES = {
    "estimate": load_policy,
    "compiled": lambda: load_policy().compiled(),
    "history": lambda: load_policy(Path(__file__).parents[1] / "stored/lab_policy_v1.npz"),
    "integral": lambda: ComputedTorque(load_experiment(), Gains(5, 5, 8, 8, 4, 4, 0.01, 1, 1, 0.1)),
}


def torques(policy, steps, arms=()):
    """The elbow passes through straight, so a goal's pose depends on when it was chosen."""
    given = []
    for step in steps:
        position = np.sin(np.array([2, 9]) * 0.02 * step) * np.ones((*arms, 1))
        velocity = np.cos(np.array([2, 9]) * 0.02 * step) * [2, 9] * np.ones((*arms, 1))
        given.append(policy(position, velocity, GOALS[step // 30] * np.ones((*arms, 1))))
    return np.array(given)


@pytest.mark.parametrize("arms", [(), (3,)], ids=["one", "batch"])
@pytest.mark.parametrize("name", POLICIES)
def test_a_state_can_be_restored_any_number_of_times_and_copied_with_its_policy(name, arms):
    policy = POLICIES[name]()
    torques(policy, range(20), arms)
    state = policy.state
    copies = copy.copy(policy), copy.deepcopy(policy), pickle.loads(pickle.dumps(policy))
    expected = torques(policy, range(20, 40), arms)
    for other in (policy, POLICIES[name]()):
        other.state = state
        assert (torques(other, range(20, 40), arms) == expected).all()
    for other in copies:
        assert (torques(other, range(20, 40), arms) == expected).all()
    policy.reset()
    assert (torques(policy, range(20, 40), arms) != expected).any()


def test_a_state_moves_between_plain_and_compiled_code():
    plain = load_policy()
    compiled = plain.compiled()
    expected = torques(plain, range(45))
    for start, policy, last in ((0, compiled, None), (15, plain, compiled), (30, compiled, plain)):
        if last:
            policy.state = last.state
        steps = range(start, start + 15)
        assert torques(policy, steps) == pytest.approx(expected[steps], abs=1e-9)
    assert (compiled.state.goal == GOALS[1]).all()
    assert plain.setup.tip(np.array(compiled.state.target)) == pytest.approx(GOALS[1])
    assert compiled.state.estimate["age"] == 45


@pytest.mark.parametrize(
    ("name", "cause"), [("integral", "`computed_torque` policy"), ("history", "another observ")]
)
def test_the_state_of_another_sort_of_policy_is_refused(name, cause):
    other = POLICIES[name]()
    torques(other, range(2))
    with pytest.raises(InputError, match=cause):
        load_policy().state = other.state
