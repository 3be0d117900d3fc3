"""Vectorised f32 robust sweeps, written once for NumPy, JAX and PyTorch.

Each operator takes an array namespace, and values and probabilities with one row per line.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Array = Any
Operator = Callable[[Any, Array, Array, Array, float, int], Array]

# rcmdp's own tolerance for a row, as a share of the values' range.
ROW_TOLERANCE = 2e-5
MOST_PASSES = 30
SAMPLED_ROWS = 2000


def tv_by_sorting(xp: Any, v: Array, p: Array, lowest: Array, radius: float, passes: int) -> Array:
    order = xp.argsort(-v, axis=1, stable=False)
    v, p = xp.take_along_axis(v, order, axis=1), xp.take_along_axis(p, order, axis=1)
    kept = xp.minimum(xp.clip(xp.cumulative_sum(p, axis=1) - radius, 0.0, 1.0), p)
    return xp.sum(kept * v, axis=1) + radius * lowest


def tv_by_bisection(xp: Any, v: Array, p: Array, lowest: Array, radius: float, passes: int) -> Array:
    low, high = xp.min(v, axis=1), xp.max(v, axis=1)
    for _ in range(passes):
        middle = (low + high) / 2
        fits = xp.sum(p * (v > middle[:, None]), axis=1) <= radius
        low, high = xp.where(fits, low, middle), xp.where(fits, middle, high)
    return xp.sum(p * xp.minimum(v, high[:, None]), axis=1) - radius * (high - lowest)


def chi2(xp: Any, v: Array, p: Array, lowest: Array, radius: float, passes: int) -> Array:
    """Shrinks the set of outcomes that keep any mass; each set has a closed form."""
    least = xp.min(v, axis=1)
    heights, inside = v - least[:, None], p
    for _ in range(passes):
        mass = xp.sum(inside, axis=1)
        mean = xp.sum(inside * heights, axis=1) / mass
        variance = xp.sum(inside * (heights - mean[:, None]) ** 2, axis=1) / mass
        room = xp.clip(mass * (1 + radius) - 1, 1e-12, None)
        inside = p * (heights <= (mean + xp.sqrt(variance / room))[:, None])
    return least + xp.clip(mean - xp.sqrt(variance * room), 0.0, None)


def kl(xp: Any, v: Array, p: Array, lowest: Array, radius: float, passes: int) -> Array:
    """Newton's method on the tilt, with its steps held to a factor of 3."""
    least = xp.min(v, axis=1)
    heights = v - least[:, None]
    mean = xp.sum(p * heights, axis=1)
    tilt = xp.sqrt(2 * radius / (xp.sum(p * (heights - mean[:, None]) ** 2, axis=1) + 1e-12))
    best = xp.zeros_like(mean)
    for _ in range(passes):
        tilted = p * xp.exp(-tilt[:, None] * heights)
        total = xp.sum(tilted, axis=1)
        mean = xp.sum(tilted * heights, axis=1) / total
        variance = xp.clip(xp.sum(tilted * heights * heights, axis=1) / total - mean * mean, 1e-20, None)
        best = xp.maximum(best, -(xp.log(total) + radius) / tilt)
        excess = -tilt * mean - xp.log(total) - radius
        tilt = tilt * xp.clip(1 - excess / (tilt * tilt * variance), 1 / 3, 3.0)
    return least + best


OPERATORS: dict[str, list[Operator]] = {"tv": [tv_by_sorting, tv_by_bisection], "chi2": [chi2], "kl": [kl]}


class Table:
    """A generated model, with rows of like length in one padded array so that padding costs little."""

    def __init__(self, path: str) -> None:
        archive = np.load(path)
        state, action = archive["state"], archive["action"]
        self.next, self.probability = archive["next_state"], archive["probability"].astype(np.float32)
        self.states, self.actions = int(state[-1]) + 1, int(action[-1]) + 1
        lengths = np.bincount(state * self.actions + action)
        self.starts = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
        self.reward = archive["reward"][self.starts[:-1]].astype(np.float32)
        classes = np.ceil(2 * np.log2(lengths))
        groups = [np.flatnonzero(classes == each) for each in np.unique(classes)]
        self.place = np.argsort(np.concatenate(groups))
        self.buckets = []
        for rows in groups:
            depth, length = np.arange(lengths[rows].max()), lengths[rows, None]
            entries = self.starts[rows, None] + np.minimum(depth, length - 1)
            self.buckets.append((self.next[entries], self.probability[entries] * (depth < length)))

    def arrays(self, convert: Callable[[Any], Array]) -> tuple[Array, ...]:
        buckets = [(convert(successors), convert(p)) for successors, p in self.buckets]
        return buckets, convert(self.place), convert(self.reward.reshape(self.states, self.actions))

    def fewest_passes(self, operator: Operator, radius: float) -> list[int]:
        """For each bucket, the passes that bring a sample of its rows within the tolerance. This is not timed."""
        values = self.reward.reshape(self.states, self.actions).max(axis=1).astype(np.float64)

        def fewest(v: Array, p: Array) -> int:
            exact, allowed = operator(np, v, p, values.min(), radius, MOST_PASSES), ROW_TOLERANCE * np.ptp(values)
            found = (operator(np, v, p, values.min(), radius, passes) for passes in range(1, MOST_PASSES + 1))
            return next(passes for passes, trial in enumerate(found, 1) if np.abs(trial - exact).max() <= allowed)

        return [fewest(values[successors[:SAMPLED_ROWS]], p[:SAMPLED_ROWS]) for successors, p in self.buckets]


def sweep(xp: Any, operator: Operator, radius: float, passes: list[int], arrays: Any, values: Array) -> Array:
    buckets, place, reward = arrays
    lowest, work = xp.min(values), zip(buckets, passes, strict=True)
    worst = xp.concat([operator(xp, values[ends], p, lowest, radius, count) for (ends, p), count in work])
    return xp.max(reward + xp.reshape(worst[place], reward.shape), axis=1)
