"""Wrong shapes, types and values raise errors that name the argument."""

import re
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import rcmdp
from rcmdp import Model

from .conftest import MACHINE, random_arrays

P, R = random_arrays(4, 2)
FRAME = pd.read_csv(MACHINE)
LOG = {"step": [0, 1], "state": [0, 1], "action": [0, 0], "reward": [0, 1], "next_state": [1, 0]}
ODD_VALUES = [
    object(),
    "text",
    b"bytes",
    -1,
    2.5,
    10**400,
    np.nan,
    1j,
    True,
    [],
    [[1], [1, 2]],
    {},
    {1: 2},
    {"a": None},
]
ODD_VALUES += [
    np.zeros((2, 0)),
    np.array(1),
    np.array(["a"]),
    np.ones((4, 4, 4, 4)),
    len,
    pd.DataFrame(),
    {"risk": "x"},
]


@pytest.mark.parametrize(
    ("keywords", "error", "phrase"),
    [
        ({"horizon": 0}, ValueError, "horizon is 0"),
        ({"horizon": 2.5}, ValueError, "horizon is 2.5"),
        ({"horizon": "3"}, TypeError, "horizon must be a whole number"),
        ({"horizon": 10**12}, ValueError, "horizon is 1000000000000, over the limit"),
        ({"model": P}, TypeError, "model must be an rcmdp.Model"),
        ({"model": "missing.csv"}, FileNotFoundError, "missing.csv"),
        ({"radius": -1}, ValueError, "radius is -1"),
        ({"radius": np.nan}, ValueError, "radius is NaN"),
        ({"radius": [0.1]}, TypeError, "radius must be a number"),
        ({"raduis": 0.1}, TypeError, "did you mean 'radius'"),
        ({"set": "l1"}, ValueError, "set is 'l1'"),
        ({"set": "kl", "reach": "listed"}, ValueError, "reach belongs to set='tv'"),
        ({"set": "wasserstein", "radius": 1}, ValueError, "needs coordinates="),
        ({"set": "wasserstein", "radius": 1, "coordinates": [1, 2]}, ValueError, "coordinates has shape (2,)"),
        ({"start": "mint"}, ValueError, "start is 'mint'"),
        ({"start": {"new": 0.5}}, ValueError, "start: the probabilities sum to 0.5"),
        ({"at_most": ("risk", 1)}, TypeError, "at_most must be a dict"),
        ({"at_least": {"risk": "1"}}, TypeError, "at_least['risk'] must be a number"),
        ({"at_most": {"rust": 1}}, ValueError, "no column 'rust'"),
        ({"payoff": {"risk": "state"}}, ValueError, "payoff: 'state' is not a payoff kind"),
        ({"backend": "tpu"}, ValueError, "backend is 'tpu'"),
        ({"threads": 10**6}, ValueError, "threads is 1000000"),
        ({"policy_out": "missing/policy.csv"}, FileNotFoundError, "no folder"),
    ],
)
def test_solve(machine, keywords, error, phrase):
    with pytest.raises(error, match=re.escape(phrase)):
        rcmdp.solve(**{"model": machine, "horizon": 3, **keywords})


@pytest.mark.parametrize(
    ("keywords", "error", "phrase"),
    [
        ({"order": "ast"}, ValueError, "transitions has shape (4, 2, 4), but order='ast' means (A, S, S)"),
        ({"order": "sas"}, ValueError, "order is 'sas'"),
        ({"order": None}, TypeError, "order must be 'ast' for"),
        ({"transitions": P * 2}, ValueError, "state '0', action '0'"),
        ({"transitions": P / 2}, ValueError, "sum to 0.5"),
        ({"transitions": P + 0j}, TypeError, "transitions must be an array of real numbers"),
        ({"transitions": np.ma.masked_equal(P, 0)}, ValueError, "transitions has masked entries"),
        ({"transitions": sparse.eye_array(5, 4)}, ValueError, "transitions has shape (5, 4)"),
        ({"transitions": [sparse.eye_array(4), sparse.eye_array(3)]}, ValueError, "different shapes"),
        ({"reward": np.zeros((2, 4))}, ValueError, "reward has shape (2, 4), but must have one of"),
        ({"reward": np.full(4, np.inf)}, ValueError, "reward is inf"),
        ({"signals": {"cost": [1]}}, ValueError, "signals['cost'] has shape (1,)"),
        ({"radius": -np.ones(4)}, ValueError, "radius is -1"),
    ],
)
def test_arrays(keywords, error, phrase):
    with pytest.raises(error, match=re.escape(phrase)):
        Model.from_arrays(**{"transitions": P, "reward": R, "order": "sat", **keywords})


