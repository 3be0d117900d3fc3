"""The keywords that state a problem."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

from . import _native
from ._arguments import is_path, named, number, optional_path, whole, word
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


def thresholds(argument: str, options: Mapping[str, Any]) -> list[tuple[str, float]]:
    given = named(argument, options.get(argument), "{'cost': 0.5}")
    return [(name, number(f"{argument}[{name!r}]", threshold)) for name, threshold in given.items()]


SETS = ("tv", "chi2", "kl", "wasserstein")


def ball_in_full(ball: str, options: Mapping[str, Any]) -> str:
    """A plain set's name with the reach or the order that was given."""
    if ball == "tv" and "reach" in options:
        return f"tv-{word('reach', options['reach'], ('anywhere', 'listed'))}"
    return f"{ball}-{number('order', options['order'])}" if ball == "wasserstein" and "order" in options else ball


def _ball(options: Mapping[str, Any], others: Collection[str]) -> str:
    ball = word("set", options.get("set", "tv"), SETS)
    for keyword, owner in (("reach", "tv"), ("order", "wasserstein"), ("coordinates", "wasserstein")):
        if keyword in options and owner not in (ball, *others):
            raise ValueError(f"{keyword} belongs to set={owner!r} alone")
    return ball_in_full(ball, options)


def question_from(
    horizon: object, options: Mapping[str, Any], states: Labels, start: PerState | None, others: Collection[str] = ()
) -> Question:
    """`others` are the sets that it will also be asked under."""
    return Question(
        horizon=whole("horizon", horizon, 1),
        start=start_from(options["start"], states) if "start" in options else start,
        discount=number("discount", options.get("discount", 1)),
        ball=_ball(options, others),
        radius=number("radius", options.get("radius", 0)),
        confidence=number("confidence", options["confidence"]) if "confidence" in options else None,
        coordinates=coordinates_from(options["coordinates"], states) if "coordinates" in options else None,
        at_least=thresholds("at_least", options),
        at_most=thresholds("at_most", options),
    )


class Problem:
    """A model and a question about it."""

    def __init__(self, model: Model, question: Question) -> None:
        self.model, self.question = model, question

    @classmethod
    def stated(cls, model: object, horizon: object, options: Mapping[str, Any], others: Collection[str] = ()) -> Self:
        found = model_from("model", model, options)
        return cls(found, question_from(horizon, options, found._states, found._start, others))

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
