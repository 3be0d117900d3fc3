"""Learning from logged episodes."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from . import _native
from ._arguments import Path, floats, is_path, keywords
from ._features import FeatureMap, FeaturePolicy, source_from, takes_points
from ._frames import frame_of
from ._keywords import OFFLINE, typed
from ._labels import Vocabulary, name_of
from ._log import log_from
from ._model import Model
from ._places import PerState, start_from
from ._policy import Policy
from ._problem import destinations, inputs
from ._result import unless_interrupted
from ._running import RunOptions, running
from ._saving import Record
from ._values import Values, values_from

if TYPE_CHECKING:
    import pandas as pd

_Axis = int | tuple[float, float, int]


class OfflineOptions(RunOptions, total=False):
    """The flags of `rcmdp offline`."""

    one_hot: bool | None
    groups: Mapping[Any, Any] | Path | None
    anchors: _Axis | list[_Axis] | str | None
    bins: _Axis | list[_Axis] | str | None
    radius: float | Sequence[float] | None
    set: Literal["tv", "chi2", "kl"] | str | None
    horizon: int | float | Literal["inf"] | None
    pool: bool | None
    start: Any
    discount: float | None
    at_least: Mapping[str, float] | None
    at_most: Mapping[str, float] | None
    worst_value: Mapping[str, float] | None
    method: Literal["default", "paper"] | str | None
    hold_out: float | None
    ridge: float | None
    bonus: float | None
    caution: float | None
    penalty: float | None
    no_subsample: bool | None
    misspecification: float | None
    epsilon: float | None
    delta: float | None
    seed: int | None
    time_limit: float | None
    policy_out: Path | None


def _start(value: Any, continuous: bool) -> PerState:
    """Where states are points, a list or an array is one point."""
    if continuous and not (is_path(value) or hasattr(value, "items") or hasattr(value, "columns")):
        value = ",".join(map(str, floats("start", value).ravel().tolist()))
    if isinstance(value, str | tuple | int | float | np.generic) and not (is_path(value) and os.path.isfile(value)):
        value = {name_of("start", value): 1.0}
    return start_from(value, None)


@dataclass(frozen=True)
class HeldOut(Record):
    """What held-out episodes say of a signal's worst-case total, in its own units and sign, with no margin."""

    name: str
    value: float
    low: float
    high: float
    """With `low`, a 95% interval. It allows for the noise of the log, and not for features that fit badly."""
    persistence: float
    """The correlation between an episode's successive residuals. It is near 0 if the features fit."""
    fits_badly: bool
    episodes: int
    """How many were held out."""

    def __str__(self) -> str:
        return f"{self.name} {self.value:.3g} ({self.low:.3g} to {self.high:.3g})"


