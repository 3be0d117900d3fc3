"""A script written against release 0.1.0, which uses every export, keyword and attribute. Never edit it.

It writes files in the current folder.
"""

import math
import pickle
import warnings
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pandas as pd

import rcmdp

INPUTS = Path(__file__).parent / "inputs"
# In state 0, `fast` pays 3, wears by 1 and ends the episode one time in four. `slow` pays 1.
MODEL = INPUTS / "model.csv"
LOG = INPUTS / "log.csv"
COMPUTATION: dict[str, Any] = {"backend": "cpu", "dual": "exact", "threads": 1, "no_verify": True, "progress": False}
TABLE: dict[str, Any] = {"start": 0, "terminal": [1], "payoff": {"wear": "row"}}
# Over two steps, the best policy earns 3 + 0.5 * 3.
ROBUST: dict[str, Any] = {**TABLE, "discount": 1, "set": "tv", "radius": 0.25, "reach": "listed"}
CAPPED: dict[str, Any] = {**ROBUST, "at_least": {"reward": 0}, "at_most": {"wear": 1.25}}
ONE_CAP: dict[str, Any] = {**ROBUST, "at_most": {"wear": 1.25}}
TRANSPORT: dict[str, Any] = {"set": "wasserstein", "radius": 1, "order": 2, "coordinates": INPUTS / "coordinates.csv"}
VALUES = {"status", "reward", "upper_bound", "constraints", "backend", "adapter", "verified", "seconds", "warnings"}


def near(found: float, expected: float) -> bool:
    return abs(found - expected) < 1e-5


def has(frame: pd.DataFrame, columns: str) -> bool:
    return set(columns.split()) <= set(frame.columns)


def copied(value: Any) -> Any:
    return pickle.loads(pickle.dumps(value))


def package() -> None:
    assert isinstance(rcmdp.__version__, str)
    assert issubclass(rcmdp.RcmdpWarning, UserWarning)
    assert issubclass(rcmdp.Interrupted, KeyboardInterrupt)
    assert rcmdp.Interrupted(result=1).result == 1
    assert issubclass(rcmdp.Learned, rcmdp.Result)
    assert {"Model", "solve", "evaluate", "learn", "offline", "sweep"} <= set(rcmdp.__all__)


def models() -> None:
    model = rcmdp.Model.read(path=MODEL, **TABLE)
    assert (model.states.tolist(), model.actions.tolist()) == ([0, 1], ["fast", "slow"])
    assert (model.signals, model.steps, model.transition_count) == ({"reward": "row", "wear": "row"}, None, 3)
    assert has(model.to_frame(), "state action next_state probability reward wear")
    model.save(path="model.npz")
    arrays = rcmdp.Model.from_arrays(
        transitions=np.array([[[0.75, 0.25]], [[0, 1]]]),
        reward=[[3], [0]],
        order="sat",
        signals={"wear": [[1], [0]]},
        radius=[[0], [0]],
        **TABLE,
    )
    framed = rcmdp.Model.from_frame(frame=model.to_frame(), **TABLE)
    for same in (model, copied(model), "model.npz", arrays, framed):
        assert near(rcmdp.solve(same, 2).reward, 5.25)

    def falls(line: rcmdp.Transition) -> bool:
        state, action, next_state, probability, reward, terminated = line
        assert (line.state, line.action, line.next_state) == (state, action, next_state)
        assert (line.probability, line.reward, line.terminated) == (probability, reward, terminated)
        return terminated and reward == 0

    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    lake = rcmdp.Model.from_gymnasium(
        env=env, cost=falls, signals={"wear": lambda line: 1}, start=0, terminal=[5], payoff={"wear": "row"}
    )
    policy = rcmdp.solve(lake, 6).policy
    assert policy.play(env=env, episodes=2, seed=0, horizon=6, discount=1).tolist() == [1, 1]


