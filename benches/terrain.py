"""Measures how a Wasserstein solve grows with the states, where smooth values make its hulls hard to find.

cargo build --release && python benches/terrain.py [--backend gpu] [--states 2000 20000]
"""

import argparse
import json
import math
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# The number of axes, and the reward at each point.
TERRAINS: dict[str, tuple[int, Callable[[Floats, Floats], Floats]]] = {
    "a slope on a line": (1, lambda x, _: x),
    "a slope on a grid": (2, lambda x, y: x + y),
    "an oblique slope on a grid": (2, lambda x, y: 0.618 * x + math.sqrt(2) * y),
    "a funnel on a grid": (2, lambda x, y: np.hypot(x - x.mean(), y - y.mean())),
}


def write(folder: Path, terrain: str, states: int) -> None:
    """Each state stays, or moves to the next."""
    axes, reward = TERRAINS[terrain]
    state = np.arange(states)
    y, x = np.divmod(state.astype(float), states if axes == 1 else math.isqrt(states))
    np.savez(
        folder / "model.npz",
        state=np.repeat(state, 2),
        action=np.zeros(2 * states, int),
        next_state=np.column_stack([state, (state + 1) % states]).ravel(),
        probability=np.tile([0.75, 0.25], states),
        reward=np.repeat(reward(x, y), 2),
    )
    points = np.column_stack([state, x, y][: axes + 1])
    np.savetxt(folder / "points.csv", points, "%d", ",", header="state,x,y"[: 5 + 2 * axes], comments="")


def seconds(options: argparse.Namespace, folder: Path, order: int) -> float:
    problem = f"--horizon 5 --set wasserstein --order {order} --radius 0.5 --coordinates points.csv"
    command = [options.rcmdp.resolve(), "solve", "model.npz", *problem.split(), "--backend", options.backend]
    runs = [json.loads(subprocess.check_output([*command, "--json"], cwd=folder)) for _ in range(options.repeats)]
    return min(float(sum(run["seconds"].values()) - run["seconds"]["load"]) for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rcmdp", type=Path, default=Path("target/release/rcmdp"))
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--states", type=int, nargs=2, default=[10_000, 100_000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for terrain in TERRAINS:
            for order in (1, 2):
                times = []
                for states in options.states:
                    write(Path(name), terrain, states)
                    times.append(seconds(options, Path(name), order))
                print(f"{terrain}, order {order}: {times[0]:.3g} s, {times[1]:.3g} s, {times[1] / times[0]:.1f} times")


if __name__ == "__main__":
    main()
