"""Arguments that say something about each state: the start, coordinates and end values."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from . import _native
from ._arguments import Floats, floats, is_path, named, number, path, wrong_type
from ._frames import Reader, is_frame
from ._labels import Column, Labels, Vocabulary, name_of

# States, with a number or a row of numbers for each.
PerState: TypeAlias = tuple[Column, Floats]


def _pairs(argument: str, pairs: Any) -> PerState:
    pairs = list(pairs)
    states = Vocabulary().column(argument, [state for state, _ in pairs])
    return states, floats(argument, [value for _, value in pairs])


def _per_state(argument: str, value: Any, states: Labels | None) -> PerState:
    """From a frame with a column `state`, from a dict or a series, or from an array in the order of the states."""
    if is_frame(value):
        reader = Reader(argument, value)
        roles = reader.table_roles("state")
        if roles["state"] is None or not roles["others"]:
            raise ValueError(
                f"{argument} needs a column 'state' and numbers beside it; found: {', '.join(reader.names)}"
            )
        numbers = [reader.read(at, floats, wide=True) for at in roles["others"]]
        return reader.read(roles["state"], Vocabulary().column), np.column_stack(numbers)
    if isinstance(value, Mapping) or hasattr(value, "items"):
        return _pairs(argument, value.items())
    if states is None:
        raise wrong_type(argument, "a state, a path, a dict or a frame", value)
    array = floats(argument, value)
    if array.shape[:1] != (len(states),):
        raise ValueError(f"{argument} has shape {array.shape}, but the model has {len(states)} states")
    return states.column(), array


def start_from(value: Any, states: Labels | None) -> PerState:
    """A state's name wins over a file's, as on the command line."""
    is_label = isinstance(value, str | tuple) or (not is_path(value) and np.isscalar(value))
    is_label = is_label or not (is_path(value) or hasattr(value, "__len__")) or getattr(value, "ndim", 1) == 0
    if is_label and states is not None and states.position("start", value) is not None:
        return _pairs("start", [(name_of("start", value), 1.0)])
    if is_path(value) and (not is_label or os.path.exists(value) or os.path.isfile(str(value).split("#")[0])):
        return _pairs("start", _native.read_start(path("start", value)))
    if is_label:
        raise ValueError(f"start is {value!r}, which is neither a state of the model nor a file")
    listed, probabilities = _per_state("start", value, states)
    if probabilities.shape[1:] not in ((), (1,)):
        raise ValueError(f"start has shape {probabilities.shape}, but must have one probability for each state")
    return listed, probabilities.ravel()


def coordinates_from(value: Any, states: Labels) -> PerState:
    if is_path(value):
        return _pairs("coordinates", _native.read_coordinates(path("coordinates", value)))
    listed, points = _per_state("coordinates", value, states)
    if points.ndim > 2:
        raise ValueError(f"coordinates has shape {points.shape}, but must have one row for each state")
    return listed, points if points.ndim == 2 else points[:, None]


def end_values_from(value: Any, states: Labels) -> list[tuple[str, str, float]]:
    """From a file or a frame with `state` and a column for each signal, or from a dict of values by signal."""
    if is_path(value):
        return _native.read_end_values(path("end_values", value))
    if is_frame(value):
        reader = Reader("end_values", value)
        roles = reader.table_roles("state")
        if roles["state"] is None:
            raise ValueError(f"end_values needs a column 'state'; found: {', '.join(reader.names)}")
        listed = reader.read(roles["state"], lambda _, column: tuple(column))
        by_signal = {reader.names[at]: zip(listed, reader.read(at, floats), strict=True) for at in roles["others"]}
    else:
        given = named("end_values", value, "{'reward': {'sold': 10}}")
        by_signal = {signal: _by_state(f"end_values[{signal!r}]", own, states) for signal, own in given.items()}
    return [
        (name_of("end_values", state), signal, number(f"end_values[{signal!r}]", own))
        for signal, pairs in by_signal.items()
        for state, own in pairs
    ]


def _by_state(argument: str, value: Any, states: Labels) -> Any:
    """Pairs from a dict or a series, or from an array in the order of the states."""
    if hasattr(value, "items"):
        return value.items()
    array = floats(argument, value)
    if array.shape != (len(states),):
        raise ValueError(f"{argument} has shape {array.shape}, but the model has {len(states)} states")
    return zip(states.values, array, strict=True)
