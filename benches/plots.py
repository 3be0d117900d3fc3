"""Draws one of the manual's plots: python benches/plots.py KIND SOURCE docs/KIND.svg

KIND      SOURCE
sizes     rcmdp bench --json
budget    cargo run --release --example sample_budget
put       cargo run --release --example american_put
frontier  rcmdp solve --frontier-out
"""

import json
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure


def sizes(path: str) -> Figure:
    with open(path) as file:
        runs = pd.DataFrame(json.load(file)["runs"])
    figure, axes = plt.subplots(figsize=(6, 4), layout="constrained")
    for name, own in runs.groupby("set", sort=False):
        axes.loglog(own["states"], own["seconds"], "o-", label=name)
    plain = runs.drop_duplicates("states")
    seconds = 1e-9 * plain["product_nanoseconds"] * plain["transitions"] * plain["horizon"]
    axes.loglog(plain["states"], seconds, "k--", label="plain sparse products")
    axes.set(xlabel="states", ylabel="seconds to solve")
    axes.legend()
    return figure


def budget(path: str) -> Figure:
    """Also prints each ball's slope, and the fewest samples at which every seed was within 0.1."""
    titles = {"suboptimality": "Sub-optimality", "violation": "Violation", "estimate_error": "A fixed policy's error"}
    figure, panels = plt.subplots(1, 3, figsize=(10, 3.4), layout="constrained", sharey=True)
    for name, own in pd.read_csv(path).groupby("set", sort=False):
        by_size = own.groupby("samples")[list(titles)]
        means, worst = by_size.mean(), by_size.max()[["suboptimality", "violation"]].max(axis=1)
        for axes, (column, title) in zip(panels, titles.items(), strict=True):
            axes.loglog(means[column][means[column] > 0], "o-", label=name)
            axes.set(title=title, xlabel="draws for each row")
        errors = means["estimate_error"].loc[100:]
        slope = np.polyfit(np.log(errors.index), np.log(errors), 1)[0]
        enough, theorem = worst[worst <= 0.1].index.min(), own["log10_theorem"].iloc[0]
        print(f"{name}: slope {slope:.2f}; {enough} draws were enough; the theorem asks for 10^{theorem:.1f}")
    panels[0].set(ylabel="mean over seeds")
    panels[0].legend()
    return figure


def put(path: str) -> Figure:
    runs = pd.read_csv(path)
    figure, panels = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
    for axes, signal in zip(panels, ["reward", "utility"], strict=True):
        for radius, own in runs.groupby("radius"):
            axes.plot(own["up"], own[signal], "o-", label=f"radius {radius}")
        axes.set(xlabel="true chance that the price rises", ylabel=signal)
    panels[1].axhline(runs["threshold"].iloc[0], color="k", linestyle=":", label="floor")
    panels[1].legend()
    return figure


def frontier(path: str) -> Figure:
    points = pd.read_csv(path)
    figure, (bounds, gaps) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
    bounds.plot(points["threshold"], points["reward"], label="a policy with memory")
    bounds.plot(points["threshold"], points["upper_bound"], "k:", label="upper bound")
    bounds.set(xlabel="threshold", ylabel="worst-case reward")
    bounds.legend()
    gaps.plot(points["threshold"], points["upper_bound"] - points["reward"])
    gaps.set(xlabel="threshold", ylabel="gap", ylim=(0, None))
    return figure


if __name__ == "__main__":
    kind, source, target = sys.argv[1:]
    plt.rcParams["svg.fonttype"] = "none"
    plots = {plot.__name__: plot for plot in (sizes, budget, put, frontier)}
    plots[kind](source).savefig(target, metadata={"Date": None})
