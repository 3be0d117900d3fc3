"""What a policy does, and why."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from ._arguments import Floats
from ._frames import frame_of
from ._model import Model
from ._policy import Policy
from ._saving import Record

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Record):
    """A policy as rules. It prints as a line for each of the most used."""

    rules: list[dict[str, Any]]
    """As in the command's JSON: each has `text`, `states`, `steps`, `seen`, `share`, and `take` or `up_to`."""
    policy: Policy
    """The policy that follows the rules. It differs from the explained one only where that never goes."""
    _text: str

    def __repr__(self) -> str:
        return self._text


@dataclass(frozen=True, eq=False, repr=False)
class Reasons(Record):
    """What each action of one state would lead to."""

    probabilities: dict[Any, float]
    """For each action, the probability that the policy gives it."""
    totals: dict[Any, dict[str, float]]
    """For each action and signal, the worst-case total if it is taken now and the policy is followed afterwards."""
    _text: str

    def to_frame(self) -> "pd.DataFrame":
        """A row for each action."""
        rows = list(self.totals.values())
        totals = {name: [row[name] for row in rows] for name in rows[0]}
        return frame_of({"action": list(self.totals), "probability": list(self.probabilities.values()), **totals})

    def __repr__(self) -> str:
        return self._text


def reasons_from(text: str, model: Model) -> Reasons:
    found = json.loads(text)
    actions = [(model._actions.at(position), share, totals) for position, share, totals in found["actions"]]
    return Reasons(
        {action: share for action, share, _ in actions},
        {action: dict(zip(found["signals"], map(float, totals), strict=True)) for action, _, totals in actions},
        found["text"],
    )


@dataclass(frozen=True, eq=False, repr=False)
class Tables(Record):
    """A policy's tables under one signal's worst case.

    Each array begins with an axis for the step, unless there is no horizon. Then comes one of length 2 for each label
    in `remembered`, which says whether an earlier state of the episode had it.
    """

    signal: str
    values: Floats
    """By state: the worst-case total from there on. It is NaN in a terminal state."""
    q: Floats
    """By state and action: the same when that action is taken first. It is NaN where the action is not available."""
    occupancy: Floats
    """By state and action: the probability of taking it there. With no horizon it is the expected number of times,
    weighted as the signal's payoffs are: discounted, or as a share of the long run."""
    states: NDArray[Any]
    actions: NDArray[Any]
    remembered: list[str]

    def __repr__(self) -> str:
        return f"<rcmdp.Tables for {self.signal}: values {self.values.shape}, q and occupancy {self.q.shape}>"


def tables_from(signal: str, labels: list[str], arrays: list[Floats], model: Model, *, has_steps: bool) -> Tables:
    places = (*[-1] * has_steps, *[2] * len(labels), len(model.states))
    values, q, occupancy = arrays
    by_action = (*places, len(model.actions))
    shaped = (values.reshape(places), q.reshape(by_action), occupancy.reshape(by_action))
    # The first label is the lowest bit, and so the last of those axes.
    return Tables(signal, *shaped, model.states, model.actions, labels[::-1])
