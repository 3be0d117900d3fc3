"""Intervals, a shared radius, and the operator on its own."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, stats

import rcmdp

RANDOM = np.random.default_rng(0)
P = RANDOM.dirichlet(np.ones(5), (5, 3)) * (RANDOM.random((5, 3, 5)) < 0.7) + 0.1 * np.eye(5)[:, None]
P /= P.sum(axis=-1, keepdims=True)
LOWER, UPPER = np.maximum(P - 0.1, 0), np.minimum(P + 0.05, 1)
R, V = RANDOM.random((5, 3)), RANDOM.normal(size=5)


def by_lp(values):
    def lowest(lower, upper):
        return optimize.linprog(values, A_eq=[np.ones(5)], b_eq=[1], bounds=np.column_stack([lower, upper])).fun

    return np.vectorize(lowest, signature="(n),(n)->()")(LOWER, UPPER)


def as_matrix(array):
    return sparse.csr_array(array.reshape(15, 5))


@pytest.mark.parametrize("form", [np.asarray, as_matrix])
@pytest.mark.parametrize("has_law", [True, False])
def test_intervals_from_arrays_match_an_lp(form, has_law):
    law, bounds = form(P) if has_law else None, {"lower": form(LOWER), "upper": form(UPPER)}
    model = pickle.loads(pickle.dumps(rcmdp.Model.from_arrays(law, R, order="sat", start=0, **bounds)))
    expected = (R + by_lp(R.max(axis=1))).max(axis=1)[0]
    for own in (model, rcmdp.Model.from_frame(model.to_frame().drop(columns="probability"), start=0)):
        result = rcmdp.solve(own, 2, set="interval")
        assert result.reward == pytest.approx(expected)
    assert list(result.simulate(episodes=2).totals) == ["reward"]

    worst, laws = rcmdp.worst_case(law, V, laws=True, **bounds)
    assert worst.reshape(5, 3) == pytest.approx(by_lp(V))
    assert laws @ V == pytest.approx(worst)
    dense = laws.toarray().reshape(P.shape) if sparse.issparse(laws) else laws
    assert ((dense >= LOWER - 1e-15) & (dense <= UPPER + 1e-15)).all()


@pytest.mark.parametrize("name", ["tv", "chi2", "kl", "wasserstein", "linf", "cvar", "contamination"])
def test_prepared_rows_give_the_engines_value_iteration(name):
    radii = RANDOM.uniform(0, 0.3, (5, 3))
    rows, values = rcmdp.PreparedRows(P, set=name, radius=radii), np.zeros(5)
    for _ in range(4):
        values = (R + rows.worst_case(values)).max(axis=1)
    model = rcmdp.Model.from_arrays(P, R, order="sat", radius=radii, start=0)
    assert values[0] == pytest.approx(rcmdp.solve(model, 4, set=name).reward, rel=1e-10)


@pytest.mark.parametrize(
    ("given", "phrase"),
    [
        ({"transitions": P / 2}, "row 0: the probabilities sum to 0.5"),
        ({"values": V[:4]}, "values has shape"),
        ({"values": V * np.nan}, r"values\[0\]"),
        ({"radius": [0.1, 0.2]}, "radius has shape"),
        ({"radius": -1}, "radius"),
        ({"lower": LOWER}, "both lower and upper"),
        ({"lower": LOWER[:2], "upper": UPPER}, "one shape"),
        ({"lower": LOWER, "upper": UPPER, "set": "kl"}, "no other set"),
        ({"lower": LOWER / 9, "upper": UPPER / 9}, "row 0: no law fits"),
        ({"set": "interval"}, "needs lower and upper"),
    ],
)
def test_the_operator_names_what_is_wrong(given, phrase):
    with pytest.raises(ValueError, match=phrase):
        rcmdp.worst_case(**{"transitions": P, "values": V} | given)


@pytest.mark.parametrize(("hits", "draws"), [(0, 7), (1, 2), (3, 10), (9, 10), (1, 10**6), (4 * 10**7, 10**8)])
def test_intervals_from_counts_are_clopper_and_pearsons(hits, draws):
    frame = pd.DataFrame({"state": "a", "action": "go", "next_state": ["b", "c"], "reward": [1, 0]})
    model = rcmdp.Model.from_frame(frame.assign(count=[hits, draws - hits]))
    # Two transitions have four ends.
    exact = stats.binomtest(hits, draws).proportion_ci(1 - 0.05 / 2)
    asked = {"set": "interval", "confidence": 0.95}
    with pytest.warns(rcmdp.RcmdpWarning) if 1 < draws <= 10 else np.errstate():
        found = [rcmdp.solve(model, 1, **asked, **{sense: "reward"}).reward for sense in ("maximize", "minimize")]
    assert found == pytest.approx(list(exact), rel=1e-6, abs=2e-12)


def test_a_pickle_of_version_2_opens_whole():
    saved = Path(__file__).parents[2] / "tests" / "fixtures" / "results-v2.pickle"
    shared, within = pickle.loads(saved.read_bytes())
    for result in (shared, within):
        assert result.adversary().worst_case == pytest.approx(result.reward, rel=1e-5)
    assert shared.policy.remembered == ["fallen"]
    assert list(within.model.signals) == ["lower", "upper", "cost"]
