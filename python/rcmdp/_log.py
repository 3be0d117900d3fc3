"""Logs, from files, frames, dicts of arrays in D4RL's layout, and episodes as Minari gives them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import is_path, path, wrong_type
from ._frames import columns_of, is_column, is_frame
from ._labels import Labels, Vocabulary
from ._source import Source

_OF_EPISODE = ("observations", "actions", "rewards", "terminations", "truncations", "infos")


def _side_by_side(observations: Any) -> Any:
    """A tuple or a dict of spaces has an array for each. Those of a dict are taken in the order of their names."""
    parts = [observations[name] for name in sorted(observations)] if isinstance(observations, Mapping) else observations
    is_nested = isinstance(observations, Mapping | tuple) and all(isinstance(part, np.ndarray) for part in parts)
    is_by_space = is_nested and len(parts) and (isinstance(observations, Mapping) or len(parts) < len(parts[0]))
    return np.hstack([part.reshape(len(part), -1) for part in parts]) if is_by_space else observations


def _arrays(data: Mapping[Any, Any]) -> dict[str, Any]:
    """Without what a data set keeps beside its columns. Each of its `infos` becomes a column too."""
    columns = {str(name): _side_by_side(own) if "observations" in str(name) else own for name, own in data.items()}
    columns = {name: own for name, own in columns.items() if is_column(own)}
    moves, infos = len(columns.get("actions", ())), data.get("infos")
    for name, own in infos.items() if isinstance(infos, Mapping) else ():
        # Minari's begin with the one from the reset.
        if is_column(own) and len(own) in (moves, moves + 1) and name not in ("episode", "step", "state", "action"):
            columns.setdefault(str(name), own[len(own) - moves :])
    return columns


def _joined(episodes: Iterable[Any]) -> dict[str, Any]:
    parts = []
    for episode in episodes:
        if not isinstance(episode, Mapping):
            episode = {name: getattr(episode, name) for name in _OF_EPISODE if hasattr(episode, name)}
        parts.append(_arrays(episode))
        if not {"observations", "actions", "rewards"} <= parts[-1].keys():
            raise ValueError(f"episode {len(parts) - 1} of the log lacks an array of observations, actions or rewards")
    if len({len(own["observations"]) - len(own["actions"]) for own in parts}) != 1:
        raise ValueError("log must have episodes, and all or none of them must hold their last observation")
    shared = [name for name in parts[0] if all(name in own for own in parts)]
    columns = {name: np.concatenate([own[name] for own in parts]) for name in shared}
    return columns | {"episode": np.repeat(np.arange(len(parts)), [len(own["actions"]) for own in parts])}


def _columns(log: Any) -> list[tuple[str, Any]]:
    if isinstance(log, Mapping) and "observations" in log:
        return list(_arrays(log).items())
    if isinstance(log, Mapping) or is_frame(log):
        return columns_of("log", log)
    if hasattr(log, "observations"):
        log = [log]
    elif hasattr(log, "iterate_episodes"):
        log = log.iterate_episodes()
    if isinstance(log, bytes | np.ndarray) or not isinstance(log, Iterable):
        raise wrong_type("log", "a path, a data frame, a dict of columns or a list of episodes", log)
    return list(_joined(log).items())


def log_from(value: object, continuous: bool, vocabularies: tuple[Vocabulary, Vocabulary]) -> _native.Log:
    """`continuous` says whether the features take states as points or as labels."""
    if is_path(value):
        return _native.Log.read(path("log", value), continuous)
    return _native.Log(Source("log", _columns(value), vocabularies), continuous)


def log_columns(log: _native.Log, vocabularies: tuple[Vocabulary, Vocabulary]) -> dict[str, NDArray[Any]]:
    """The columns of a log whose states are labels."""
    columns = dict(log.columns())
    states, actions = Labels(log.states(), vocabularies[0]).values, Labels(log.actions(), vocabularies[1]).values
    for name, labels in (("state", states), ("action", actions), ("next_state", states)):
        columns[name] = labels[columns[name]]
    return columns
