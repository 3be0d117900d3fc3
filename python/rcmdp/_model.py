"""Models."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _arguments, _arrays, _gymnasium, _native, _table
from ._arguments import Path, instance, is_path, keywords, named
from ._gymnasium import Transition
from ._labels import Labels, Vocabulary, names_of
from ._places import PerState, start_from
from ._saving import checked, stamped
from ._table import Table, frame_of

if TYPE_CHECKING:
    import pandas as pd

Payoff = Callable[[Transition], float | bool | np.bool_ | np.floating[Any] | np.integer[Any]]


class ModelOptions(TypedDict, total=False):
    """How to understand a table, beyond what it says itself."""

    start: Any
    terminal: Iterable[Any] | int | str | None
    payoff: Mapping[str, str] | None


def _terminal_and_kinds(options: Mapping[str, Any]) -> tuple[list[str], list[tuple[str, str]]]:
    kinds = named("payoff", options.get("payoff"), "{'cost': 'next-state'}").items()
    stated = [(name, instance(f"payoff[{name!r}]", kind, str, "a string")) for name, kind in kinds]
    return names_of("terminal", options.get("terminal", [])), stated


class Model:
    """A sparse MDP with any number of signals, of which the first is the reward.

    Every constructor takes `start` (which `solve` then defaults to), `terminal` (states that end the episode,
    whatever rows they have) and `payoff` (a signal's kind: "row", "next-state" or "transition").
    """

    _core: _native.Model
    _vocabularies: tuple[Vocabulary, Vocabulary]
    _start: PerState | None = None
    _file: str | None = None
    # The `terminal` and `payoff` that it was given, with which another file of the same world is read.
    _stated: tuple[list[str], list[tuple[str, str]]] = ([], [])

    def __init__(self) -> None:
        raise TypeError("make a Model with Model.read, from_arrays, from_frame or from_gymnasium")

    @classmethod
    def _wrap(cls, native: _native.Model, vocabularies: tuple[Vocabulary, Vocabulary], start: object = None) -> Self:
        model = object.__new__(cls)
        model._core, model._vocabularies = native, vocabularies
        if start is not None:
            model._start = start_from(start, model._states)
        return model

    @classmethod
    def _build(cls, table: Table, options: Mapping[str, Any]) -> Self:
        terminal, stated = _terminal_and_kinds(options)
        restated = {_native.column_key(name) for name, _ in stated}
        own = [(name, kind) for name, kind in table.kinds.items() if _native.column_key(name) not in restated]
        native = _native.Model(table, terminal, stated + own, table.notices)
        model = cls._wrap(native, table.vocabularies, options.get("start"))
        model._stated = terminal, stated
        return model

    @classmethod
    def read(cls, path: Path, **options: Unpack[ModelOptions]) -> Self:
        """Reads a CSV or `.npz` file."""
        given, file = keywords("read", options, ModelOptions), _arguments.path("path", path)
        stated = _terminal_and_kinds(given)
        model = cls._wrap(_native.Model.read(file, *stated), (Vocabulary(), Vocabulary()), given.get("start"))
        model._file, model._stated = os.path.abspath(file), stated
        return model

    @classmethod
    def from_arrays(
        cls,
        transitions: Any,
        reward: Any,
        *,
        order: str,
        signals: Mapping[str, Any] | None = None,
        radius: Any = None,
        **options: Unpack[ModelOptions],
    ) -> Self:
        """Makes a model from NumPy arrays, or from SciPy matrices, which stay sparse.

        `order` names the axes of `transitions`: "ast" for pymdptoolbox's `P[a, s, t]`, or "sat" for `P[s, a, t]`,
        with an "h" for an axis of steps. Sparse transitions are a list of matrices along the first axis, or those
        matrices stacked into one. A row of zeros is an action that is not available.

        `reward`, each of `signals` and `radius` are indexed `[s]`, `[s, a]`, `[h, s, a]`, or as `transitions` is.
        """
        given, others = keywords("from_arrays", options, ModelOptions), _others(signals, "{'cost': costs}")
        return cls._build(_arrays.from_arrays(transitions, order, {"reward": reward, **others}, radius), given)

    @classmethod
    def from_frame(cls, frame: "pd.DataFrame | Mapping[str, Any]", **options: Unpack[ModelOptions]) -> Self:
        """Makes a model from a data frame, or a dict of columns, with the columns of a model's file."""
        return cls._build(_table.from_frame(frame), keywords("from_frame", options, ModelOptions))

    @classmethod
    def from_gymnasium(
        cls,
        env: Any,
        *,
        cost: Payoff | None = None,
        signals: Mapping[str, Payoff] | None = None,
        **options: Unpack[ModelOptions],
    ) -> Self:
        """Makes a model from the table of a toy-text environment, with its terminations and its start.

        `cost` is a function of a `Transition`, and adds the signal "cost". `signals` adds more, by name.
        """
        given = keywords("from_gymnasium", options, ModelOptions)
        others = _others(signals, "{'falls': function}").items()
        functions = {name: (f"signals[{name!r}]", function) for name, function in others}
        if cost is not None and "cost" in functions:
            raise ValueError("cost is given twice: by itself, and in signals")
        table, start = _gymnasium.from_gymnasium(
            env, functions if cost is None else {"cost": ("cost", cost), **functions}
        )
        if start is None and "start" not in given:
            table.notices.append("the environment has no initial_state_distrib, so the default start is uniform")
        return cls._build(table, {"start": start, **given})

    @cached_property
    def _states(self) -> Labels:
        return Labels(self._core.states(), self._vocabularies[0])

    @cached_property
    def _actions(self) -> Labels:
        return Labels(self._core.actions(), self._vocabularies[1])

    @cached_property
    def _outline(self) -> dict[str, Any]:
        return dict(json.loads(self._core.outline()))

    @property
    def states(self) -> NDArray[Any]:
        """Every state, in the order of every array that is indexed by state."""
        return self._states.values

    @property
    def actions(self) -> NDArray[Any]:
        """Every action, in the order of every array that is indexed by action."""
        return self._actions.values

    @property
    def signals(self) -> dict[str, str]:
        """The kind of each signal, the reward first."""
        return {name: kind for name, kind, _ in self._outline["signals"]}

    @property
    def steps(self) -> int | None:
        """How many steps it describes; `None` if it is the same at every step."""
        steps: int | None = self._outline["steps"]
        return steps

    @property
    def transition_count(self) -> int:
        """The number of stored transitions, over all steps."""
        return int(self._outline["transitions"])

    def save(self, path: Path) -> None:
        """Writes CSV, or NumPy arrays if the name ends in `.npz`. The start is no part of the file."""
        self._core.write(_arguments.path("path", path))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each transition, with the columns of a model's file."""
        columns = dict(self._core.columns())
        for name, labels in (("state", self.states), ("action", self.actions), ("next_state", self.states)):
            columns[name] = labels[columns[name]]
        for name, kind in (("step", np.int64), ("terminated", np.bool_)):
            if name in columns and name not in self.signals:
                columns[name] = columns[name].astype(kind)
        return frame_of(columns)

    def _table(self) -> Table:
        columns = self._core.columns()
        step = None if self.steps is None else columns.pop(0)[1].astype(np.int64)
        (_, state), (_, action), (_, next_state), (weight_name, weight), *rest = columns
        optional = dict(rest[len(self.signals) :])
        return Table(
            self._states.column(state),
            self._actions.column(action),
            self._states.column(next_state),
            weight,
            [(name, payoffs) for name, (_, payoffs) in zip(self.signals, rest, strict=False)],
            counts=weight_name == "count",
            step=step,
            radius=optional.get("radius"),
            terminated=optional["terminated"] == 1 if "terminated" in optional else None,
            states=self._states.column(),
            actions=self._actions.column(),
            unusable=[(name, cause) for name, cause in self._outline["unusable"]],
            kinds={name: kind for name, kind, ambiguous in self._outline["signals"] if not ambiguous},
            notices=self._outline["notices"],
            vocabularies=self._vocabularies,
        )

    def _sibling(self, native: _native.Model) -> "Model":
        """Another model with these labels and this start."""
        model = Model._wrap(native, self._vocabularies)
        model._start = self._start
        return model

    def __getstate__(self) -> dict[str, Any]:
        table = vars(self._table()) | {"vocabularies": [own.originals for own in self._vocabularies]}
        return stamped({"table": table, "start": self._start, "stated": self._stated})

    def __setstate__(self, state: dict[str, Any]) -> None:
        table = checked(state)["table"]
        self._vocabularies = (Vocabulary(table["vocabularies"][0]), Vocabulary(table["vocabularies"][1]))
        self._core = self._build(Table(**{**table, "vocabularies": self._vocabularies}), {})._core
        self._start, self._stated = state["start"], state.get("stated", self._stated)

    def __repr__(self) -> str:
        steps = "" if self.steps is None else f" over {self.steps} steps"
        signals = ", ".join(f"{name} ({kind})" for name, kind in self.signals.items())
        sizes = f"{len(self._states)} states, {len(self._actions)} actions, {self.transition_count} transitions"
        return f"<rcmdp.Model: {sizes}{steps}; signals: {signals}>"


def _others(signals: object, example: str) -> dict[str, Any]:
    others = named("signals", signals, example)
    if "reward" in others:
        raise ValueError("signals must not hold 'reward', which the model has already")
    return others


def model_from(argument: str, value: object, options: Mapping[str, Any]) -> Model:
    """The model that a function was given, or the one in its file, with `terminal` and `payoff` applied."""
    own: Any = {name: options[name] for name in ("terminal", "payoff") if name in options}
    if is_path(value):
        return Model.read(_arguments.path(argument, value), **own)
    model = instance(argument, value, Model, "an rcmdp.Model, or the path of a model's file")
    if own:
        rebuilt = Model._build(model._table(), own)
        changed = model._sibling(rebuilt._core)
        changed._file = model._file
        changed._stated = model._stated[0] + rebuilt._stated[0], [*dict(model._stated[1] + rebuilt._stated[1]).items()]
        return changed
    return model
