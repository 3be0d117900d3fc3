"""Arrays, frames, environments and logs as people really have them."""

from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import io, sparse

import rcmdp
from rcmdp import Model

from .conftest import CAPPED, MACHINE, backward_induction, random_arrays

P, _BY_MOVE = random_arrays(5, 3)
R = _BY_MOVE[:, :, 0]
FRAME = pd.read_csv(MACHINE)
FORBIDDEN = np.eye(3, dtype=np.bool_)[R.argmax(axis=1)]
NAMES = ["dune", "amber", "elm", "cedar", "birch"]


def expected(reward=R, start=0):
    return pytest.approx(backward_induction(P, np.broadcast_to(reward[:, :, None], P.shape), 4)[start])


def value(model, **options):
    return rcmdp.solve(model, 4, **{"start": 0, **options}).reward


def test_matlabs_layouts():
    cells = np.fromiter(map(sparse.csc_matrix, P.swapaxes(0, 1)), object)
    io.savemat("m.mat", {"cells": cells, "P": P.transpose(0, 2, 1), "R": R, "r": R[:, 0]})
    saved = io.loadmat("m.mat")
    assert value(Model.from_arrays(saved["cells"], saved["R"], order="ast")) == expected()
    assert value(Model.from_arrays(saved["P"], saved["r"], order="sta")) == expected(R[:, [0, 0, 0]])
    with pytest.raises(ValueError, match="order='sta'"):
        Model.from_arrays(saved["P"], R, order="sat")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_quantecons_layouts(form):
    allowed = expected(np.where(FORBIDDEN, -1e9, R))
    with pytest.warns(rcmdp.RcmdpWarning, match="forbids an action; of 5"):
        assert value(Model.from_arrays(P, np.where(FORBIDDEN, -np.inf, R), order="sat")) == allowed
    states, actions = (own[::-1] for own in np.nonzero(~FORBIDDEN))
    pairs = form(P[states, actions]), R[states, actions]
    assert value(Model.from_arrays(*pairs, order="sat", s_indices=states, a_indices=actions)) == allowed
    with pytest.warns(rcmdp.RcmdpWarning, match="s_indices"):
        assert value(Model.from_arrays(form(np.vstack(list(P))), R.ravel(), order="sat")) == expected()


def test_pandas_labels_decide_the_order():
    def shuffled(table):
        return table.sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=2)

    frames = [pd.DataFrame(own, NAMES, NAMES) for own in P.swapaxes(0, 1)]
    frames = [frames[0].iloc[:, ::-1], *map(shuffled, frames[1:])]
    assert value(Model.from_arrays(frames, pd.DataFrame(R, NAMES).iloc[::-1], order="ast")) == expected()
    assert value(Model.from_arrays(P, shuffled(pd.DataFrame(R)), order="sat")) == expected()
    pairs = pd.MultiIndex.from_product([NAMES, ["wait", "fix", "go"]])
    stack, paid = pd.DataFrame(np.vstack(list(P)), pairs, NAMES).sort_index(), pd.Series(R.ravel(), pairs)
    for reward in (paid, paid.unstack()):
        assert value(Model.from_arrays(stack, reward, order="sat")) == expected()
    assert value(Model.from_arrays(stack.swaplevel(), paid.swaplevel(), order="ast")) == expected()
    with pytest.warns(rcmdp.RcmdpWarning, match="labelled 1, 2, 3 and so on are numbered from 0"):
        value(Model.from_arrays(P, pd.DataFrame(R, range(1, 6)), order="sat"))
    with pytest.raises(ValueError, match=r"labels of reward.*'dune', 'fern'"):
        Model.from_arrays(frames, pd.Series(R[:, 0], ["fern", *NAMES[1:]]), order="ast")