def solving() -> None:
    assert near(rcmdp.solve(model=MODEL, horizon=2, **ROBUST, **COMPUTATION).reward, 4.5)
    assert near(rcmdp.solve(MODEL, 2, set="chi2", radius=1 / 3, backend="reference", progress=True).reward, 4.5)
    assert near(rcmdp.solve(MODEL, 2, set="kl", radius=math.log(4 / 3) / 2, backend="auto").reward, 4.5)
    assert near(rcmdp.solve(MODEL, 2, **TRANSPORT, progress=lambda stage, done, total, remark: None).reward, 4.5)
    assert near(rcmdp.solve(MODEL, 2, radius=0.25, reach="anywhere", penalty=None).reward, 4.5)
    starts = ({0: 0.5, 1: 0.5}, [0.5, 0.5], INPUTS / "start.csv", pd.read_csv(INPUTS / "start.csv"))
    assert all(near(rcmdp.solve(MODEL, 2, start=start).reward, 2.625) for start in starts)
    assert 4.5 < rcmdp.solve(INPUTS / "counts.csv", 2, confidence=0.9).reward < 5.25
    assert rcmdp.solve(MODEL, 2, **CAPPED, penalty=0.01).status == "relaxed"
    assert rcmdp.solve(MODEL, 2, at_most={"wear": -1}).status == "infeasible"

    result = copied(rcmdp.solve(MODEL, 2, **CAPPED, policy_out="policy.csv"))
    assert isinstance(result, rcmdp.Result) and isinstance(result.model, rcmdp.Model)
    assert (result.status, result.backend, result.adapter, result.verified) == ("solved", "cpu", None, True)
    assert result.upper_bound is not None and result.gap is not None and result.certificate is None
    assert near(result.gap, result.upper_bound - result.reward)
    assert {"load", "prepare", "solve", "verify"} <= result.seconds.keys() and isinstance(result.warnings, tuple)
    assert result.to_dict().keys() >= VALUES and str(result)
    assert has(result.to_frame(), "name sense value threshold attainable met")
    wear = result.constraint(name="wear")
    assert wear == result.constraints[1] and wear.value <= 1.25
    assert (wear.name, wear.sense, wear.threshold, wear.attainable, wear.met) == ("wear", "at-most", 1.25, 0, True)
    assert wear == rcmdp.Constraint("wear", "at-most", value=wear.value, threshold=1.25, attainable=0, met=True)
    assert near(rcmdp.evaluate(MODEL, "policy.csv", 2, **CAPPED).reward, result.reward)


def policies() -> None:
    policy = copied(rcmdp.solve(MODEL, 2).policy)
    assert isinstance(policy, rcmdp.Policy)
    assert (policy.steps, policy.states.tolist(), policy.actions.tolist()) == (2, [0, 1], ["fast", "slow"])
    assert policy.distribution(step=0, state=0) == {"fast": 1}
    assert policy.to_array().shape == (2, 2, 2) and has(policy.to_frame(), "step state action probability")
    policy.save(path="fast.csv")
    for form in (policy, "fast.csv", policy.to_frame(), policy.to_array(), {0: "fast"}, {0: {"fast": 1}}):
        assert near(rcmdp.evaluate(model=MODEL, policy=form, horizon=2, **ROBUST, **COMPUTATION).reward, 4.5)
    assert near(rcmdp.evaluate(MODEL, policy, 2, **TRANSPORT).reward, 4.5)
    assert rcmdp.evaluate(INPUTS / "counts.csv", policy, 2, confidence=0.9).reward < 5.25
    for agent in (policy.agent(seed=0), rcmdp.Agent(policy=policy, seed=0)):
        assert (agent.act(state=0), agent.step) == ("fast", 1)
        agent.reset()
        assert agent.step == 0


def certificates() -> None:
    result = rcmdp.solve(MODEL, 2, **ONE_CAP, certify=True, frontier=True, frontier_out="frontier.csv")
    certificate = copied(result.certificate)
    assert isinstance(certificate, rcmdp.Certificate) and certificate.span > 0
    assert certificate.reward_with_memory is not None
    assert has(certificate.frontier(), "threshold reward upper_bound")
    assert has(pd.read_csv("frontier.csv"), "threshold reward upper_bound")
    assert {"gap", "span", "reward_with_memory"} <= result.to_dict().keys()

    result = rcmdp.solve(MODEL, 2, **ONE_CAP, memory=True, gap=0.01, time_limit=600)
    assert result.status == "solved" and result.gap is not None and result.gap <= 0.011
    copied(result.policy).save(path="memory.json")
    policy = rcmdp.MemoryPolicy.read(path="memory.json")
    assert policy.steps == 2 and policy.memory_size >= 1 and callable(policy.play)
    assert policy.agent(0).act(0) in ("fast", "slow")
    assert near(rcmdp.evaluate(MODEL, policy, 2, **ONE_CAP).reward, result.reward)


