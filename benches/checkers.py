"""Times totals until a label beside Storm, on one thread in the same run.

pip install 'stormpy>=2' && python benches/checkers.py target/release/rcmdp FOLDER

FOLDER has csma4_2.nm, wlan4.nm and coin4.nm from the PRISM benchmark suite (Kwiatkowska, Norman and Parker, 2012;
github.com/prismmodelchecker/prism-benchmarks, models/mdps). Storm builds each, and rcmdp reads it as UMB.
"""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import stormpy

ROUNDS = 3


@dataclass(frozen=True)
class Case:
    source: str
    constants: str
    reward: str
    goal: str
    uncertainty: float = 0.0


CASES = [
    Case("csma4_2", "", "time", "s1=4 & s2=4 & s3=4 & s4=4"),
    Case("wlan4", "COL=0", "cost", "s1=12 & s2=12"),
    Case("coin4", "K=16", "steps", "pc1=3 & pc2=3 & pc3=3 & pc4=3"),
    Case("csma4_2", "", "time", "s1=4 & s2=4 & s3=4 & s4=4", 0.01),
    Case("wlan4", "COL=0", "cost", "s1=12 & s2=12", 0.001),
]


def build(case: Case, sources: Path, folder: Path) -> tuple[Any, Any]:
    """The model and the question."""
    source = folder / "model.nm"
    source.write_text((sources / f"{case.source}.nm").read_text() + f'\nlabel "goal" = {case.goal};\n')
    program = stormpy.parse_prism_program(str(source))
    if case.constants:
        program, _ = stormpy.instantiate_constants(program, case.constants)
    questions = stormpy.parse_properties(f'R{{"{case.reward}"}}max=? [F "goal"]', program)
    model = stormpy.build_model(program, questions)
    return stormpy.transformations.add_uncertainty(model, case.uncertainty) if case.uncertainty else model, questions[0]


def by_storm(case: Case, model: Any, question: Any) -> tuple[float, float]:
    """Its sound mode. On intervals that falls back to plain value iteration, which proves nothing."""
    robust = {"uncertainty_resolution_mode": stormpy.UncertaintyResolutionMode.ROBUST} if case.uncertainty else {}
    started = time.process_time()
    result = stormpy.model_checking(
        model, question, only_initial_states=True, environment=stormpy.environments.sound(), **robust
    )
    return time.process_time() - started, result.get_value(model.initial_states[0])


def by_rcmdp(binary: str, case: Case, file: Path) -> tuple[float, Any]:
    command = [binary, "solve", str(file), *f"--maximize {case.reward} --until goal --threads 1 --json".split()]
    result = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return sum(result["seconds"].values()) - result["seconds"]["load"], result


def compare(binary: str, case: Case, sources: Path, folder: Path) -> None:
    model, question = build(case, sources, folder)
    stormpy.io.export_to_umb(model, folder / "model.umb")
    started = time.process_time()
    stormpy.build_model_from_umb(folder / "model.umb")
    their_load = time.process_time() - started
    theirs: list[tuple[float, float]] = []
    ours = []
    for _ in range(ROUNDS):
        ours.append(by_rcmdp(binary, case, folder / "model.umb"))
        # One long run says enough.
        theirs += [] if theirs and theirs[0][0] > 20 else [by_storm(case, model, question)]
    (peer, value), (seconds, result) = min(theirs), min(ours, key=lambda run: run[0])
    assert result["error"] <= 1e-6 * result["reward"]
    print(
        f"{case.source}, uncertainty {case.uncertainty}: {model.nr_states} states; Storm {peer:.2f} s, {value:.7f}; "
        f"rcmdp {seconds:.2f} s, {result['reward']:.7f} ± {result['error']:.1e}; {peer / seconds:.1f} times as fast; "
        f"loading takes Storm {their_load:.2f} s and rcmdp {result['seconds']['load']:.2f} s",
        flush=True,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for own in CASES:
            compare(sys.argv[1], own, Path(sys.argv[2]), Path(scratch))