def test_masks_padding_and_repeats_are_not_ignored():
    with pytest.raises(ValueError, match="masked"):
        Model.from_arrays(P, [list(row) for row in np.ma.masked_array(R, FORBIDDEN)], order="sat")
    robust = {"radius": 0.1, "reach": "listed"}
    blocks = [sparse.bsr_array(own, blocksize=(5, 5)) for own in P.swapaxes(0, 1)]
    clean = value(Model.from_arrays(P, R, order="sat"), **robust)
    assert value(Model.from_arrays(blocks, R, order="ast"), **robust) == clean
    with pytest.warns(rcmdp.RcmdpWarning, match="eliminate_zeros"):
        assert value(Model.from_arrays([own.tocsr() for own in blocks], R, order="ast"), **robust) < clean
    s, a, t = np.tile(np.nonzero(P), 2)
    halves, payoffs = (sparse.coo_array((own, (3 * s + a, t)), (15, 5)) for own in (P[s, a, t] / 2, R[s, a]))
    assert value(Model.from_arrays(halves, R, order="sat")) == expected()
    with pytest.raises(ValueError, match="both repeat"):
        Model.from_arrays(halves, payoffs, order="sat")


@pytest.mark.filterwarnings("ignore:rows that missed")
def test_rounding_of_the_arrays_own_type():
    assert value(Model.from_arrays(P.astype(np.float16), R, order="sat")) == pytest.approx(
        expected().expected, abs=1e-3
    )
    assert value(Model.from_arrays(np.where(P == 0, -6e-8, P), R, order="sat")) == expected()


class Table(gymnasium.Env):
    def __init__(self, reward=R, first=0):
        moves = [
            [[(p, first + t, reward[s, a], False) for t, p in enumerate(row)] for a, row in enumerate(P[s])]
            for s in range(5)
        ]
        self.P, self.initial_state_distrib = dict(enumerate(moves, first)), np.eye(5)[2]
        self.observation_space = gymnasium.spaces.Discrete(5, start=first)
        self.action_space = gymnasium.spaces.Discrete(3)


class Toll(gymnasium.Wrapper):
    def step(self, action):
        state, reward, *rest = self.env.step(action)
        return state, float(reward) - 1, *rest


def test_the_table_and_the_start_of_an_environment():
    wrapped = Toll(Table(R + 1))
    with pytest.warns(rcmdp.RcmdpWarning, match="Toll"):
        value(Model.from_gymnasium(wrapped))
    wrapped.P = Table().P
    for env in (wrapped, Table(first=-1), gymnasium.wrappers.TimeLimit(Table(first=7), 9)):
        result = rcmdp.solve(Model.from_gymnasium(env), 4)
        assert (result.reward, result.warnings) == (expected(start=2), ())
    assert value(Model.from_gymnasium(Table().P, start=0)) == expected()


class Stream:
    """A frame that offers nothing but Arrow's interface."""

    def __arrow_c_stream__(self, requested_schema=None):
        return pa.table(FRAME).__arrow_c_stream__(requested_schema)


def test_every_kind_of_frame_and_file_gives_the_same_model(machine):
    polars = pl.read_csv(MACHINE).with_columns(pl.col("state").cast(pl.Categorical))
    polars.write_parquet("zstd.parquet")
    FRAME.iloc[::-1].astype({"action": "category", "reward": "float16"}).to_parquet("pandas.parquet", row_group_size=4)
    decimals = pa.array([Decimal(f"{own:.4f}") for own in FRAME.probability])
    parquet.write_table(pa.table(FRAME).set_column(3, "probability", decimals), "decimal.parquet", compression="gzip")
    FRAME.set_index(["state", "action", "next_state"]).to_excel("book.xlsx", startrow=2)
    machine.save("own.parquet")
    money = FRAME.assign(reward=[f"${own:,.2f}" for own in FRAME.reward]).rename(
        columns={"state": "From", "next_state": "To"}
    )
    frames = [
        polars,
        pa.table(FRAME),
        Stream(),
        money,
        {**FRAME, "reward": FRAME.reward.sort_values()},
        pd.read_parquet("own.parquet"),
    ]
    files = ["zstd.parquet", "pandas.parquet", "decimal.parquet", "book.xlsx", "own.parquet"]
    for model in [*map(Model.from_frame, frames), *map(Model.read, files)]:
        assert rcmdp.solve(model, **CAPPED).reward == pytest.approx(rcmdp.solve(machine, **CAPPED).reward, rel=1e-9)


