"""Logs, from files, frames, and dicts of arrays in D4RL's layout."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import Floats, flags, floats, is_path, path, wholes
from ._labels import Column, Labels, Vocabulary
from ._table import Reader

_FROM_D4RL = {
    "observations": "state",
    "next_observations": "next_state",
    "actions": "action",
    "rewards": "reward",
    "terminations": "terminated",
    "truncations": "truncated",
}


@dataclass(frozen=True)
class LogColumns:
    """One entry for each transition."""

    states: list[Floats] | list[Column]
    action: Column
    signals: list[tuple[str, Floats]]
    unusable: list[tuple[str, str]]
    notices: list[str]
    episode: Column | None
    step: NDArray[np.int64] | None
    terminated: NDArray[np.bool_] | None
    timed_out: NDArray[np.bool_] | None


def _points(name: str, column: object) -> Floats:
    """Each observation as one row."""
    array = floats(name, column)
    return array.reshape(len(array), int(np.prod(array.shape[1:])))


def log_from(value: object, continuous: bool, vocabularies: tuple[Vocabulary, Vocabulary]) -> _native.Log:
    """`continuous` says whether the features take states as points or as labels."""
    if is_path(value):
        return _native.Log.read(path("log", value), continuous)
    reader = Reader("log", value)
    if isinstance(value, Mapping) and "observations" in value:
        # That layout ends its episodes with flags, so the column that a file must have is only pretended.
        renamed = [*(_FROM_D4RL.get(name, name) for name in reader.names), *{"step"} - {*reader.names}]
        roles = reader.roles(lambda _: _native.log_roles(renamed, continuous))
        roles["step"] = roles["step"] if "step" in reader.names else None
    else:
        roles = reader.roles(lambda names: _native.log_roles(names, continuous))
    sides = list(zip(*roles["states"], strict=True))
    if continuous:
        states = [np.hstack([reader.read(index, _points, wide=True) for index in side]) for side in sides]
    else:
        states = [reader.read(index, vocabularies[0].column) for (index,) in sides]
    columns = LogColumns(
        states,
        reader.read(roles["action"], vocabularies[1].column),
        *reader.signals(roles["signals"]),
        notices=roles["notices"],
        episode=reader.read(roles["episode"], Vocabulary().column),
        step=reader.read(roles["step"], wholes),
        terminated=reader.read(roles["terminated"], flags),
        timed_out=reader.read(roles["timed_out"], flags),
    )
    columns.signals[0] = ("reward", columns.signals[0][1])
    return _native.Log(columns)


def log_columns(log: _native.Log, vocabularies: tuple[Vocabulary, Vocabulary]) -> dict[str, NDArray[Any]]:
    """The columns of a log whose states are labels."""
    columns = dict(log.columns())
    states, actions = Labels(log.states(), vocabularies[0]).values, Labels(log.actions(), vocabularies[1]).values
    for name, labels in (("state", states), ("action", actions), ("next_state", states)):
        columns[name] = labels[columns[name]]
    return columns
