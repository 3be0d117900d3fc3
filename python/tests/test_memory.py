"""Policies with memory, and certificates."""

import pickle

import gymnasium
import pandas as pd
import pytest

import rcmdp

from .conftest import CAPPED, CAPPED_FLAGS, MACHINE, assert_same_values, command


@pytest.fixture(scope="module")
def lake():
    env = gymnasium.make("FrozenLake-v1")
    model = rcmdp.Model.from_gymnasium(env, cost=lambda move: move.terminated and move.reward == 0)
    return env, rcmdp.solve(model, 14, set="chi2", radius=0.05, at_most={"cost": 0.06}, memory=True)


@pytest.mark.parametrize("keyword", ["memory", "certify"])
def test_keywords_mirror_the_flags(machine, keyword):
    result = rcmdp.solve(machine, **CAPPED, **{keyword: True}, gap=1e-3, frontier=True, policy_out="policy")
    printed = command("solve", MACHINE, CAPPED_FLAGS, f"--{keyword} --gap 1e-3 --frontier-out frontier.csv")
    assert_same_values(result, printed)
    assert result.certificate.reward_with_memory == printed["reward_with_memory"] >= result.upper_bound - 1e-3
    pd.testing.assert_frame_equal(result.certificate.frontier(), pd.read_csv("frontier.csv"), check_dtype=False)
    assert rcmdp.evaluate(machine, "policy", **CAPPED).reward == pytest.approx(result.reward)
    assert result.to_dict()["span"] == printed["span"]
    assert "of the span" in repr(result)


def test_a_sweep_can_certify_each_point(machine):
    for keyword in ("memory", "certify"):
        (point,) = rcmdp.sweep(machine, **CAPPED, **{keyword: True}, gap=1e-3, vary={"radius": [0.02]})
        result = rcmdp.solve(machine, **CAPPED, **{keyword: True}, gap=1e-3)
        assert (point["reward"], point["upper_bound"]) == (result.reward, result.upper_bound)


def test_its_agent_earns_in_the_environment_what_the_model_says(lake):
    env, result = lake
    policy = pickle.loads(pickle.dumps(result)).policy
    assert policy.memory_size > 1
    exact, returns = rcmdp.evaluate(result.model, policy, 14).reward, policy.play(env, 4000, seed=0)
    assert returns.mean() == pytest.approx(exact, abs=4 * (exact / 4000) ** 0.5)
    episodes = result.simulate(episodes=100_000)
    assert episodes.mean["reward"] == pytest.approx(exact, abs=4 * episodes.standard_error["reward"])


def test_its_adversary_sees_the_memory(lake):
    _, result = lake
    adversary, cost = result.adversary("cost"), result.constraint("cost").value
    assert "4#0" in adversary.model.states and adversary.states.tolist() == list(range(16))
    assert (adversary.worst_case, adversary.nominal + adversary.harm.sum()) == pytest.approx((cost, cost))
    episodes = result.simulate(adversary, episodes=100_000)
    assert episodes.mean["cost"] == pytest.approx(cost, abs=4 * episodes.standard_error["cost"])
    with pytest.raises(ValueError, match="another policy"):
        rcmdp.solve(result.model, 14).simulate(adversary)