@dataclass(frozen=True, eq=False, repr=False)
class OfflineResult(Values):
    """A policy learned from a log. Its values are those of the estimated model, and include the margins."""

    policy: Policy | FeaturePolicy
    """A table if the features were one, and otherwise a function of the features."""
    method: str
    margins: tuple[float, ...]
    """For the reward and then each constraint, how much better the policy's value is without its margin."""
    uncertainty: float
    """The sum in CROP-VI's Theorem 1: how much the policy leans on what the log covers poorly."""
    _coverage: list[dict[str, Any]]
    held_out: tuple[HeldOut, ...] = field(default=(), kw_only=True)
    """For the reward and then each constraint. It is empty if no episode was held out."""

    @property
    def estimated(self) -> tuple[float, ...]:
        """For the reward and then each constraint, the policy's value with no margin."""
        signs = [1, *(1 if own.sense == "at-least" else -1 for own in self.constraints)]
        values = [self.reward, *(own.value for own in self.constraints)]
        return tuple(value + sign * margin for value, sign, margin in zip(values, signs, self.margins, strict=True))

    def to_dict(self) -> dict[str, Any]:
        """The values, with the estimates and margins apart, ready for JSON."""
        parts = {"estimated": list(self.estimated), "margins": list(self.margins)}
        return super().to_dict() | parts | {"held_out": [asdict(own) for own in self.held_out]}

    def coverage(self) -> "pd.DataFrame":
        """For each step, its samples, the smallest eigenvalue of its features, and those that it barely covers.

        Pooled steps share one row.
        """
        columns = {name: [step[name] for step in self._coverage] for name in self._coverage[0]}
        return frame_of({"step": range(len(self._coverage)), **columns})

    def _lines(self) -> list[tuple[str, str]]:
        names = ["reward", *(own.name for own in self.constraints)]

        def listed(numbers: Sequence[float]) -> str:
            return ", ".join(f"{name} {number:.6g}" for name, number in zip(names, numbers, strict=True))

        kind = "the paper's bonus" if self.method == "paper" else "a heuristic"
        lines = [*super()._lines(), ("Estimate", f"{listed(self.estimated)} (with no margin)")]
        lines.append(("Margins", f"{listed(self.margins)} ({kind}; the reward and constraints above include them)"))
        if self.held_out:
            source = f"95% intervals from {self.held_out[0].episodes} episodes"
            lines.append(("Held out", f"{', '.join(map(str, self.held_out))}; {source}"))
        return [*lines, ("Policy", repr(self.policy))]


def _nan_for_null(number: float | None) -> float:
    """Ctrl-C may have left no time to find it."""
    return float("nan") if number is None else number


def offline(log: Any, features: Any = None, **options: Unpack[OfflineOptions]) -> OfflineResult:
    """Learns a policy from logged episodes, with linear features.

    `log` is a path, a frame with the columns of a log's file, a dict of arrays in D4RL's layout, or
    episodes such as a Minari data set has.

    `features` is a path, a frame with the columns of a feature table, an array by state, action and feature, or a
    function as `FeatureMap` describes. In its place, give `one_hot=True`, `groups={state: group}`, or `anchors` or
    `bins` as a count or as `(low, high, count)`, once or in a list with one for each coordinate.

    The other keywords are the flags of `rcmdp offline`, with underscores for hyphens. `pool=True` fits all steps at
    once, which needs far fewer episodes, and `horizon=math.inf` with a `discount` gives a stationary policy.
    """
    given = keywords("offline", options, OfflineOptions) | ({} if features is None else {"features": features})
    protected = inputs(log, features, given.get("groups"), given.get("start"))
    (policy_out,) = destinations(protected, policy_out=given.get("policy_out"))
    vocabularies = (Vocabulary(), Vocabulary())
    source = source_from(given, vocabularies)
    asked = typed(given, OFFLINE)
    start = _start(given["start"], takes_points(source)) if "start" in given else None
    with running(given) as run:
        episodes = log_from(log, takes_points(source), vocabularies)
        described = source._source(episodes, vocabularies[1]) if isinstance(source, FeatureMap) else source
        values, table, function, interrupted = _native.offline(
            episodes, SimpleNamespace(**described), start, asked, run
        )
    policy: Policy | FeaturePolicy
    if table is not None:
        policy = Policy(table[0], Model._wrap(table[1], vocabularies))
    else:
        assert function is not None
        policy = FeaturePolicy(function, vocabularies[1], source.function if isinstance(source, FeatureMap) else None)
    policy._inputs = protected
    if policy_out is not None:
        policy.save(policy_out)
    found = json.loads(values)
    held_out = found["held_out"] or {"signals": []}
    result = OfflineResult(
        **values_from(values),
        policy=policy,
        method=found["method"],
        margins=tuple(map(_nan_for_null, found["margins"])),
        uncertainty=_nan_for_null(found["uncertainty"]["sum"]),
        _coverage=found["coverage"],
        held_out=tuple(HeldOut(**own, episodes=held_out["episodes"]) for own in held_out["signals"]),
    )
    return unless_interrupted(result, interrupted)
