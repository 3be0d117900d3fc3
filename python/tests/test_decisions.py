"""From an answer to a decision: the two worked examples, and what Python adds to the commands."""

import html
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rcmdp

from .browser import open_in_chromium, overflow_at
from .conftest import CAPPED, MACHINE, ROOT, assert_same_values, command

pytestmark = pytest.mark.filterwarnings("ignore::rcmdp.RcmdpWarning")

STATINS, TODAY, START = (ROOT / "examples" / f"statins{name}.csv" for name in ("", "-today", "-start"))
HEALTH = {"maximize": "qaly", "discount_rate": {"qaly": "1.5%", "cost": "3.5%"}, "at_most": {"cost": 2000}}
HEALTH_FLAGS = "--step-column age --horizon 20 --maximize qaly --discount-rate qaly=1.5% --discount-rate cost=3.5%"


@pytest.fixture
def statins():
    return rcmdp.Model.read(STATINS, step_column="age", start=START)


def text_of(page):
    """What a browser shows of a page, which must be quiet and fit a phone."""
    document, console = open_in_chromium(page)
    assert console == []
    assert overflow_at(page, 360) == 0
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", document, flags=re.DOTALL))


def test_statins_from_table_to_report(statins):
    result = rcmdp.solve(statins, 20, **HEALTH, calibrate=0.95, deterministic=True, report="page.html", baseline=TODAY)
    flags = f"{HEALTH_FLAGS} --at-most cost=2000 --calibrate 0.95 --deterministic"
    printed = command("solve", STATINS, "--start", START, flags)
    assert_same_values(result, printed)
    assert all(result.to_dict()[name] == printed[name] for name in ("calibration", "restriction"))
    assert result.status == "solved" and result.calibration.coverage >= 0.935

    trusting = rcmdp.solve(statins, 20, **HEALTH)
    found = rcmdp.compare(
        statins, {"today": TODAY, "trusting": trusting.policy, "new": result.policy}, 20, **HEALTH, posterior=500
    )
    assert found.posteriors["trusting"].chances[0] < 0.6 < 0.94 < found.posteriors["new"].chances[0]
    assert found.beats_first["new"] > 0.5 and len(found.to_frame()) == 6
    assert np.array_equal(found.posteriors["new"].totals["cost"], result.draw(500).totals["cost"])

    again = pickle.loads(pickle.dumps(result))
    assert again.totals()["cost"].worst_case == pytest.approx(result.constraint("cost").value)
    assert repr(again.explain()) == repr(result.explain()) and ", age " in repr(again.explain())
    text = text_of("page.html")
    for phrase in (
        "keeps within every limit",
        "Current practice",
        "Trusting the model",
        "We drew 1000",
        "Not promised",
    ):
        assert phrase in text
    assert all(rule["text"] in text for rule in result.explain().rules)


def test_the_warehouse_from_table_to_report():
    asked = {"average": True, "minimize": "cost", "at_most": {"empty": 0.02}, "set": "kl", "radius": 0.01}
    words = {"call_states": "stock", "call_actions": "order"}
    result = rcmdp.solve(ROOT / "examples" / "warehouse.csv", **asked, deterministic=True, report="page.html", **words)
    rules = result.explain(**words)
    assert repr(rules) == "stock 0 to 4: order up to 11\nstock 5 to 12: order 0"
    assert rcmdp.evaluate(result.model, rules.policy, **asked).reward == pytest.approx(result.reward)
    assert result.why(4).probabilities[7] == 1
    assert result.tables().occupancy.sum() == pytest.approx(1)
    text = text_of("page.html")
    assert "order up to 11" in text and "hurt most" in text and "We drew" not in text


def test_users_text_stays_text_and_a_wide_page_would_be_noticed():
    name = "\"'><script>console.error('ran')</script>" + "w" * 60
    table = pd.read_csv(STATINS).rename(columns={"cost": f"c{name}", "age": f"a{name}"})
    model = rcmdp.Model.from_frame(table.replace({"treat": name, "high risk": name}), step_column=f"a{name}")
    result = rcmdp.solve(model, 20, maximize="qaly", at_most={f"c{name}": 6000}, radius_scale=0.1)
    result.report("page.html", title=name, call_states=name, call_actions=name)
    assert text_of("page.html").count(name) > 5
    assert "<script" not in Path("page.html").read_text()

    Path("wide.html").write_text(Path("page.html").read_text() + '<div style="width: 500px">wide</div>')
    assert overflow_at("wide.html", 360) > 100


def test_tables_are_laid_out_by_step_bit_state_and_action(machine):
    result = rcmdp.solve(machine, **CAPPED)
    tables, worn = result.tables("risk"), list(machine.states).index("worn")
    assert tables.values[0, worn] == pytest.approx(result.constraint("risk").value)
    assert np.nansum(tables.q * result.policy.to_array(), axis=2) == pytest.approx(np.nan_to_num(tables.values))
    assert tables.occupancy[0, worn] == pytest.approx(result.policy.to_array()[0, worn])
    assert result.why("worn", 3).to_frame()["risk"].tolist() == tables.q[3, worn][~np.isnan(tables.q[3, worn])].tolist()

    watching = rcmdp.solve(machine, 5, start="new", at_most={"ever:worn": 0.9}).tables()
    assert watching.remembered == ["worn"] and watching.values.shape == (5, 2, len(machine.states))
    assert watching.occupancy[0, 1].sum() == 0 < watching.occupancy[4, 1].sum()


def test_evaluate_draws_models_and_renormalises(statins):
    today = {"low risk": "wait", "medium risk": {"wait": 0.7, "surgery": 0.3}, "high risk": "treat"}
    with pytest.raises(ValueError, match="renormalise=True"):
        rcmdp.evaluate(statins, today, 20, **HEALTH)
    result = rcmdp.evaluate(statins, today, 20, **HEALTH, renormalise=True, posterior=200, prior=0.5, seed=3)
    flags = f"{HEALTH_FLAGS} --posterior 200 --prior 0.5 --seed 3"
    printed = command("evaluate", STATINS, "--start", START, "--policy", TODAY, flags)["posterior"]["signals"][0]
    assert result.posterior.quantiles["qaly"] == {own["level"]: own["value"] for own in printed["quantiles"]}
    assert "surgery" in result.warnings[-1] and "Quantiles" in repr(result)
    episodes = result.simulate(episodes=101)
    assert episodes.quantiles["qaly"][0.5] == np.median(episodes.totals["qaly"])


def test_a_sweep_has_ranges_a_baseline_and_policies(machine):
    today = rcmdp.solve(machine, 8).policy
    found = rcmdp.sweep(
        MACHINE, **CAPPED, vary={"risk": "0.2:0.4:3", "discount": [0.9]}, baseline=today, policies_out="all"
    )
    frame = pickle.loads(pickle.dumps(found)).to_frame()
    assert frame["risk_threshold"].tolist() == [0.2, 0.3, 0.4]
    assert frame["baseline_reward"][0] == rcmdp.evaluate(machine, today, **CAPPED, discount=0.9).reward
    saved = rcmdp.evaluate(machine, found[1]["policy_file"], **CAPPED, discount=0.9)
    assert saved.reward == pytest.approx(found[1]["reward"])
