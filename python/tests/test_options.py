"""The engine's rules and warnings, in Python's words."""

import pickle
import re
from dataclasses import replace
from typing import Any

import pytest

import rcmdp

from .conftest import ROOT, command

MODEL = ROOT / "tests" / "released" / "inputs" / "model.csv"
LOG = MODEL.with_name("log.csv")
CAPPED: dict[str, Any] = {"radius": 0.25, "at_most": {"wear": 1.25}}
LOGGED: dict[str, Any] = {"one_hot": True, "at_least": {"utility": 0.5}}
PLACED: dict[str, Any] = {"backend": "cpu", "dual": "grid", "no_verify": True}

pytestmark = pytest.mark.filterwarnings("ignore::rcmdp.RcmdpWarning")


def unused(warnings):
    return [str(warning).partition(" does not apply")[0] for warning in warnings if "does not apply" in str(warning)]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: rcmdp.solve(MODEL, 2).adversary(**PLACED), ["backend='cpu'", "dual='grid'", "no_verify=True"]),
        (lambda: rcmdp.solve(MODEL, 2).simulate("worst-case", episodes=2, backend="gpu"), ["backend='gpu'"]),
        (lambda: rcmdp.solve(MODEL, 2, penalty=1, certify=True), ["penalty", "certify=True"]),
        (lambda: rcmdp.learn(MODEL, 2, samples=5, zeta=1), ["zeta"]),
        (lambda: rcmdp.offline(LOG, **LOGGED, seed=1, no_subsample=True), ["seed", "no_subsample=True"]),
    ],
)
def test_a_keyword_with_no_effect_is_warned_of_once_and_kept_in_the_result(call, expected):
    with pytest.warns(rcmdp.RcmdpWarning) as caught:
        result = call()
    assert unused(warning.message for warning in caught) == unused(result.warnings) == expected


def test_a_sweep_warns_of_keywords_with_no_effect():
    with pytest.warns(rcmdp.RcmdpWarning) as caught:
        rcmdp.sweep(MODEL, 2, radius=0.5, vary={"radius": [0.1]}, restart=True)
    assert unused(warning.message for warning in caught) == ["radius", "restart=True"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rcmdp.solve(MODEL, 2, gap=1), "gap needs memory=True or certify=True"),
        (lambda: rcmdp.solve(MODEL, 2, memory=True, penalty=1), "penalty does not go with memory=True"),
        (lambda: rcmdp.solve(MODEL, 2, backend="cpu", dual="grid"), "dual='grid' needs backend='gpu'"),
        (lambda: rcmdp.solve(MODEL, 2, radius=0.1, confidence=0.9), "confidence does not go with radius"),
        (lambda: rcmdp.solve(MODEL, 2).simulate(signal="wear"), "signal belongs to under='worst-case' alone"),
        (lambda: rcmdp.sweep(MODEL, 2, order=2, vary={"set": ["kl"]}), "order belongs to set='wasserstein' alone"),
        (lambda: rcmdp.learn(MODEL, 2, samples=5, strict=True), "strict=True needs epsilon"),
        (lambda: rcmdp.learn(MODEL, 2, samples=5, confidence=0.9), "confidence does not go with learn"),
        (lambda: rcmdp.learn(MODEL, 2, samples=5, time_limit=-1), "time_limit is -1"),
        (lambda: rcmdp.offline(LOG, **LOGGED, epsilon=1, penalty=1), "epsilon does not go with penalty"),
    ],
)
def test_a_broken_rule_is_a_value_error(call, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        call()


def test_every_solve_takes_a_time_limit():
    assert rcmdp.solve(MODEL, 2, **CAPPED, time_limit=0).status == "solved"
    assert rcmdp.learn(MODEL, 2, **CAPPED, samples=100, time_limit=0).status == "solved"
    assert rcmdp.offline(LOG, **LOGGED, time_limit=0).status == "solved"
    (point,) = rcmdp.sweep(MODEL, 2, **CAPPED, vary={"wear": [1.25]}, time_limit=0)
    assert point["status"] == "solved" and "time limit" in " ".join(point["warnings"])


def test_epsilon_sets_the_penalty_of_the_papers_method_as_in_the_command():
    paper = {"method": "paper", "bonus": 0, "no_subsample": True}
    rewards = [rcmdp.offline(LOG, **LOGGED, **paper, epsilon=epsilon).reward for epsilon in (0.01, 100)]
    flags = "--one-hot --at-least utility=0.5 --method paper --bonus 0 --no-subsample --epsilon 100"
    assert rewards[0] < rewards[1] == command("offline", LOG, flags)["reward"]


def test_the_summary_gives_the_gap_as_a_share_of_the_span():
    solved = rcmdp.solve(MODEL, 2, **CAPPED)
    wide = replace(solved, gap_share=0.025)
    assert "at most 2.500% of the span from the best; certify=True gives" in repr(wide)
    assert pickle.loads(pickle.dumps(wide)).to_dict()["gap_share"] == 0.025
    for plain in (
        replace(solved, gap_share=0.005),
        replace(rcmdp.solve(MODEL, 2, **CAPPED, certify=True), gap_share=0.025),
        replace(rcmdp.solve(MODEL, 2, **CAPPED, deterministic=True), gap_share=0.025),
        replace(rcmdp.learn(MODEL, 2, **CAPPED, samples=100), gap_share=0.025),
    ):
        assert "of the span from the best" in repr(plain) and "certify" not in repr(plain)


def test_a_result_that_was_pickled_without_a_gap_share_has_none():
    result = rcmdp.solve(MODEL, 2, **CAPPED)
    del result.__dict__["gap_share"]
    old = pickle.loads(pickle.dumps(result))
    assert old.to_dict()["gap_share"] is None and "span" not in repr(old)