def inspection() -> None:
    result = rcmdp.solve(MODEL, 2, **ROBUST)
    adversary = copied(result.adversary(signal="reward", **COMPUTATION))
    assert isinstance(adversary, rcmdp.Adversary) and adversary.signal == "reward"
    assert near(adversary.nominal, 5.25) and near(adversary.worst_case, 4.5) and near(adversary.harm.sum(), 0.75)
    assert near(rcmdp.evaluate(adversary.model, adversary.policy, 2).reward, 4.5)
    assert adversary.values.shape == (2, 2) and adversary.states.tolist() == [0, 1]
    assert adversary.nominal_visits[0] > adversary.worst_case_visits[0]
    assert has(adversary.to_frame(), "state harm nominal_visits worst_case_visits")

    played = result.simulate(
        under="worst-case", signal="reward", episodes=20, seed=1, record=True, log_out="moves.csv", **COMPUTATION
    )
    episodes = copied(played)
    assert isinstance(episodes, rcmdp.Episodes) and len(episodes.lengths) == len(episodes.totals["wear"]) == 20
    assert 3 <= episodes.mean["reward"] <= 6 and episodes.standard_error["reward"] >= 0
    assert has(episodes.to_frame(), "length reward wear")
    assert has(episodes.log(), "episode step state action reward wear next_state")
    for under in ("nominal", adversary, result.model, MODEL):
        assert len(result.simulate(under, episodes=2).lengths) == 2


def sweeps() -> None:
    vary: dict[str, Any] = {"radius": [0, 0.25], "wear": [9], "set": ["tv"]}
    saving: dict[str, Any] = {"out": "sweep.csv", "report": "sweep.html", **CAPPED, **COMPUTATION}
    rcmdp.sweep(model=MODEL, horizon=2, vary=vary, client=None, restart=True, penalty=100, **saving)
    sweep = copied(rcmdp.sweep(MODEL, 2, vary=vary, penalty=100, **saving))
    assert isinstance(sweep, rcmdp.Sweep) and len(sweep) == sweep.resumed == len(list(sweep)) == 2
    assert near(sweep[1]["reward"], 4.5) and near(sweep[1]["non_robust"]["reward"], 4.5)
    assert {"set", "radius", "thresholds", "status", "upper_bound", "constraints", "seconds"} <= sweep[0].keys()
    assert has(
        sweep.to_frame(),
        "set radius status reward upper_bound non_robust_reward non_robust_met wear_threshold wear_value "
        "wear_attainable wear_met wear_non_robust backend seconds warnings",
    )
    sweep.report(file="again.html", title="A sweep")
    tight = rcmdp.sweep(MODEL, 2, vary={"wear": [1]}, **ONE_CAP, memory=True, certify=True, gap=0.1, time_limit=600)
    assert tight[0]["status"] == "solved"
    assert near(rcmdp.sweep(MODEL, 2, vary={"radius": [1]}, **TRANSPORT)[0]["reward"], 4.5)
    assert len(rcmdp.sweep(INPUTS / "counts.csv", 2, vary={"wear": [9]}, at_most={"wear": 9}, confidence=0.9)) == 1


