"""What happens to a policy: the adversary's model against it, and episodes drawn at random."""

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import Floats
from ._frames import frame_of
from ._log import log_columns
from ._memory import MemoryPolicy
from ._model import Model
from ._policy import Policy
from ._problem import Problem
from ._running import Run, warn
from ._saving import Record
from ._text import aligned

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_STATES = 5


@dataclass(frozen=True, eq=False, repr=False)
class Adversary(Record):
    """What the adversary of one signal does to one policy."""

    signal: str
    nominal: float
    """The signal's expected total with no adversary."""
    worst_case: float
    """Its expected total under `model`."""
    model: Model
    """The worst-case model, which depends on the step if there is a horizon. Against a policy with memory its states
    are "STATE#MEMORY", and where a label needs a bit there are states "STATE#LABEL" too."""
    policy: Policy
    """The policy, as a Markov policy on that model."""
    values: Floats
    """By step and state of that model, the worst-case total from there on."""
    states: NDArray[Any]
    """The states of the original model, in the order of the arrays below."""
    harm: Floats
    """What changing each state's rows costs. It sums to the distance between `nominal` and `worst_case`."""
    nominal_visits: Floats
    """How often an episode starts in each state or enters it, with no adversary."""
    worst_case_visits: Floats
    """The same under `model`."""
    _against: Policy | MemoryPolicy
    warnings: tuple[str, ...] = ()
    """The keywords that had no effect."""
    _about_states: dict[str, Any] | None = field(default=None, kw_only=True)
    """The question's labels and end values, in terms of the states of `model`."""

    def _stand_in_for(self, policy: Policy | MemoryPolicy) -> Policy | MemoryPolicy:
        """What to play on `model` in place of a policy."""
        if isinstance(self._against, MemoryPolicy) and policy is not self._against:
            raise ValueError("under is the adversary of a policy with memory, so it has no answer to another policy")
        return self.policy if policy is self._against else policy

    def _ranked(self) -> dict[str, NDArray[Any]]:
        order = np.argsort(-self.harm, kind="stable")
        columns = {name: getattr(self, name) for name in ("harm", "nominal_visits", "worst_case_visits")}
        return {name: column[order] for name, column in {"state": self.states, **columns}.items()}

    def to_frame(self) -> "pd.DataFrame":
        """A row for each state, the most exploited first."""
        return frame_of(self._ranked())

    def __repr__(self) -> str:
        ranked = self._ranked()
        top = zip(*(column[:_SHOWN_STATES] for column in ranked.values()), strict=True)
        rows = [[str(state), *(f"{number:.6g}" for number in numbers)] for state, *numbers in top]
        totals = f"{self.signal}: {self.nominal:.6g} with no adversary, {self.worst_case:.6g} in the worst case"
        return f"{totals}\n{aligned([list(ranked), *rows])}"


def find_adversary(problem: Problem, policy: Policy | MemoryPolicy, signal: str, run: Run) -> Adversary:
    totals, native, markov, (values, *per_state) = _native.adversary(problem.native, policy._core, signal, run)
    order, *columns = per_state
    harm, nominal_visits, worst_case_visits = (column[np.argsort(order)] for column in columns)
    model = problem.model._sibling(native)
    model._start = problem.question.start
    found = json.loads(totals)
    labels, end_values = ([tuple(line) for line in lines] for lines in found.pop("about_states"))
    return Adversary(
        **found | {"nominal": float(found["nominal"]), "warnings": warn(found["warnings"])},
        model=model,
        policy=Policy(markov, model),
        values=values.reshape(-1, len(model._states)),
        states=problem.model.states,
        harm=harm,
        nominal_visits=nominal_visits,
        worst_case_visits=worst_case_visits,
        _against=policy,
        _about_states={"label": labels, "end_values": end_values} if labels or end_values else None,
    )


@dataclass(frozen=True, eq=False, repr=False)
class Episodes(Record):
    """Episodes that were played."""

    totals: dict[str, Floats]
    """For each signal, the discounted total of each episode; under an average, its mean for each step."""
    lengths: NDArray[np.int64]
    """The number of moves in each episode."""
    _moves: dict[str, NDArray[Any]] | None
    warnings: tuple[str, ...] = ()
    """The keywords that had no effect."""

    @property
    def mean(self) -> dict[str, float]:
        """Each signal's mean total."""
        return {name: float(totals.mean()) for name, totals in self.totals.items()}

    @property
    def standard_error(self) -> dict[str, float]:
        """The standard error of each mean; NaN from one episode."""
        count = len(self.lengths)
        spreads = {name: totals.std(ddof=1) if count > 1 else np.nan for name, totals in self.totals.items()}
        return {name: float(spread / count**0.5) for name, spread in spreads.items()}

    @property
    def quantiles(self) -> dict[str, dict[float, float]]:
        """For each signal, the totals at 2.5%, 5%, 25%, 50%, 75%, 95% and 97.5%."""
        return {name: dict(_native.quantiles(totals)) for name, totals in self.totals.items()}

    def to_frame(self) -> "pd.DataFrame":
        """A row for each episode: its length, and each signal's total."""
        return frame_of({"length": self.lengths, **self.totals})

    def log(self) -> "pd.DataFrame":
        """A row for each move, with the columns of a log's file."""
        if self._moves is None:
            raise ValueError("the moves were not kept; simulate with record=True")
        return frame_of(self._moves)

    def __repr__(self) -> str:
        errors = self.standard_error
        means = ", ".join(f"{name} {mean:.6g} ± {errors[name]:.2g}" for name, mean in self.mean.items())
        return f"<rcmdp.Episodes: {len(self.lengths)} episodes; mean {means}>"


def episodes_from(native: _native.Episodes, model: Model, record: bool, log_out: str | None) -> Episodes:
    (lengths, *totals), moves = native.totals(), None
    if record or log_out is not None:
        log = native.log()
        if log_out is not None:
            log.write(log_out)
        moves = log_columns(log, model._vocabularies) if record else None
    return Episodes(dict(zip(native.names(), totals, strict=True)), lengths, moves, warn(native.warnings()))