def test_a_gap_or_a_date_is_not_a_number():
    FRAME.assign(reward=FRAME.reward.mask(FRAME.index == 2)).to_parquet("gap.parquet")
    FRAME.assign(reward=pd.Timestamp("2026-01-03")).to_excel("date.xlsx")
    for file, phrase in (("gap.parquet", "row 2: reward is blank"), ("date.xlsx", "line 2: reward is '2026-01-03'")):
        with pytest.raises(ValueError, match=phrase):
            Model.read(file)


def test_a_policy_may_have_no_action_where_none_matters():
    model = Model.from_arrays([[[0, 1], [1, 0]], [[0, 1], [0, 1]]], [[2, 1], [0, 0]], order="sat", start=0)
    for policy in ({0: 0}, {0: 0, 1: None}, np.array([0, np.nan])):
        assert rcmdp.evaluate(model, policy, 3).reward == 2


def episodes(count=60):
    """As Minari keeps them, with points in a plane."""
    random = np.random.default_rng(0)
    for _ in range(count):
        steps = int(random.integers(4, 7))
        points, ended = random.random((steps + 1, 2)), np.arange(steps) == steps - 1
        yield SimpleNamespace(
            observations=points,
            actions=random.integers(2, size=steps),
            rewards=1 + points[:-1, 0],
            terminations=ended & (steps < 6),
            truncations=ended & (steps == 6),
            infos={"cost": np.append(0, points[:-1, 1])},
        )


@pytest.mark.filterwarnings("ignore::rcmdp.RcmdpWarning")
def test_logs_as_minari_and_d4rl_give_them():
    def learned(log):
        result = rcmdp.offline(log, anchors=(0, 1, 2), horizon=4, bonus=0, at_most={"cost": 9})
        return pytest.approx((result.reward, result.constraints[0].value))

    def joined(column):
        return np.concatenate([column(own) for own in episodes()])

    arrays = {
        "observations": joined(lambda own: own.observations[:-1]),
        "next_observations": joined(lambda own: own.observations[1:]),
        "actions": joined(lambda own: own.actions),
        "rewards": joined(lambda own: own.rewards),
        "cost": joined(lambda own: own.infos["cost"][1:]),
        "terminals": joined(lambda own: own.terminations),
        "timeouts": joined(lambda own: own.truncations),
    }
    no_next = {name: own for name, own in arrays.items() if name != "next_observations"}
    np.savez("whole.npz", **no_next | {"observations": joined(lambda own: own.observations)})
    lists = pl.DataFrame({name: own.tolist() for name, own in arrays.items()})
    lists.write_parquet("lists.parquet")
    for log in (
        list(episodes()),
        SimpleNamespace(iterate_episodes=episodes),
        no_next | {"metadata/algorithm": b"SAC", "infos/qpos": arrays["observations"]},
        {name: own[~arrays["timeouts"]] for name, own in arrays.items() if name != "timeouts"},
        "whole.npz",
        lists,
        "lists.parquet",
    ):
        assert learned(log) == learned(arrays).expected


def test_nothing_that_is_saved_later_replaces_an_input():
    Path("model.csv").write_bytes(MACHINE.read_bytes())
    result = rcmdp.solve("model.csv", 2, radius=0.1, at_most={"risk": 1})
    for save in (
        result.policy.save,
        result.adversary().model.save,
        result.chain().save,
        rcmdp.solve(Model.read("model.csv"), 2, at_most={"risk": 1}, memory=True).policy.save,
        rcmdp.learn("model.csv", 2, samples=5).policy.save,
        rcmdp.sweep("model.csv", 2, vary={"radius": [0]}).report,
    ):
        with pytest.raises(ValueError, match="is an input"):
            save("./model.csv")
    assert Path("model.csv").read_bytes() == MACHINE.read_bytes()
