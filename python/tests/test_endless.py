"""Questions with no horizon, labels and other objectives."""

import json
import math
import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import rcmdp

WALK = pd.DataFrame(
    [
        ("path", "road", "path", 1.0, 1.0),
        ("path", "cliff", "path", 0.8, 3.0),
        ("path", "cliff", "slip", 0.2, 3.0),
        ("slip", "climb", "path", 1.0, 0.0),
    ],
    columns=["state", "action", "next_state", "probability", "reward"],
)


def direct_solve(model, policy, start):
    """The total reward until the end, from one linear system."""
    table, shares = model.to_frame(), policy.to_array()
    if "terminated" not in table:
        table["terminated"] = False
    weight = table.probability * shares[table.state, table.action]
    chain, paid = np.zeros((len(shares),) * 2), np.zeros(len(shares))
    np.add.at(chain, (table.state, table.next_state), weight * ~table.terminated)
    np.add.at(paid, table.state, weight * table.reward)
    # Least squares, since states that never lead anywhere make the system singular.
    return np.linalg.lstsq(np.eye(len(paid)) - chain, paid)[0][start]


@pytest.mark.parametrize("name", ["FrozenLake-v1", "FrozenLake8x8-v1"])
def test_frozen_lake_agrees_with_a_direct_solve(name):
    model = rcmdp.Model.from_gymnasium(gym.make(name))
    result = rcmdp.solve(model)
    assert result.reward == pytest.approx(14 / 17 if name == "FrozenLake-v1" else 1, rel=1e-9)
    assert abs(result.reward - direct_solve(model, result.policy, 0)) <= result.error + 1e-12 <= 1e-6
    assert result.policy.steps is None
    assert "step" not in result.policy.to_frame()


def test_an_infinite_value_is_infinite_here_and_null_in_json():
    result = rcmdp.solve(rcmdp.Model.from_frame(WALK), math.inf, at_least={"reward": 1})
    assert (result.status, result.reward, result.constraints[0].value) == ("unbounded", math.inf, math.inf)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["reward"] is None


def test_an_agent_a_frame_and_a_pickle_all_keep_the_bit():
    model = rcmdp.Model.from_frame(WALK, start="path")
    question = {"discount": 0.9, "label": {"fallen": "slip"}, "at_most": {"ever:fallen": 0.3}}
    result = pickle.loads(pickle.dumps(rcmdp.solve(model, 8, **question)))
    assert result.policy.remembered == ["fallen"]
    assert result.policy.distribution(6, "path", seen=["fallen"]) == {"cliff": 1.0}
    agent = result.policy.agent(0)
    assert [agent.act(state) for state in ["path", "slip", "path", "path"]][1:] == ["climb", "cliff", "cliff"]
    assert rcmdp.evaluate(model, result.policy.to_frame(), 8, **question).reward == pytest.approx(result.reward)
    for under in ("nominal", "worst-case"):
        assert result.simulate(under, episodes=4000).mean["ever:fallen"] == pytest.approx(0.3, abs=0.03)
    with pytest.raises(ValueError, match="to_frame"):
        result.policy.to_array()


def test_rates_end_values_and_ages_as_keywords():
    lines = [(age, "well", "wait", following, 0.5, 1.0, age) for age in (60, 61) for following in ("well", "dead")]
    frame = pd.DataFrame(lines, columns=["age", "state", "action", "next_state", "probability", "qaly", "cost"])
    model = pickle.loads(pickle.dumps(rcmdp.Model.from_frame(frame, step_column="age")))
    ends = [{"cost": {"dead": 100}}, {"cost": [100, 0]}, pd.DataFrame({"state": ["dead"], "cost": [100]})]
    for end_values, rate in zip(ends, ["25%", 0.25, {"cost": "25%", None: 0.0}], strict=True):
        result = rcmdp.solve(model, 2, minimize="cost", discount_rate=rate, end_values=end_values)
        assert result.reward == result.lower_bound == pytest.approx(60 + 0.4 * 161 + 0.16 * 100)
        assert "Minimised" in repr(result)
    with pytest.raises(ValueError, match=r"no column 'reward'.*maximize"):
        rcmdp.solve(model, 2)
    with pytest.raises(ValueError, match=r"discount_rate is 3\.5"):
        rcmdp.solve(model, 2, minimize="cost", discount_rate=3.5)
    with pytest.raises(ValueError, match="average=True does not go with horizon"):
        rcmdp.solve(model, 2, minimize="cost", average=True)


def test_sweeps_and_learning_need_no_horizon():
    model = rcmdp.Model.from_frame(WALK, start="path")
    swept = rcmdp.sweep(model, vary={"radius": [0, 0.1]}, average=True).to_frame()
    assert list(swept.reward) == pytest.approx([3 / 1.2, 3 * 0.9 / 1.2])
    assert (swept.error <= 1e-6 * swept.reward).all()
    learned = rcmdp.learn(model, discount=0.9, samples=10_000)
    assert learned.true.reward == pytest.approx(3 / (1 - 0.72 - 0.162))
    with pytest.raises(ValueError, match="delta needs horizon"):
        rcmdp.learn(model, discount=0.9, epsilon=0.1, delta=0.1)
