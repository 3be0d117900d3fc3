"""Models from arrays, sparse matrices and frames."""

import tracemalloc

import mdptoolbox.example
import mdptoolbox.mdp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import rcmdp
from rcmdp import Model

from .conftest import CAPPED, MACHINE, backward_induction, random_arrays

LAYOUTS = {
    "sat": ("sat", lambda array: array),
    "ast": ("ast", lambda array: array.transpose(1, 0, 2)),
    "sta": ("sta", lambda array: array.transpose(0, 2, 1)),
    "nested lists": ("sat", lambda array: array.tolist()),
    "big-endian, column-major": ("sat", lambda array: np.asfortranarray(array.astype(">f8"))),
    "a matrix for each action": ("ast", lambda array: [sparse.csr_matrix(own) for own in array.transpose(1, 0, 2)]),
    "a matrix for each state": ("sat", lambda array: tuple(sparse.lil_array(own) for own in array)),
    "stacked by state": ("sat", lambda array: sparse.csc_array(np.vstack(array))),
    "stacked by action": ("ast", lambda array: sparse.coo_array(np.vstack(array.transpose(1, 0, 2)))),
    "three sparse axes": ("sat", sparse.coo_array),
}


@pytest.mark.parametrize("actions", [3, 6])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_model(layout, actions):
    (order, arrange), (transitions, rewards) = LAYOUTS[layout], random_arrays(6, actions)
    by_row = {"by_row": rewards[:, :, 0], "by_state": rewards[:, 0, 0]}
    model = Model.from_arrays(arrange(transitions), arrange(rewards), order=order, signals=by_row)
    assert model.signals == {"reward": "transition", "by_row": "row", "by_state": "row"}
    frame = model.to_frame()
    state, action, next_state = np.nonzero(transitions)
    assert np.array_equal(frame[["state", "action", "next_state"]].T, [state, action, next_state])
    assert np.allclose(frame.probability, transitions[state, action, next_state], rtol=1e-15)
    assert np.array_equal(frame.reward, rewards[state, action, next_state])
    assert np.array_equal(frame.by_row, rewards[state, action, 0])
    assert np.array_equal(frame.by_state, rewards[state, 0, 0])
    assert rcmdp.solve(model, 5).reward == pytest.approx(backward_induction(transitions, rewards, 5).mean())


@pytest.mark.parametrize("discount", [1, 0.9])
@pytest.mark.parametrize(
    ("example", "arguments"),
    [
        ("small", {}),
        ("forest", {}),
        ("forest", {"S": 40, "is_sparse": True}),
        ("rand", {"S": 12, "A": 4}),
        ("rand", {"S": 12, "A": 4, "is_sparse": True}),
    ],
)
@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_pymdptoolbox_agrees_on_its_own_examples(example, arguments, discount):
    np.random.seed(1)  # noqa: NPY002
    transitions, rewards = getattr(mdptoolbox.example, example)(**arguments)
    theirs = mdptoolbox.mdp.FiniteHorizon(transitions, rewards, discount, 9)
    theirs.run()
    model = Model.from_arrays(transitions, rewards, order="ast")
    result = rcmdp.solve(model, 9, discount=discount)
    assert result.reward == pytest.approx(theirs.V[:, 0].mean(), rel=1e-12)
    assert result.adversary().values == pytest.approx(theirs.V[:, :9].T, rel=1e-12, abs=1e-12)
    assert rcmdp.evaluate(model, theirs.policy.T, 9, discount=discount).reward == pytest.approx(result.reward)


def test_a_large_sparse_model_stays_sparse():
    states = 200_000
    here = np.arange(states)
    stay, forward = sparse.eye_array(states), sparse.csr_array((np.ones(states), (here, (here + 1) % states)))
    tracemalloc.start()
    model = Model.from_arrays([stay, forward], [0 * stay, sparse.csr_array(forward * here)], order="ast")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 200 * model.transition_count == 200 * 2 * states
    assert rcmdp.solve(model, 3, start=10).reward == 11 + 12 + 13


def test_steps_radii_unavailable_actions_and_stored_zeros():
    transitions = np.zeros((2, 3, 2, 3))
    transitions[:, 0, 0, 1] = transitions[1, 1, 1, 2] = 1
    rewards = np.arange(12.0).reshape(2, 3, 2)
    result = rcmdp.solve(Model.from_arrays(transitions, rewards, order="hsat", start=0), 2)
    assert result.reward == rewards[0, 0, 0] + rewards[1, 1, 1]
    assert [result.policy.distribution(1, state) for state in range(3)] == [{0: 1}, {1: 1}, {}]

    listed = sparse.csr_array(([1.0, 0.0], [1, 2], [0, 2, 2, 2]), shape=(3, 3))
    model = Model.from_arrays([listed], [sparse.csr_array(8 * listed)], order="ast", radius=np.full((3, 1), 0.25))
    assert rcmdp.solve(model, 1, reach="listed").reward == 6


def test_a_frame_is_read_as_its_file_is(machine):
    frame = pd.read_csv(MACHINE)
    expected = rcmdp.solve(machine, **CAPPED).to_dict()["constraints"]
    for form in (
        frame,
        frame.sample(frac=1, random_state=0).rename(columns=str.upper),
        frame.astype({"state": "category", "action": object}).convert_dtypes(),
        frame.set_index(["state", "action"]),
        frame.reset_index(),
        frame.to_dict("list"),
        machine.to_frame(),
    ):
        assert rcmdp.solve(Model.from_frame(form), **CAPPED).to_dict()["constraints"] == expected
    with pytest.warns(rcmdp.RcmdpWarning, match="'note' was ignored"):
        rcmdp.solve(Model.from_frame(frame.assign(note="text")), 1)
    with pytest.raises(ValueError, match=r"'gap' cannot be used.*row 0"):
        rcmdp.solve(Model.from_frame(frame.assign(gap=np.nan)), 1, at_most={"gap": 1})


@pytest.mark.parametrize(
    ("states", "actions"),
    [
        ([(0, 1), (2, 3)], [0.5, 1.0]),
        (["007", "7"], [False, True]),
        ([10**12, "end"], ["=1+1", " é "]),
        ([-4, 2], [9, 3]),
    ],
)
def test_labels_come_back_as_they_went_in(states, actions):
    first, second = states
    columns = {"state": [first] * 2, "action": actions, "next_state": [second] * 2, "count": [3, 4], "reward": [0, 1]}
    result = rcmdp.solve(Model.from_frame(columns), 1, start=first)
    assert set(result.model.states.tolist()) == set(states)
    action = result.policy.agent().act(first)
    assert (action, type(action)) == (actions[1], type(actions[1]))
    assert result.policy.to_frame().iloc[0].tolist() == [0, first, actions[1], 1]


def test_a_saved_model_reads_back_exactly():
    model = Model.from_arrays(*random_arrays(20), order="sat")
    for name in ("model.csv", "model.npz"):
        model.save(name)
        assert Model.read(name).to_frame().equals(model.to_frame())
