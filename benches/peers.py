"""Times rcmdp beside its peers on one Garnet, in nanoseconds per transition, and checks that the values agree.

    pip install numpy scipy jax array-api-compat 'stormpy>=2'
    cargo build --release && python benches/peers.py

With --gpu it compares the GPU back end with PyTorch.
"""

import argparse
import functools
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse
import storm
from robust_sweeps import OPERATORS, Array, Operator, Table, sweep

RADIUS = 0.1
PEER_HORIZON = 3
TOLERANCE = 1e-4
# Transitions that the longer solve sweeps, so that the time to load hardly shows in the slope.
SWEPT = {"cpu": 6e9, "gpu": 4e11}


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = job()
    return time.perf_counter() - started, result


def command(options: argparse.Namespace, *arguments: object) -> Any:
    return json.loads(subprocess.check_output([options.rcmdp, *map(str, arguments), "--json"]))


def generate(options: argparse.Namespace, states: int, path: str) -> Table:
    shape = ["--states", states, "--actions", options.actions, "--branching", options.branching]
    command(options, "generate", "garnet", *shape, *["--mixed-lengths"] * options.mixed_lengths, "--out", path)
    return Table(path)


def time_rcmdp(options: argparse.Namespace, path: str, ball: str, threads: int, size: int) -> tuple[float, float]:
    """A sweep's time, as the slope of the whole command between two horizons, and the value at the shorter.

    A GPU's sweeps are lost in the noise of reading so large a model, so their time leaves out reading and uploading.
    """
    backend = "gpu" if options.gpu else "cpu"
    flags = ["--set", ball, "--radius", RADIUS, "--backend", backend, "--threads", threads, "--no-verify"]
    longer = PEER_HORIZON + int(min(SWEPT[backend] / size / (4 if ball == "wasserstein" else 1), 500))

    def best(horizon: int) -> tuple[float, Any]:
        solve = functools.partial(command, options, "solve", path, "--horizon", horizon, *flags)
        runs = [timed(solve) for _ in range(options.repeats)]
        runs = [(result["seconds"]["solve"] if options.gpu else seconds, result) for seconds, result in runs]
        return min(runs, key=lambda run: run[0])

    (short, result), (long, _) = best(PEER_HORIZON), best(longer)
    return (long - short) / (longer - PEER_HORIZON), result["reward"]


def libraries(gpu: bool) -> Iterator[tuple[str, Any, Callable[[Any], Array], Callable[[Any], Any]]]:
    """Each one's name, namespace, conversion from NumPy, and compiler."""
    if gpu:
        from array_api_compat import torch

        device = "cuda" if torch.cuda.is_available() else "cpu"
        convert = functools.partial(torch.asarray, device=device)
        yield f"PyTorch ({device})", torch, convert, lambda step: step
        yield f"torch.compile ({device})", torch, convert, importlib.import_module("torch").compile
    else:
        import jax

        yield "NumPy", np, np.asarray, lambda step: step
        yield "JAX", jax.numpy, jax.numpy.asarray, jax.jit


def time_peers(table: Table, operator: Operator, gpu: bool) -> Iterator[tuple[str, float, float]]:
    """Each library's fastest sweep after the first, and its value."""
    passes = table.fewest_passes(operator, RADIUS)
    for name, xp, convert, compile_step in libraries(gpu):
        step = compile_step(functools.partial(sweep, xp, operator, RADIUS, passes))
        arrays, values, times = table.arrays(convert), convert(np.zeros(table.states, np.float32)), []
        for _ in range(PEER_HORIZON):
            started = time.perf_counter()
            values = step(arrays, values)
            value = float(xp.mean(values))
            times.append(time.perf_counter() - started)
        yield name, min(times[1:]), value


def time_storm(options: argparse.Namespace, table: Table, folder: str) -> None:
    if importlib.util.find_spec("stormpy") is None:
        print("Storm is left out, since stormpy is not installed")
        return
    states = max(options.branching, min(table.states, table.states * storm.MAX_TRANSITIONS // len(table.next)))
    small = generate(options, states, os.path.join(folder, "small.npz"))
    model = storm.build(small)
    each = (storm.solve(model, 22)[0] - storm.solve(model, 2)[0]) / 20 / model.nr_transitions
    print(f"Storm, with interval sets, on {states} states: {1e9 * each:.3g} ns")


def compare(options: argparse.Namespace, folder: str) -> bool:
    path, cores = os.path.join(folder, "model.npz"), os.sched_getaffinity(0)
    table = generate(options, options.states, path)
    size, agree = len(table.next), True
    threads = [len(cores)] if options.gpu else options.threads
    ours = {ball: [time_rcmdp(options, path, ball, count, size) for count in threads] for ball in options.sets}
    if not options.gpu:
        # JAX has no other dependable way to stay on one thread.
        os.sched_setaffinity(0, {min(cores)})
    matrix = scipy.sparse.csr_array((table.probability, table.next, table.starts))
    vector = np.random.default_rng(0).random(matrix.shape[1], np.float32)
    product = min(timed(lambda: matrix @ vector)[0] for _ in range(10))
    print(f"{size} transitions; SciPy's f32 product: {1e9 * product / size:.3g} ns")
    for ball, runs in ours.items():
        for count, (seconds, _) in zip(threads, runs, strict=True):
            figures = f"{1e9 * seconds / size:.3g} ns, {seconds / product:.2f} times the product"
            print(f"{ball}: rcmdp on {count} threads: {figures}, {size / seconds:.2e} a second")
        for operator in [] if options.no_peers else OPERATORS.get(ball, []):
            for name, seconds, value in time_peers(table, operator, options.gpu):
                difference = abs(value / runs[0][1] - 1)
                agree &= difference <= TOLERANCE
                figures = f"{1e9 * seconds / size:.3g} ns, {seconds / runs[0][0]:.1f} times rcmdp"
                print(f"{ball}: {name} {operator.__name__}: {figures}; values differ by {difference:.0e}")
    if not options.gpu and not options.no_peers:
        time_storm(options, table, folder)
    return agree


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rcmdp", default="target/release/rcmdp")
    for name, default in [("--states", 100_000), ("--actions", 8), ("--branching", 32), ("--repeats", 2)]:
        parser.add_argument(name, type=int, default=default)
    parser.add_argument("--sets", nargs="+", default=["tv", "chi2", "kl", "wasserstein"])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    for name in ["--mixed-lengths", "--gpu", "--no-peers"]:
        parser.add_argument(name, action="store_true")
    with tempfile.TemporaryDirectory() as folder:
        if not compare(parser.parse_args(), folder):
            sys.exit(f"a peer's value differs from rcmdp's by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
