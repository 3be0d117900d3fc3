"""A Python function as a simulator."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import Floats, flag, flags, floats, instance, items, named, wholes, wrong_type
from ._labels import Column, Labels, Vocabulary, names_of

# Draws are asked for in batches of at most this many, so that memory does not grow with the sample.
_BATCH = 1 << 16

_Batch = tuple[Column, Floats, NDArray[np.bool_], NDArray[np.uint64]]
_Place = tuple[int, int, int]


@dataclass(frozen=True)
class Outline:
    """A simulator as the engine takes it."""

    states: list[str]
    actions: list[list[str]]
    signals: list[tuple[str, str, tuple[float, float] | None]]
    stationary: bool
    batch_limit: int
    draw: Callable[[_Place, tuple[int, int]], _Batch]
    outcomes: Callable[[_Place], _Batch] | None


def _listed(argument: str, value: Any) -> list[Any]:
    return list(range(value)) if isinstance(value, int | np.integer) else items(argument, value)


class Simulator:
    """A process that can be started from any step, state and action, for `learn`.

    `function(step, state, action, count, rng)` makes `count` draws, and returns a dict of columns: "next_state",
    one for each signal and, if episodes can end, "terminated". A signal may be one number for all. It is called on
    the caller's thread, and a seed repeats a run if all its randomness comes from `rng`, a NumPy generator.

    - `states`: a list, or how many there are.
    - `actions`: the same, or a function from a state to its own. A state with none is terminal.
    - `signals`: the kind of each, the reward first: `{"reward": "row", "cost": "next-state"}`.
    - `ranges`: each signal's lowest and highest payoff, which `epsilon` needs.
    - `outcomes(step, state, action)`: the same columns for every possible outcome. These stay within the
      adversary's reach even if they are never drawn.
    - `stationary`: whether every step is alike, which `pool` needs.
    - `counted`: whether the function returns a column "count" of how often each outcome came up, as from one
      multinomial draw. It is then asked once for each row, however large `count` is.
    """

    def __init__(
        self,
        function: Callable[[int, Any, Any, int, np.random.Generator], Mapping[str, Any]],
        *,
        states: int | Iterable[Any],
        actions: int | Iterable[Any] | Callable[[Any], Iterable[Any]],
        signals: Mapping[str, str],
        ranges: Mapping[str, tuple[float, float]] | None = None,
        outcomes: Callable[[int, Any, Any], Mapping[str, Any]] | None = None,
        stationary: bool = False,
        counted: bool = False,
    ) -> None:
        for argument, value in (("function", function), ("outcomes", function if outcomes is None else outcomes)):
            if not callable(value):
                raise wrong_type(argument, "a function", value)
        self._function, self._outcomes = function, outcomes
        self._stationary, self._counted = flag("stationary", stationary), flag("counted", counted)
        self._vocabularies = (Vocabulary(), Vocabulary())
        self._states = {self._vocabularies[0].name("states", state): state for state in _listed("states", states)}
        shared = [] if callable(actions) else _listed("actions", actions)
        self._actions = [
            _listed("actions", actions(state)) if callable(actions) else shared for state in self._states.values()
        ]
        kinds = named("signals", signals, "{'reward': 'row'}")
        self._kinds = {name: instance(f"signals[{name!r}]", kind, str, "a string") for name, kind in kinds.items()}
        self._ranges: dict[str, tuple[float, float]] = {}
        for name, ends in named("ranges", ranges, "{'reward': (0, 1)}").items():
            found = floats(f"ranges[{name!r}]", ends)
            if name not in kinds or found.shape != (2,):
                raise ValueError(f"ranges[{name!r}] must be the lowest and highest payoff of one of the signals")
            self._ranges[name] = (found[0], found[1])

    def _labels(self) -> Labels:
        """The states in the order given, which an array for the start or the coordinates follows."""
        return Labels(list(self._states), self._vocabularies[0])

    def _outline(self, terminal: object) -> Outline:
        ended, states = names_of("terminal", terminal), list(self._states.values())
        if unknown := [name for name in ended if name not in self._states]:
            raise ValueError(f"terminal has {unknown[0]!r}, which is not a state of the simulator")

        def ask(function: Any, place: _Place, *rest: object) -> _Batch:
            step, state, action = place[0], states[place[1]], self._actions[place[1]][place[2]]
            try:
                return self._batch(function(step, state, action, *rest), bool(rest) and self._counted)
            except Exception as error:
                error.add_note(f"in the simulator, at step {step}, state {state!r}, action {action!r}")
                raise

        return Outline(
            states=list(self._states),
            actions=[
                [] if name in ended else [self._vocabularies[1].name("actions", action) for action in own]
                for name, own in zip(self._states, self._actions, strict=True)
            ],
            signals=[(name, kind, self._ranges.get(name)) for name, kind in self._kinds.items()],
            stationary=self._stationary,
            batch_limit=2**64 - 1 if self._counted else _BATCH,
            draw=lambda place, draws: ask(self._function, place, draws[0], np.random.default_rng(draws[1])),
            outcomes=None if self._outcomes is None else lambda place: ask(self._outcomes, place),
        )

    def _batch(self, returned: object, counted: bool) -> _Batch:
        columns = named("what the simulator returns", returned, "{'next_state': states, 'reward': rewards}")
        needed = ["next_state", *self._kinds, *(["count"] if counted else [])]
        if not {*needed} <= columns.keys() <= {*needed, "terminated"}:
            raise ValueError(f"the simulator must return {needed} and may add 'terminated', but gave {list(columns)}")
        states = Vocabulary().column("next_state", columns["next_state"])
        size = len(states[0] if isinstance(states, tuple) else states)

        def column(name: str, convert: Any, default: int = 0) -> Any:
            array = convert(name, columns.get(name, default))
            if array.shape not in ((), (size,)):
                raise ValueError(f"{name} has shape {array.shape}, but next_state has {size} entries")
            return np.broadcast_to(array, size)

        payoffs = np.column_stack([column(name, floats) for name in self._kinds])
        counts = column("count", wholes) if counted else np.ones(size, np.int64)
        if (counts < 0).any():
            raise ValueError(f"count holds {counts.min()}, but counts must not be negative")
        return states, payoffs, column("terminated", flags), counts.astype(np.uint64)

    def __repr__(self) -> str:
        return f"<rcmdp.Simulator: {len(self._states)} states; signals: {', '.join(self._kinds)}>"
