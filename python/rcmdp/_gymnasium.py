"""Transitions from the table of a Gymnasium environment."""

import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ._arguments import floats, number, wrong_type
from ._labels import Vocabulary
from ._table import Table


class Transition(NamedTuple):
    """One line of an environment's table, as a signal's function sees it."""

    state: Any
    action: Any
    next_state: Any
    probability: float
    reward: float
    terminated: bool


def _keyed(level: Any) -> Any:
    return level.items() if isinstance(level, Mapping) else enumerate(level)


def _lines(state: Any, actions: Any) -> list[Transition]:
    try:
        return [
            Transition(state, action, next_state, float(probability), float(reward), bool(terminated))
            for action, outcomes in _keyed(actions)
            for probability, next_state, reward, terminated in outcomes
        ]
    except (TypeError, ValueError):
        raise ValueError(
            f"env.unwrapped.P[{state!r}] must hold, for each action, a list of "
            "(probability, next_state, reward, terminated)"
        ) from None


def _payoff(name: str, function: Callable[[Transition], object], line: Transition) -> float:
    try:
        paid = function(line)
        return float(paid) if isinstance(paid, bool | np.bool_) else number(f"what {name} returns", paid)
    except Exception as error:
        error.add_note(f"{name} was called with the one argument {line}")
        raise


def _notices(env: Any) -> Iterator[str]:
    gymnasium = sys.modules.get("gymnasium")
    changing = (gymnasium.RewardWrapper, gymnasium.ObservationWrapper, gymnasium.ActionWrapper) if gymnasium else ()
    layer = env
    while hasattr(layer, "env"):
        if isinstance(layer, changing):
            yield f"the table is that of the unwrapped environment, so {type(layer).__name__} has no effect on it"
        layer = layer.env
    if getattr(layer, "fickle_passenger", False):
        yield "the environment's table leaves out its fickle passenger, so the model does too"


def from_gymnasium(env: Any, signals: dict[str, tuple[str, Any]]) -> tuple[Table, dict[Any, float] | None]:
    """The table and the start. `signals` maps a name to the argument that gave its function, and that function."""
    inner = getattr(env, "unwrapped", env)
    if not hasattr(inner, "P"):
        raise wrong_type("env", "an environment with a table in env.unwrapped.P, such as FrozenLake", env)
    for argument, function in signals.values():
        if not callable(function):
            raise wrong_type(argument, "a function of a Transition", function)
    states, lines = [], []
    for state, actions in _keyed(inner.P):
        own = _lines(state, actions)
        states.append(state)
        # The rows of a terminal state are never taken, so a signal's function must not be asked about them.
        if not all(line.terminated and line.next_state == state and line.reward == 0 for line in own):
            lines += own

    state_names, action_names = Vocabulary(), Vocabulary()
    table = Table(
        states=state_names.column("env", states),
        state=state_names.column("env", [line.state for line in lines]),
        action=action_names.column("env", [line.action for line in lines]),
        next_state=state_names.column("env", [line.next_state for line in lines]),
        weight=np.array([line.probability for line in lines]),
        signals=[("reward", np.array([line.reward for line in lines]))],
        terminated=np.array([line.terminated for line in lines], np.bool_),
        vocabularies=(state_names, action_names),
    )
    for name, (argument, function) in signals.items():
        table.signals.append((name, np.array([_payoff(argument, function, line) for line in lines])))
    table.notices += _notices(env)

    if getattr(inner, "initial_state_distrib", None) is None:
        return table, None
    start = floats("env.unwrapped.initial_state_distrib", inner.initial_state_distrib).ravel()
    return table, {int(state): start[state] for state in np.flatnonzero(start)}
