"""Measures how `rcmdp offline` grows from 400 sparse features to 4,000, and how soon it answers Ctrl-C.

    pip install numpy
    cargo build --release && python benches/sparse_offline.py

Each log has 1,500 random walks of 60 steps, with two actions. Times are CPU seconds, and memory is the peak.
"""

import argparse
import os
import signal
import subprocess
import tempfile
import time

import numpy as np

EPISODES = 1500
HORIZON = 60
FEATURES = [
    ("One-hot", "few.npz --one-hot", "many.npz --one-hot"),
    ("Anchors on a line", "line.npz --anchors 200", "line.npz --anchors 2000"),
    ("Anchors on a plane", "plane.npz --anchors 10,20", "plane.npz --anchors 40,50"),
]
QUESTIONS = ["--radius 0", "--radius 0.05", "--radius 0.05 --at-most cost=25"]


def write_walks(file: str, coordinates: int, states: int | None = None) -> None:
    """On the unit cube; or, given `states`, on that many numbered places along a line."""
    random = np.random.default_rng(0)
    actions = random.integers(2, size=(EPISODES, HORIZON))
    places = [random.random((EPISODES, coordinates))]
    for own in actions.T:
        moved = places[-1] + 0.02 * (2 * own[:, None] - 1) + random.normal(0, 0.03, places[-1].shape)
        places.append(1 - np.abs(1 - np.abs(moved)))
    walks = np.stack(places, axis=1)
    seen = walks if states is None else (walks * states).astype(int).clip(0, states - 1)
    np.savez(
        file,
        observations=seen[:, :-1].reshape(-1, coordinates),
        next_observations=seen[:, 1:].reshape(-1, coordinates),
        actions=actions.ravel(),
        rewards=walks[:, 1:].mean(axis=2).ravel(),
        costs=actions.ravel(),
        timeouts=np.arange(actions.size) % HORIZON == HORIZON - 1,
    )


def start(command: str) -> subprocess.Popen[bytes]:
    # A script in the background would hand on that Ctrl-C is ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return subprocess.Popen(command.split(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def cost(command: str) -> tuple[float, float]:
    """CPU seconds and MiB."""
    _, status, usage = os.wait4(start(command).pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        raise SystemExit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def slowest_answer(command: str, presses: int) -> float:
    """The longest wait after Ctrl-C, over presses that are spread through the run."""
    started = time.perf_counter()
    start(command).wait()
    whole, waits = time.perf_counter() - started, []
    for press in range(presses):
        process = start(command)
        time.sleep(whole * (press + 0.5) / presses)
        process.send_signal(signal.SIGINT)
        pressed = time.perf_counter()
        process.wait()
        waits.append(time.perf_counter() - pressed)
    return max(waits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rcmdp", default="target/release/rcmdp")
    parser.add_argument("--presses", type=int, default=4, help="of Ctrl-C, for each of the larger runs")
    parser.add_argument("--pool", action="store_true", help="only the slowest case: a cap on the plane, steps pooled")
    options = parser.parse_args()
    features, questions = FEATURES, QUESTIONS
    if options.pool:
        features, questions = FEATURES[-1:], [f"{QUESTIONS[-1]} --pool"]
    with tempfile.TemporaryDirectory() as folder:
        for name, coordinates, states in [("few", 1, 200), ("many", 1, 2000), ("line", 1, None), ("plane", 2, None)]:
            write_walks(f"{folder}/{name}.npz", coordinates, states)
        print("| Features | Question | 400 | 4,000 | Time | Memory | Ctrl-C |\n|---|---|---|---|---|---|---|")
        for name, *sizes in features:
            for question in questions:
                small, large = (f"{options.rcmdp} offline {folder}/{size} {question} --backend cpu" for size in sizes)
                (seconds, memory), (more_seconds, more_memory) = cost(small), cost(large)
                wait = f"{slowest_answer(large, options.presses):.1f} s" if options.presses else ""
                print(
                    f"| {name} | `{question}` | {seconds:.1f} s, {memory:.0f} MiB | {more_seconds:.1f} s, "
                    f"{more_memory:.0f} MiB | {more_seconds / seconds:.1f} | {more_memory / memory:.1f} | {wait} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
