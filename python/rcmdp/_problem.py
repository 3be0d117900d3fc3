"""The keywords that state a problem."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

from . import _native
from ._arguments import is_path, optional_path, whole
from ._keywords import MODEL, PROBLEM, QUESTION, typed
from ._labels import Labels
from ._model import FileOptions, Model, model_from
from ._places import PerState, coordinates_from, end_values_from, start_from
from ._running import RunOptions
from ._saving import checked, stamped

# `None` or infinity for no last step.
Horizon: TypeAlias = int | float | None

# The fields of a question that version 1 of the pickle lacks. Each is left out while it has this value.
_LATER: dict[str, Any] = {"asked": {}, "is_coupled": False, "radius_scale": None, "prior": None}


class ProblemOptions(FileOptions, RunOptions, total=False):
    """The flags that state a problem, with underscores for hyphens."""

    maximize: str | None
    minimize: str | None
    discount: float | Mapping[Any, float] | None
    discount_rate: float | str | Mapping[Any, float | str] | None
    average: bool | None
    tolerance: float | None
    until: Any
    end_values: Any
    set: Literal["tv", "chi2", "kl", "wasserstein", "interval", "linf", "cvar", "contamination"] | str | None
    coupling: Literal["row", "state"] | str | None
    radius: float | None
    confidence: float | None
    radius_scale: float | None
    prior: float | None
    reach: Literal["anywhere", "listed"] | str | None
    order: float | None
    coordinates: Any
    at_least: Mapping[str, float] | None
    at_most: Mapping[str, float] | None


@dataclass(frozen=True)
class Question:
    """All of a problem but its model. It holds what files held, so it needs none of them again."""

    horizon: int | None
    start: PerState | None
    discount: float
    ball: str
    radius: float
    confidence: float | None
    coordinates: PerState | None
    at_least: list[tuple[str, float]]
    at_most: list[tuple[str, float]]
    asked: dict[str, Any] = field(default_factory=dict)
    """The keywords that say what is counted, apart from one discount for all."""
    is_coupled: bool = False
    """Whether the rows of a state share its radius."""
    radius_scale: float | None = None
    prior: float | None = None

    def nominal(self) -> Self:
        """The same episodes, with no adversary. Only the constraints that add a signal of their own stay."""
        floors, caps = (
            [own for own in side if own[0].lower().startswith("ever:")] for side in (self.at_least, self.at_most)
        )
        spared = replace(self, ball="tv", radius=0.0, confidence=None, radius_scale=None, is_coupled=False)
        return replace(spared, at_least=floors, at_most=caps)


def steps_of(horizon: object) -> int | None:
    is_endless = horizon is None or (isinstance(horizon, float | str) and horizon in (math.inf, "inf"))
    return None if is_endless else whole("horizon", horizon, 1)


def question_from(
    horizon: object, options: Mapping[str, Any], states: Labels, start: PerState | None, varied: Sequence[str] = ()
) -> Question:
    """`varied` has every value that a sweep will try."""
    given, asked, steps = typed(options, PROBLEM), typed(options, QUESTION), steps_of(horizon)
    if "end_values" in options:
        asked["end_values"] = end_values_from(options["end_values"], states)
    ball, radius, is_coupled = _native.settle_problem(
        given | asked, steps is not None, "coordinates" in options, list(varied)
    )
    discount = 1.0 if isinstance(options.get("discount", {}), Mapping) else asked.pop("discount")[0][1]
    return Question(
        horizon=steps,
        start=start_from(options["start"], states) if "start" in options else start,
        discount=discount,
        ball=ball,
        radius=radius,
        confidence=given.get("confidence"),
        coordinates=coordinates_from(options["coordinates"], states) if "coordinates" in options else None,
        at_least=given.get("at_least", []),
        at_most=given.get("at_most", []),
        asked=asked,
        is_coupled=is_coupled,
        radius_scale=given.get("radius_scale"),
        prior=given.get("prior"),
    )


class Problem:
    """A model and a question about it."""

    def __init__(self, model: Model, question: Question) -> None:
        self.model, self.question = model, question

    @classmethod
    def stated(cls, model: object, horizon: object, options: Mapping[str, Any], varied: Sequence[str] = ()) -> Self:
        found = model_from("model", model, options)
        if found._outline["intervals"] == "meant":
            options = {"set": "interval", **options}
        return cls(found, question_from(horizon, options, found._states, found._start, varied))

    @cached_property
    def native(self) -> _native.Problem:
        return _native.Problem(self.model._core, self.question)

    def worlds(self, *, draws: bool) -> list[_native.Problem]:
        """Where a given policy must have an action wherever it can get. A prior makes every listed move possible."""
        mean = self.native.posterior_mean() if draws else None
        return [self.native] if mean is None else [mean, self.native]

    def __getstate__(self) -> dict[str, Any]:
        question = {name: own for name, own in vars(self.question).items() if name not in _LATER or own != _LATER[name]}
        is_new_set = not self.question.ball.startswith(("tv", "chi2", "kl", "wasserstein"))
        is_extended = not _LATER.keys().isdisjoint(question) or self.question.horizon is None or is_new_set
        return stamped({"model": self.model, "question": question}, is_extended=is_extended)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.model, self.question = checked(state)["model"], Question(**state["question"])


def inputs(*sources: Any) -> list[str]:
    """The files behind these arguments, which no result may replace."""
    files = [file for source in sources for file in (source._inputs if isinstance(source, Model) else [source])]
    return [os.path.abspath(os.fsdecode(file)) for file in files if is_path(file)]


def problem_inputs(model: object, options: Mapping[str, Any]) -> list[str]:
    files = _native.model_files(os.fsdecode(model), typed(options, MODEL)) if is_path(model) else [model]
    return inputs(*files, options.get("start"), options.get("coordinates"), options.get("end_values"))


def destinations(protected: list[str], **paths: object) -> list[str | None]:
    """Checks before the work starts that each result can be saved."""
    found = [optional_path(name, path) for name, path in paths.items()]
    _native.check_destinations(found, protected)
    return found
