"""Times a sweep under each box and each shared radius, and `worst_case`, on one thread.

pip install . scipy 'stormpy>=2' && python benches/sets.py
"""

import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import storm
from robust_sweeps import Table
from scipy import sparse

import rcmdp

ACTIONS, SUCCESSORS, RADIUS, ROUNDS = 8, 32, 0.1, 3
HORIZONS = (2, 12)
ONE_THREAD: Any = {"threads": 1, "backend": "cpu", "no_verify": True}


def garnet(states: int) -> Table:
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.npz")
        shape = f"--states {states} --actions {ACTIONS} --branching {SUCCESSORS}".split()
        command = [sys.executable, "-m", "rcmdp", "generate", "garnet", *shape, "--out", path]
        subprocess.run(command, check=True, capture_output=True)
        return Table(path)


def matrix(table: Table) -> Any:
    return sparse.csr_array((table.probability, table.next, table.starts))


def fastest(job: Callable[[], object], rounds: int) -> float:
    def seconds() -> float:
        started = time.perf_counter()
        job()
        return time.perf_counter() - started

    return min(seconds() for _ in range(rounds))


def sweep_seconds(model: rcmdp.Model, **options: Any) -> float:
    """The slope of a solve's time between two horizons."""

    def seconds(horizon: int) -> float:
        return min(rcmdp.solve(model, horizon, **ONE_THREAD | options).seconds["solve"] for _ in range(ROUNDS))

    return (seconds(HORIZONS[1]) - seconds(HORIZONS[0])) / (HORIZONS[1] - HORIZONS[0])


def model_of(table: Table, **bounds: Any) -> rcmdp.Model:
    return rcmdp.Model.from_arrays(matrix(table), table.reward.reshape(-1, ACTIONS), order="sat", **bounds)


def time_sweeps(table: Table) -> None:
    laws, vector = matrix(table), np.random.default_rng(0).random(table.states, np.float32)
    product, model = fastest(lambda: laws @ vector, 10), model_of(table)
    print(f"SciPy's f32 product: {1e9 * product / laws.nnz:.2f} ns a transition")
    bounded = model_of(table, lower=(1 - storm.WIDTH) * laws, upper=((1 + storm.WIDTH) * laws).minimum(1))
    boxes = {"interval": sweep_seconds(bounded, set="interval")}
    boxes |= {name: sweep_seconds(model, set=name, radius=RADIUS) for name in ("linf", "cvar", "contamination")}
    for name, seconds in boxes.items():
        print(f"{name}: {1e9 * seconds / laws.nnz:.2f} ns, {seconds / product:.2f} times the product", flush=True)
    for name in ("tv", "chi2", "kl"):
        apart, shared = (sweep_seconds(model, set=name, radius=RADIUS, coupling=own) for own in ("row", "state"))
        print(f"{name}, shared: {1e9 * shared / laws.nnz:.2f} ns, {shared / apart:.2f} times row by row", flush=True)


def time_storm(table: Table) -> None:
    """rcmdp gets the very model that `storm.build` makes, with its two states for winning and losing."""
    won = 0.01 * (0.01 + 0.98 * table.reward.astype(float))[:, None]
    moves, ends = 0.99 * matrix(table).astype(float), sparse.csr_array(np.hstack([won, 0.01 - won]))
    no_rows = sparse.csr_array((2 * ACTIONS, table.states + 2))
    lower, upper = (
        sparse.vstack([sparse.hstack([(1 + side * storm.WIDTH) * moves, ends]), no_rows]) for side in (-1, 1)
    )
    model = rcmdp.Model.from_arrays(None, np.zeros(table.states + 2), order="sat", lower=lower, upper=upper, start=0)
    question: Any = {"set": "interval", "maximize": f"ever:{table.states}"}
    peer = storm.build(table)
    (short, _), (long, value) = (storm.solve(peer, horizon) for horizon in HORIZONS)
    theirs, ours = (long - short) / (HORIZONS[1] - HORIZONS[0]), sweep_seconds(model, **question)
    difference = abs(rcmdp.solve(model, HORIZONS[1], **question).reward / value - 1)
    figures = f"{1e9 * theirs / lower.nnz:.1f} ns, {theirs / ours:.1f} times rcmdp's {1e9 * ours / lower.nnz:.2f}"
    print(f"Storm, on {table.states} states: {figures}; values differ by {difference:.0e}", flush=True)


def time_operator(table: Table) -> None:
    """The operator runs in a value iteration of its own, as the engine's sweep does."""
    model, reward = model_of(table), table.reward.reshape(-1, ACTIONS)
    for name, is_single in (("tv", True), ("tv", False), ("kl", True), ("linf", True)):
        options: Any = ONE_THREAD | {"set": name, "radius": RADIUS, "no_verify": is_single}
        rows, values, times = rcmdp.PreparedRows(matrix(table), **options), np.zeros(table.states), []
        for _ in range(HORIZONS[1]):
            started = time.perf_counter()
            worst = rows.worst_case(values)
            times.append(time.perf_counter() - started)
            values = (reward + worst.reshape(reward.shape)).max(axis=1)
        seconds = float(np.mean(times[HORIZONS[0] :]))
        figures = f"{seconds:.3f} s, {seconds / sweep_seconds(model, **options):.2f} times the engine's sweep"
        print(f"worst_case on {len(worst)} rows, {name} in f{32 if is_single else 64}: {figures}", flush=True)


if __name__ == "__main__":
    time_sweeps(garnet(100_000))
    if importlib.util.find_spec("stormpy") is not None:
        time_storm(garnet(storm.MAX_TRANSITIONS // ACTIONS // SUCCESSORS))
    time_operator(garnet(1_000_000 // ACTIONS))