def learning() -> None:
    files: dict[str, Any] = {"policy_out": "learned.csv", "model_out": "drawn.csv"}
    learned = copied(rcmdp.learn(model=MODEL, horizon=2, samples=100, seed=1, **CAPPED, **files))
    assert isinstance(learned, rcmdp.Learned) and learned.status == "solved"
    assert (learned.samples, learned.total_samples, learned.margin, learned.penalty) == (100, 400, 0, None)
    assert learned.true is not None and learned.true.reward > 0
    assert near(rcmdp.evaluate("drawn.csv", "learned.csv", 2, **CAPPED).reward, learned.reward)
    assert rcmdp.learn(MODEL, 2, samples=10, **TRANSPORT, **COMPUTATION).status == "solved"

    def outcomes(step: int, state: int, action: int) -> dict[str, Any]:
        return {"next_state": [0, 1], "reward": 1, "terminated": False}

    def toss(step: int, state: int, action: int, count: int, rng: np.random.Generator) -> dict[str, Any]:
        return {**outcomes(step, state, action), "count": rng.multinomial(count, [0.5, 0.5])}

    coin = rcmdp.Simulator(
        function=toss,
        states=2,
        actions=lambda state: [0],
        signals={"reward": "row"},
        ranges={"reward": (0, 1)},
        outcomes=outcomes,
        stationary=True,
        counted=True,
    )
    learned = rcmdp.learn(coin, 2, set="kl", radius=0.1, epsilon=0.5, delta=0.1, zeta=5, strict=True, pool=True)
    assert near(learned.reward, 2) and learned.true is None


def by_action(states: Any) -> Any:
    return np.broadcast_to(np.eye(2), (len(states), 2, 2))


def logs() -> None:
    found = rcmdp.offline(
        log=LOG,
        features=INPUTS / "features.csv",
        radius=[0.05, 0.1],
        horizon=2,
        start=0,
        discount=1,
        at_least={"utility": 0.5},
        at_most={"reward": 9},
        worst_value={"utility": 0},
        method="default",
        ridge=0.01,
        caution=0.5,
        seed=3,
        no_subsample=True,
        policy_out="table.csv",
        **COMPUTATION,
    )
    result = copied(found)
    assert isinstance(result, rcmdp.OfflineResult) and isinstance(result.policy, rcmdp.Policy)
    assert (result.status, result.method, len(result.margins)) == ("solved", "default", 3)
    assert result.uncertainty > 0 and result.constraint("utility").met and result.to_dict().keys() >= VALUES
    assert all(hasattr(result, name) for name in (*VALUES, "gap")) and has(result.to_frame(), "name value")
    assert has(result.coverage(), "step samples smallest_eigenvalue barely_covered")

    paper: dict[str, Any] = {"method": "paper", "one_hot": True, "at_least": {"utility": 0.5}}
    assert rcmdp.offline(LOG, **paper, epsilon=0.2, delta=0.1, misspecification=0.1, seed=1).method == "paper"
    assert rcmdp.offline(pd.read_csv(LOG), **paper, penalty=5, bonus=0, no_subsample=True).method == "paper"
    sources: list[dict[str, Any]] = [
        {"features": pd.read_csv(INPUTS / "features.csv")},
        {"features": by_action([0, 1])},
        {"features": by_action},
        {"groups": {0: "a", 1: "b"}},
        {"groups": INPUTS / "groups.csv"},
        {"anchors": (0, 1, 2)},
        {"anchors": "0:1:2"},
        {"bins": [2]},
    ]
    assert all(rcmdp.offline(LOG, **source).policy.distribution(0, 0) == {0: 1} for source in sources)

    features = rcmdp.FeatureMap(function=by_action, actions=[0, 1], landmarks=[[0.5]])
    assert features.function is by_action and features.actions == [0, 1] and features.landmarks is not None
    rcmdp.offline(LOG, features).policy.save(path="function.json")
    policy = rcmdp.FeaturePolicy.read(path="function.json", features=features)
    assert (policy.steps, policy.actions, policy.agent(0).act(0.5)) == (2, [0, 1], 0) and callable(policy.play)
    assert policy.probabilities(step=0, states=[[0.5]]).tolist() == [[1, 0]]
    assert policy.distribution(step=0, state=0.5) == {0: 1}
    assert copied(rcmdp.offline(LOG, anchors=2).policy).steps == 2


def main() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rcmdp.RcmdpWarning)
        for part in (package, models, solving, policies, certificates, inspection, sweeps, learning, logs):
            part()


if __name__ == "__main__":
    main()
