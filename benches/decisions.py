"""Measures restricted policies, posterior draws and a calibration on ICU-Sepsis, at horizon 50.

pip install . pandas && python benches/decisions.py FOLDER

FOLDER has the model as model.csv, with a signal `dose`, and its start as start.csv. The table has probabilities, so
each row's counts are taken to be the least that would give them.
"""

import sys
import time
import warnings
from pathlib import Path

import pandas as pd

import rcmdp

HORIZON, DRAWS, ROUNDS = 50, 1000, 20


def restrictions(model: rcmdp.Model) -> None:
    for radius, cap in ((0, 0.5), (0.01, 0.5), (0.05, 2)):
        for deterministic, stationary in ((True, False), (False, True), (True, True)):
            found = rcmdp.solve(
                model,
                HORIZON,
                radius=radius,
                reach="listed",
                at_most={"dose": cap},
                deterministic=deterministic,
                stationary=stationary,
            )
            seconds = sum(found.seconds.values())
            print(f"radius {radius}, dose at most {cap}: {found.status}, {found.restriction}, {seconds:.1f} s")


def posterior(counted: rcmdp.Model) -> None:
    found = rcmdp.solve(counted, HORIZON, at_most={"dose": 0.5})
    once = min(sum(rcmdp.evaluate(counted, found.policy, HORIZON, threads=1).seconds.values()) for _ in range(ROUNDS))
    started = time.perf_counter()
    drawn = found.draw(DRAWS, threads=1)
    seconds = time.perf_counter() - started
    print(f"{DRAWS} draws take {seconds:.2f} s, {seconds / DRAWS / once:.2f} of as many evaluations")
    print(f"the nominal policy keeps its cap in {drawn.all_hold:.1%} of them")
    print(rcmdp.solve(counted, HORIZON, at_most={"dose": 0.5}, calibrate=0.95))


def main(folder: Path) -> None:
    warnings.simplefilter("ignore", rcmdp.RcmdpWarning)
    table, start = pd.read_csv(folder / "model.csv"), folder / "start.csv"
    restrictions(rcmdp.Model.from_frame(table, start=start))
    rarest = table.groupby(["state", "action"])["probability"].transform("min")
    table["count"] = (table.pop("probability") / rarest).round()
    posterior(rcmdp.Model.from_frame(table, start=start))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