@pytest.mark.parametrize(
    ("call", "error", "phrase"),
    [
        (lambda: Model.from_arrays(P, R), TypeError, "'order'"),  # type: ignore[call-arg]
        (lambda: Model.from_frame(FRAME.drop(columns="action")), ValueError, "frame: there is no column 'action'"),
        (lambda: Model.from_frame(FRAME.assign(state=np.nan)), ValueError, "frame['state'] has a missing label"),
        (lambda: Model.from_frame(FRAME.assign(reward=1j)), TypeError, "frame['reward'] must be"),
        (lambda: Model.from_frame(FRAME.assign(step=0.5)), ValueError, "frame: row 0: step is 0.5"),
        (lambda: Model.from_frame({"state": [0], "action": []}), ValueError, "frame['action'] has 0 entries"),
        (lambda: Model.from_gymnasium(gymnasium.make("Blackjack-v1")), TypeError, "env must be an environment with"),
        (lambda: Model.from_gymnasium(gymnasium.make("FrozenLake-v1"), cost=str), TypeError, "what cost returns"),  # type: ignore[arg-type]
        (lambda: rcmdp.evaluate(MACHINE, np.ones((4, 3)), 2), ValueError, "policy has shape (4, 3)"),
        (lambda: rcmdp.evaluate(MACHINE, {"new": "replace"}, 2), ValueError, "policy: action 'replace' is not"),
        (lambda: rcmdp.solve(MACHINE, 2).policy.distribution(2, "new"), ValueError, "step is 2"),
        (lambda: rcmdp.solve(MACHINE, 2).policy.agent().act("mint"), ValueError, "state is 'mint'"),
        (lambda: rcmdp.solve(MACHINE, 2).simulate(episodes=10**15), ValueError, "episodes would need"),
        (lambda: rcmdp.sweep(MACHINE, 2, vary={"risk": [1]}), ValueError, "vary: cannot vary 'risk'"),
        (lambda: rcmdp.learn(MACHINE, 2), ValueError, "samples"),
    ],
)
def test_other_calls(call, error, phrase):
    with pytest.raises(error, match=re.escape(phrase)):
        call()


def test_a_result_never_replaces_its_own_model():
    Path("model.csv").write_bytes(MACHINE.read_bytes())
    for model in ("model.csv", Model.read("model.csv")):
        with pytest.raises(ValueError, match="is an input"):
            rcmdp.solve(model, 2, policy_out="./model.csv")


ALSO_CALLED = {
    "frontier_out": "frontier",
    "groups": "groups|no features",
    "step_column": "step.column",
    "radius_scale": "radius.scale",
}
CALLS = {
    "solve": (rcmdp.solve, {"model": MACHINE, "horizon": 2}, rcmdp._planning.SolveOptions),
    "wasserstein": (rcmdp.solve, {"model": MACHINE, "horizon": 2, "set": "wasserstein", "coordinates": None}, None),
    "evaluate": (rcmdp.evaluate, {"model": MACHINE, "horizon": 2, "policy": None}, None),
    "learn": (rcmdp.learn, {"model": MACHINE, "horizon": 2, "samples": 5}, rcmdp._learning.LearnOptions),
    "sweep": (
        rcmdp.sweep,
        {"model": MACHINE, "horizon": 2, "vary": {"radius": [0]}, "client": None},
        rcmdp._sweep.SweepOptions,
    ),
    "arrays": (
        Model.from_arrays,
        {"transitions": P, "reward": R, "order": "sat", "radius": None, "signals": None},
        None,
    ),
    "offline": (rcmdp.offline, {"log": LOG, "anchors": 2}, rcmdp._offline.OfflineOptions),
    "features": (lambda **given: rcmdp.offline(LOG, **given), {"features": None, "groups": None}, None),
    "frame": (Model.from_frame, {"frame": FRAME}, rcmdp._model.ModelOptions),
    "gymnasium": (Model.from_gymnasium, {"env": gymnasium.make("FrozenLake-v1"), "signals": None}, None),
}


@pytest.mark.filterwarnings("ignore::rcmdp.RcmdpWarning")
@pytest.mark.parametrize("call", CALLS)
def test_any_odd_value_works_or_is_blamed_on_its_argument(call):
    function, usual, options = CALLS[call]
    unnamed = []
    for name in [*usual, *getattr(options, "__annotations__", [])]:
        for value in ODD_VALUES:
            try:
                function(**{**usual, name: value})
            except (FileNotFoundError, FileExistsError):
                pass
            except (TypeError, ValueError) as error:
                if not re.search(ALSO_CALLED.get(name, name), str(error)) and not (name == "progress" and value is len):
                    unnamed.append(f"{name}={value!r}: {error}"[:200])
    assert not unnamed, "\n".join(unnamed)
