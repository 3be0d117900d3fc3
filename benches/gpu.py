"""Times whole `solve` commands on the CPU, on the GPU and under `auto`, with and without a constraint.

    cargo build --release && python benches/gpu.py

The constraint's threshold lies halfway between the richest policy's value and the best that is attainable.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from typing import Any, NamedTuple

LISTED = "--radius 0.02 --reach listed"


class Case(NamedTuple):
    model: str
    problem: str
    sense: str
    signal: str


CASES = {
    "small-grid": Case("grid-world --size 30", f"--horizon 90 --start 0 {LISTED}", "--at-most", "hazard"),
    "grid": Case("grid-world --size 150", f"--horizon 200 {LISTED}", "--at-most", "hazard"),
    "inventory": Case("inventory --size 20000", "--horizon 50 --set kl --radius 0.02", "--at-most", "stockout"),
    "river": Case("river-swim --size 1e4", "--horizon 50 --set chi2 --radius 0.02", "--at-most", "effort"),
    "queue": Case("queue --size 1e5", f"--horizon 100 {LISTED}", "--at-most", "waiting"),
    "garnet": Case("garnet --states 2e4 --actions 6 --branching 16", f"--horizon 10 {LISTED}", "--at-least", "utility"),
    "large-garnet": Case(
        "garnet --states 1e5 --actions 8 --branching 32", "--horizon 50 --radius 0.1", "--at-least", "utility"
    ),
}


def command(options: argparse.Namespace, arguments: str) -> tuple[float, Any]:
    started = time.perf_counter()
    output = subprocess.check_output([options.rcmdp, *arguments.split(), "--json"])
    return time.perf_counter() - started, json.loads(output)


def halfway(options: argparse.Namespace, solve: str, case: Case) -> float:
    slack = "1e30" if case.sense == "--at-most" else "-1e30"
    (constraint,) = command(options, f"{solve} --backend cpu {case.sense} {case.signal}={slack}")[1]["constraints"]
    return float(constraint["value"] + constraint["attainable"]) / 2


def compare(options: argparse.Namespace, name: str, path: str) -> None:
    case = CASES[name]
    command(options, f"generate {case.model} --out {path}")
    solve = f"solve {path} {case.problem}"
    constraint = f"{case.sense} {case.signal}={halfway(options, solve, case)} --time-limit {options.time_limit}"
    for kind, flags in [("free", ""), ("constrained", constraint)]:
        for backend in options.backends:
            seconds, found = command(options, f"{solve} {flags} --backend {backend}")
            parts = ", ".join(f"{part} {spent:.2f}" for part, spent in found["seconds"].items())
            print(
                f"{name}, {found['model']['transitions']} transitions, {kind}, {backend} on {found['backend']}:",
                f"{seconds:.2f} s ({parts}); reward {found['reward']:.8g}",
                *found["warnings"],
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rcmdp", default="target/release/rcmdp")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--backends", nargs="+", default=["cpu", "gpu", "auto"])
    parser.add_argument("--time-limit", type=float, default=120, help="the seconds after which a search is stopped")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.cases:
            compare(options, name, os.path.join(folder, "model.npz"))


if __name__ == "__main__":
    main()
