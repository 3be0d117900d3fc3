"""The keywords that state a problem."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

from . import _native
from ._arguments import is_path, optional_path, whole
from ._keywords import PROBLEM, typed
from ._labels import Labels
from ._model import Model, ModelOptions, model_from
from ._places import PerState, coordinates_from, start_from
from ._running import RunOptions
from ._saving import checked, stamped


class ProblemOptions(ModelOptions, RunOptions, total=False):
    """The flags that state a problem, with underscores for hyphens."""

    discount: float | None
    set: Literal["tv", "chi2", "kl", "wasserstein"] | str | None
    radius: float | None
    confidence: float | None
    reach: Literal["anywhere", "listed"] | str | None
    order: float | None
    coordinates: Any
    at_least: Mapping[str, float] | None
    at_most: Mapping[str, float] | None


@dataclass(frozen=True)
class Question:
    """All of a problem but its model. It holds what files held, so it needs none of them again."""

    horizon: int
    start: PerState | None
    discount: float
    ball: str
    radius: float
    confidence: float | None
    coordinates: PerState | None
    at_least: list[tuple[str, float]]
    at_most: list[tuple[str, float]]

    def nominal(self) -> Self:
        """The same episodes, with no adversary and no constraints."""
        return replace(self, ball="tv", radius=0.0, confidence=None, at_least=[], at_most=[])


def question_from(
    horizon: object, options: Mapping[str, Any], states: Labels, start: PerState | None, varied: Sequence[str] = ()
) -> Question:
    """`varied` has every value that a sweep will try."""
    given = typed(options, PROBLEM)
    discount, ball, radius = _native.settle_problem(given, "coordinates" in options, list(varied))
    return Question(
        horizon=whole("horizon", horizon, 1),
        start=start_from(options["start"], states) if "start" in options else start,
        discount=discount,
        ball=ball,
        radius=radius,
        confidence=given.get("confidence"),
        coordinates=coordinates_from(options["coordinates"], states) if "coordinates" in options else None,
        at_least=given.get("at_least", []),
        at_most=given.get("at_most", []),
    )


class Problem:
    """A model and a question about it."""

    def __init__(self, model: Model, question: Question) -> None:
        self.model, self.question = model, question

    @classmethod
    def stated(cls, model: object, horizon: object, options: Mapping[str, Any], varied: Sequence[str] = ()) -> Self:
        found = model_from("model", model, options)
        return cls(found, question_from(horizon, options, found._states, found._start, varied))

    @cached_property
    def native(self) -> _native.Problem:
        return _native.Problem(self.model._core, self.question)

    def __getstate__(self) -> dict[str, Any]:
        return stamped({"model": self.model, "question": vars(self.question)})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.model, self.question = checked(state)["model"], Question(**state["question"])


def inputs(*sources: Any) -> list[str]:
    """The files behind these arguments, which no result may replace."""
    files = [source._file if isinstance(source, Model) else source for source in sources]
    return [os.fsdecode(file) for file in files if is_path(file)]


def problem_inputs(model: object, options: Mapping[str, Any]) -> list[str]:
    return inputs(model, options.get("start"), options.get("coordinates"))


def destinations(protected: list[str], **paths: object) -> list[str | None]:
    """Checks before the work starts that each result can be saved."""
    found = [optional_path(name, path) for name, path in paths.items()]
    _native.check_destinations(found, protected)
    return found
