"""Learning from a table, and from a Python function."""

import pickle
import threading

import numpy as np
import pytest

import rcmdp

from .conftest import CAPPED, CAPPED_FLAGS, MACHINE, assert_same_values, backward_induction, command, random_arrays

TRANSITIONS, REWARDS = random_arrays(4, 2)


def draw(step, state, action, count, rng):
    next_state = rng.choice(4, count, p=TRANSITIONS[state, action])
    return {"next_state": next_state, "reward": REWARDS[state, action, next_state]}


def simulator(function=draw, **settings):
    return rcmdp.Simulator(function, **{"states": 4, "actions": 2, "signals": {"reward": "transition"}, **settings})


@pytest.mark.filterwarnings("ignore::rcmdp.RcmdpWarning")
@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ({"samples": 1e3, "seed": 4, "pool": True}, "--samples 1e3 --seed 4 --pool"),
        ({"epsilon": 0.1, "delta": 0.05, "strict": True}, "--epsilon 0.1 --delta 0.05 --strict"),
    ],
)
def test_learning_from_a_table_mirrors_the_command(machine, keywords, flags):
    learned, printed = rcmdp.learn(machine, **CAPPED, **keywords), command("learn", MACHINE, CAPPED_FLAGS, flags)
    assert_same_values(learned, printed)
    assert (learned.true.reward, learned.samples) == (printed["true"]["reward"], printed["samples"]["per_row"])
    assert "True reward" in repr(pickle.loads(pickle.dumps(learned)))


def test_a_function_is_called_in_batches_on_this_thread_and_a_seed_repeats_it():
    calls = []

    def watched(step, state, action, count, rng):
        calls.append((count, threading.get_ident()))
        return draw(step, state, action, count, rng)

    def learn(**keywords):
        return rcmdp.learn(simulator(watched, stationary=True), 3, samples=30_000, pool=True, **keywords)

    learned = learn(seed=1, model_out="counts.csv")
    assert sorted(calls) == [(count, threading.get_ident()) for count in (90_000 - 65_536, 65_536) for _ in range(8)]
    assert learned.reward == pytest.approx(backward_induction(TRANSITIONS, REWARDS, 3).mean(), abs=0.02)
    assert learned.reward == learn(seed=1, threads=1).reward != learn(seed=2).reward
    assert rcmdp.solve("counts.csv", 3).reward == pytest.approx(learned.reward)


def test_a_counted_function_reaches_the_theorem_s_sample_size():
    def multinomial(step, state, action, count, rng):
        counts = rng.multinomial(count, TRANSITIONS[state, action])
        return {"next_state": np.arange(4), "reward": REWARDS[state, action], "count": counts}

    learned = rcmdp.learn(simulator(multinomial, counted=True, ranges={"reward": (-4, 4)}), 3, epsilon=0.01, delta=0.05)
    assert learned.samples > 1e9
    assert learned.reward == pytest.approx(backward_induction(TRANSITIONS, REWARDS, 3).mean(), abs=1e-3)


def test_labels_ends_and_outcomes_that_are_never_drawn():
    def cross(step, state, action, count, rng):
        return {"next_state": [(9, 9)] * count, "reward": 8, "terminated": True}

    def outcomes(step, state, action):
        return {"next_state": [(9, 9), (5, 5)], "reward": [8, 0], "terminated": True}

    def actions(state):
        return ["go"] if state == (9, 9) else []

    bridge = simulator(cross, states=[(9, 9), (5, 5)], actions=actions, outcomes=outcomes)
    learned = rcmdp.learn(bridge, 4, samples=10, start=[1, 0], radius=0.25, reach="listed")
    assert (learned.reward, learned.policy.agent().act((9, 9))) == (6, "go")


def test_a_function_s_own_exception_comes_back_with_its_place():
    def faulty(step, state, action, count, rng):
        return {"next_state": [0] * count, "reward": 1 / (state - 2)}

    with pytest.raises(ZeroDivisionError, match="state 2, action"):
        rcmdp.learn(simulator(faulty), 1, samples=3)


def test_a_function_may_itself_solve(machine):
    def nested(step, state, action, count, rng):
        return {"next_state": [0] * count, "reward": rcmdp.solve(machine, 1, start="new").reward}

    assert rcmdp.learn(simulator(nested), 1, samples=2, threads=1).reward == 10


@pytest.mark.parametrize(
    ("returned", "error", "phrase"),
    [
        (None, ValueError, "must return"),
        (([0, 0], [1, 1]), TypeError, "what the simulator returns"),
        ({"next_state": [0, 0], "rewards": 1}, ValueError, "must return"),
        ({"next_state": [0], "reward": 1}, ValueError, "1 draws, not 2"),
        ({"next_state": [0, 7], "reward": 1}, ValueError, "'7', which is not one of its states"),
        ({"next_state": [0, 0], "reward": [1, 2, 3]}, ValueError, "reward has shape"),
        ({"next_state": [0, 0], "reward": np.nan}, ValueError, "reward is NaN"),
        ({"next_state": 0, "reward": 1}, TypeError, "next_state"),
    ],
)
def test_a_wrong_batch_is_refused(returned, error, phrase):
    with pytest.raises(error, match=phrase):
        rcmdp.learn(simulator(lambda *_: returned), 1, samples=2)
