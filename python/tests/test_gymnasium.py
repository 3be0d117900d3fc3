"""Gymnasium's tables, checked against the environments themselves."""

import gymnasium
import numpy as np
import pytest

import rcmdp


def toy_text():
    specs = [spec for spec in gymnasium.registry.values() if "toy_text" in str(spec.entry_point)]
    return [(spec.id, {}) for spec in specs if hasattr(gymnasium.make(spec.id).unwrapped, "P")]


TAXI = next(name for name, _ in toy_text() if name.startswith("Taxi"))


def test_every_family_is_found():
    assert {"FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "CliffWalkingSlippery-v1"} <= dict(
        toy_text()
    ).keys()


@pytest.mark.parametrize(("name", "settings"), [*toy_text(), (TAXI, {"is_rainy": True})])
@pytest.mark.parametrize("optimal", [True, False])
def test_values_are_the_mean_return_in_the_real_environment(name, settings, optimal):
    env = gymnasium.make(name, disable_env_checker=True, **settings)
    model, horizon = rcmdp.Model.from_gymnasium(env), 60 if optimal else 20
    result = rcmdp.solve(model, horizon, discount=0.99)
    if not optimal:
        blurred = 0.7 * result.policy.to_array() + 0.3 / len(model.actions)
        result = rcmdp.evaluate(model, blurred, horizon, discount=0.99)
    returns = result.policy.play(env, 500, seed=0, discount=0.99)
    assert returns.mean() == pytest.approx(result.reward, abs=4 * returns.std() / 500**0.5 + 0.005)


def test_the_headline_example_loses_to_the_adversary_without_a_warning(recwarn):
    model = rcmdp.Model.from_gymnasium(gymnasium.make("FrozenLake-v1"))
    assert rcmdp.solve(model, horizon=100).reward == pytest.approx(0.7442, abs=1e-4)
    result = rcmdp.solve(model, horizon=100, radius=0.05)
    assert 0 < result.reward < 0.5
    assert result.reward == pytest.approx(rcmdp.solve(model, 100, radius=0.05, backend="reference").reward)
    assert not recwarn


def test_a_cost_counts_what_happens_in_the_environment():
    env = gymnasium.make("FrozenLake-v1")
    model = rcmdp.Model.from_gymnasium(env, cost=lambda move: move.terminated and move.reward == 0)
    assert model.signals == {"reward": "next-state", "cost": "next-state"}
    result = rcmdp.solve(model, 30, at_most={"cost": 0.04})
    agent, falls = result.policy.agent(seed=1), np.zeros(2000)
    for episode in range(len(falls)):
        (state, _), ended = env.reset(seed=episode), False
        agent.reset()
        while not ended and agent.step < 30:
            state, _, ended, _, _ = env.step(agent.act(state))
        falls[episode] = state in (5, 7, 11, 12)
    assert result.constraint("cost").value == pytest.approx(0.04)
    assert falls.mean() == pytest.approx(0.04, abs=4 * (0.04 * 0.96 / 2000) ** 0.5)


@pytest.mark.parametrize(
    ("env", "phrase"),
    [
        (gymnasium.wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), float), "TransformReward"),
        (gymnasium.make(TAXI, fickle_passenger=True), "fickle passenger"),
    ],
)
def test_what_the_table_leaves_out_is_a_warning(env, phrase):
    with pytest.warns(rcmdp.RcmdpWarning, match=phrase):
        rcmdp.solve(rcmdp.Model.from_gymnasium(env), 2)
