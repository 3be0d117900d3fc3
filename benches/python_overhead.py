"""Times a large SciPy model in Python beside the command on the same model, and checks that they agree.

python benches/python_overhead.py target/release/rcmdp [STATES]
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse

import rcmdp

ACTIONS, SUCCESSORS, HORIZON, RADIUS, ROUNDS = 4, 8, 20, 0.1, 3


def main(binary: str, states: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.npz")
        shape = f"--states {states} --actions {ACTIONS} --branching {SUCCESSORS}"
        subprocess.run([binary, "generate", "garnet", *shape.split(), "--out", file], check=True)
        with np.load(file) as columns:
            rows = columns["state"] * ACTIONS + columns["action"]
            entries = (columns["probability"], (rows, columns["next_state"]))
            transitions = sparse.csr_array(entries, shape=(states * ACTIONS, states))
            payoffs = {
                name: columns[name][::SUCCESSORS].reshape(states, ACTIONS).copy() for name in ("reward", "utility")
            }
        del rows, entries

        seconds: dict[str, list[float]] = {"command": [], "Python": []}
        for _ in range(ROUNDS):
            started = time.perf_counter()
            flags = f"--horizon {HORIZON} --radius {RADIUS} --json"
            printed = json.loads(subprocess.check_output([binary, "solve", file, *flags.split()]))
            seconds["command"].append(time.perf_counter() - started)

            started = time.perf_counter()
            model = rcmdp.Model.from_arrays(
                transitions, payoffs["reward"], order="sat", signals={"utility": payoffs["utility"]}
            )
            reward = rcmdp.solve(model, HORIZON, radius=RADIUS).reward
            del model
            seconds["Python"].append(time.perf_counter() - started)
            if reward != printed["reward"]:
                sys.exit(f"the rewards differ: {reward} in Python, and {printed['reward']} from the command")

    for (name, times), who in zip(seconds.items(), (resource.RUSAGE_CHILDREN, resource.RUSAGE_SELF), strict=True):
        peak = resource.getrusage(who).ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)
        print(f"{name}: {', '.join(f'{own:.2f}' for own in times)} s; peak memory {peak:.1f} GiB")
    print(f"ratio of the medians: {statistics.median(seconds['Python']) / statistics.median(seconds['command']):.2f}")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 1_000_000)
