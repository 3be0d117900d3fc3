"""Measures the certified gap of `solve --memory` on the planning cases, and on fresh Garnets like them.

cargo build --release && python benches/certificates.py [FLAG...]

Any flags go to `solve`. Gaps and gains are shares of the span.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

CASES = Path("tests/cases/planning")
BALLS = ["tv --reach listed", "tv --reach anywhere", "chi2", "kl", "wasserstein"]
# States, actions, successors and horizon.
SHAPES = [(5, 2, 3, 5), (12, 3, 4, 8)]


def rcmdp(arguments: str) -> Any:
    return json.loads(subprocess.check_output(["target/release/rcmdp", *arguments.split(), "--json"]))


def measure(name: str, problem: str) -> None:
    markov = rcmdp(f"solve {problem}")
    started = time.perf_counter()
    found = rcmdp(f"solve {problem} --memory {' '.join(sys.argv[1:])}")
    seconds = time.perf_counter() - started
    shares = [markov["upper_bound"] - markov["reward"], found["reward"] - markov["reward"], found["gap"]]
    cheap, gain, gap = (f"{share / found['span']:.3%}" for share in shares)
    print(f"{name}: Markov gap {cheap}, gain {gain}, gap {gap}, {found['memory_size']} memories, {seconds:.2f} s")


def main() -> None:
    for case in json.loads((CASES / "cases.json").read_text()):
        flags = " ".join(f"--{key} {case[key]}" for key in ("horizon", "set", "reach", "order") if key in case)
        floor = f"--radius {case['radius']} --at-least utility={case['threshold']}"
        measure(f"{case['model']} {flags}", f"{CASES / case['model']} --start 0 {flags} {floor}")
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(20):
            states, actions, branching, horizon = SHAPES[seed % 2]
            shape = f"--states {states} --actions {actions} --branching {branching}"
            rcmdp(f"generate garnet {shape} --seed {7000 + seed} --out {folder}/model.csv")
            flags = f"--horizon {horizon} --set {BALLS[seed % 5]} --radius {0.1 if seed < 10 else 0.2}"
            problem = f"{folder}/model.csv --start 0 {flags} --at-least utility="
            free = rcmdp(f"solve {problem}0")["constraints"][0]
            measure(f"fresh {flags}", f"{problem}{(free['value'] + free['attainable']) / 2}")


if __name__ == "__main__":
    main()
