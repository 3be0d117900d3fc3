"""Times discounted solves beside modified policy iteration in SciPy, on one thread and without loading.

python benches/endless.py target/release/rcmdp [STATES]
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

ACTIONS, SUCCESSORS, DISCOUNT, TOLERANCE, RADIUS, ROUNDS = 8, 32, 0.99, 1e-6, 0.1, 3
# SciPy is timed with each of these numbers of sweeps between improvements, and its best counts.
EVALUATION_SWEEPS = (5, 20, 100)

Floats = NDArray[np.float64]
Model = tuple[Any, Floats, Floats]


def random_model(states: int) -> Model:
    """The transitions, with a row for each state and action, the reward and a second signal."""
    random, rows = np.random.default_rng(0), states * ACTIONS
    gaps = random.integers(1, states // SUCCESSORS, (rows, SUCCESSORS))
    following = (gaps.cumsum(axis=1) + random.integers(states, size=(rows, 1))) % states
    probability = random.dirichlet(np.ones(SUCCESSORS), rows)
    starts = np.arange(0, rows * SUCCESSORS + 1, SUCCESSORS, dtype=np.int32)
    transitions = sparse.csr_array((probability.ravel(), following.ravel().astype(np.int32), starts), (rows, states))
    return transitions, random.random(rows), random.random(rows)


def queue_model(states: int) -> Model:
    """A job arrives with probability 0.4 or one is served with `rate`. The second signal is the idle capacity."""
    length, action = np.divmod(np.arange(states * ACTIONS), ACTIONS)
    rate = 0.2 + 0.05 * action
    following = np.stack([np.minimum(length + 1, states - 1), np.maximum(length - 1, 0), length], axis=1)
    probability = np.stack([np.full(len(rate), 0.4), rate, 0.6 - rate], axis=1)
    rows = np.repeat(np.arange(len(rate)), 3).astype(np.int32)
    transitions = sparse.csr_array((probability.ravel(), (rows, following.ravel().astype(np.int32))))
    return transitions, -(0.01 * length + rate**2), 1 - rate


def modified_policy_iteration(model: Model, sweeps: int) -> float:
    """Stops on the same bracket as rcmdp, and returns the value of state 0."""
    transitions, reward, _ = model
    values = np.zeros(transitions.shape[1])
    while True:
        q = (reward + DISCOUNT * (transitions @ values)).reshape(-1, ACTIONS)
        rows = np.arange(len(values)) * ACTIONS + q.argmax(axis=1)
        improved = q.ravel()[rows]
        low, high = (DISCOUNT / (1 - DISCOUNT) * own(improved - values) for own in (np.min, np.max))
        estimate = float(improved[0] + (low + high) / 2)
        if high - low <= 2 * TOLERANCE * abs(estimate):
            return estimate
        chain, paid, values = transitions[rows], reward[rows], improved
        for _ in range(sweeps):
            values = paid + DISCOUNT * (chain @ values)


def save(model: Model, file: Path) -> None:
    transitions, reward, utility = model
    rows = transitions.tocoo().row
    state, action = np.divmod(rows, ACTIONS)
    columns = {"next_state": transitions.indices, "probability": transitions.data}
    np.savez(file, state=state, action=action, reward=reward[rows], utility=utility[rows], **columns)


def solve(binary: str, file: Path, flags: str) -> tuple[float, Any]:
    command = [binary, "solve", str(file), *f"--discount {DISCOUNT} --start 0 --threads 1 --json {flags}".split()]
    result = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return sum(result["seconds"].values()) - result["seconds"]["load"], result


def timed(job: Callable[[], float]) -> tuple[float, float]:
    started = time.process_time()
    value = job()
    return time.process_time() - started, value


def compare(binary: str, name: str, model: Model, file: Path) -> None:
    save(model, file)
    runs = [timed(lambda n=n: modified_policy_iteration(model, n)) for n in EVALUATION_SWEEPS for _ in range(ROUNDS)]  # type: ignore[misc]
    peer, expected = min(runs)
    print(f"{name}: SciPy {peer:.3f} s")
    for title, flags in (("radius 0", ""), ("TV", f"--radius {RADIUS} --reach listed")):
        free, result = min((solve(binary, file, flags) for _ in range(ROUNDS)), key=lambda run: run[0])
        assert flags or abs(result["reward"] - expected) <= 2 * TOLERANCE * abs(expected)
        loose = solve(binary, file, f"{flags} --at-least utility=-1")[1]["constraints"][0]
        bound, constrained = solve(
            binary, file, f"{flags} --at-least utility={(loose['value'] + loose['attainable']) / 2}"
        )
        print(
            f"  {title}: {free:.3f} s, {free / peer:.2f} of SciPy's, error {result['error']:.1e}; "
            f"under a constraint {bound:.2f} s, {bound / free:.0f} times that, {constrained['status']}, "
            f"gap {constrained['gap_share']:.2%}",
            flush=True,
        )


def main(binary: str, states: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, build in (("random", random_model), ("queue", queue_model)):
            compare(binary, name, build(states), Path(folder, "model.npz"))


if __name__ == "__main__":
    main(sys.argv[1], int(float(sys.argv[2])) if len(sys.argv) > 2 else 100_000)
