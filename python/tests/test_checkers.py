"""Model checkers' files from Python, and Storm's reading of ours where stormpy is installed."""

import lzma
import pickle
from pathlib import Path

import pytest

import rcmdp
from rcmdp import Model

from .conftest import MACHINE

FERRY = Path(__file__).parents[2] / "examples" / "ferry.drn"
QUESTION = {"minimize": "fuel", "until": "port"}
pytestmark = pytest.mark.filterwarnings("ignore::rcmdp.RcmdpWarning")


def test_the_start_the_labels_and_the_intervals_stay_with_a_model():
    Path("ferry.bin").write_bytes(lzma.compress(FERRY.read_bytes()))
    read = Model.read("ferry.bin", format="drn", label={"wet": [3]})
    read.save("ferry.umb")
    for model in (read, pickle.loads(pickle.dumps(read)), Model.read("ferry.umb")):
        assert (model.start, model.labels["port"].tolist(), model.labels["wet"].tolist()) == ({1: 1}, [2], [3])
        assert rcmdp.solve(model, **QUESTION).reward == pytest.approx(5 + 0.25 / 0.4)
        assert rcmdp.solve(model, **QUESTION, set="tv", terminal=3).reward == pytest.approx(5.5)


def test_a_format_says_what_it_leaves_out():
    with pytest.warns(rcmdp.RcmdpWarning, match="numbered from 0"):
        Model.read(MACHINE, start="new").save("machine.drn")
    found, expected = (
        rcmdp.solve(own, 9, start=start, maximize="ever:broken")
        for own, start in (("machine.drn", None), (MACHINE, "new"))
    )
    assert found.reward == pytest.approx(expected.reward)


@pytest.mark.parametrize("ending", ["drn", "umb"])
@pytest.mark.parametrize(
    ("source", "options", "formula"),
    [
        (FERRY, QUESTION, 'R{"fuel"}{}=? [F "port"]'),
        (FERRY, {"minimize": "ever:port"}, 'P{}=? [F "port"]'),
        (FERRY, {"minimize": "fuel", "set": "tv", "at_least": {"ever:port": 0.95}}, 'R{"fuel"}{}=? [C]'),
        (MACHINE, {"start": "new", "horizon": 9, "set": "kl", "radius": 0.1}, 'R{"reward"}{}=? [C]'),
        (MACHINE, {"start": "new", "horizon": 9, "maximize": "risk"}, 'R{"risk"}{}=? [C]'),
    ],
)
def test_storm_reads_what_we_write_and_gets_our_value(ending, source, options, formula):
    stormpy = pytest.importorskip("stormpy")

    def by_storm(model, direction):
        file, has_intervals = f"m.{ending}", "lower" in model.signals
        model.save(file)
        read = (
            stormpy.build_model_from_umb
            if ending == "umb"
            else stormpy.build_model_from_drn[stormpy.Interval if has_intervals else float]
        )
        theirs, worst = read(file), {"uncertainty_resolution_mode": stormpy.UncertaintyResolutionMode.MAXIMIZE}
        question = stormpy.parse_properties(formula.replace("{}", direction))[0]
        return stormpy.model_checking(theirs, question, **worst if has_intervals else {}).get_value(
            theirs.initial_states[0]
        )

    result = rcmdp.solve(source, **options)
    assert by_storm(result.chain(), "") == pytest.approx(result.reward, rel=1e-5)
    if "set" not in options and "horizon" not in options:
        assert by_storm(result.model, "min") == pytest.approx(result.reward, rel=1e-5)
