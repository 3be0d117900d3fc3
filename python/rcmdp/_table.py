"""Transitions as columns: what every source of a model is turned into."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import Floats, flags, floats, wholes, wrong_type
from ._labels import Column, Vocabulary

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Table:
    """One entry for each transition, and what is known beside them."""

    state: Column
    action: Column
    next_state: Column
    weight: Floats
    signals: list[tuple[str, Floats]]
    counts: bool = False
    step: NDArray[np.int64] | None = None
    radius: Floats | None = None
    terminated: NDArray[np.bool_] | None = None
    sample: NDArray[np.int64] | None = None
    # Labels that no transition need mention.
    states: Column | None = None
    actions: Column | None = None
    unusable: list[tuple[str, str]] = field(default_factory=list)
    kinds: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    vocabularies: tuple[Vocabulary, Vocabulary] = field(default_factory=lambda: (Vocabulary(), Vocabulary()))


def is_frame(value: object) -> bool:
    return hasattr(value, "columns") and hasattr(value, "__getitem__")


def columns_of(argument: str, frame: Any) -> list[tuple[str, Any]]:
    """The columns of a data frame, its named index among them, or of a dict of equally long columns."""
    if isinstance(frame, Mapping):
        columns = list(frame.items())
    elif hasattr(frame, "reset_index") and is_frame(frame):
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        columns = list((frame.reset_index(levels) if levels else frame).items())
    elif is_frame(frame):
        columns = [(name, frame[name]) for name in frame.columns]
    else:
        raise wrong_type(argument, "a data frame, or a dict of columns", frame)
    for name, column in columns:
        if isinstance(column, str) or not hasattr(column, "__len__") or getattr(column, "ndim", 1) == 0:
            raise wrong_type(f"{argument}[{name!r}]", "a column", column)
        if len(column) != len(columns[0][1]):
            raise ValueError(
                f"{argument}[{name!r}] has {len(column)} entries, but {columns[0][0]!r} has {len(columns[0][1])}"
            )
    return [(str(name), column) for name, column in columns]


def flat(name: str, array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim != 1:
        raise ValueError(f"{name} has shape {array.shape}, but must be one column")
    return array


class Reader:
    """The columns of a frame, by position."""

    def __init__(self, argument: str, frame: object) -> None:
        self._argument, self._columns = argument, columns_of(argument, frame)
        self.names = [name for name, _ in self._columns]
        self.length = len(self._columns[0][1]) if self._columns else 0

    def roles(self, find: Callable[[list[str]], str]) -> Any:
        """Which column plays which part, by the engine's rules for files."""
        try:
            return json.loads(find(self.names))
        except ValueError as error:
            raise ValueError(f"{self._argument}: {error}") from None

    def table_roles(self, *fixed: str) -> Any:
        """Where each of these columns is, or `None`; and under "others" the rest, without pandas' index."""
        return self.roles(lambda names: _native.table_roles(names, list(fixed)))

    def read(self, index: int | None, convert: Callable[[str, Any], Any], *, wide: bool = False) -> Any:
        if index is None:
            return None
        name, column = f"{self._argument}[{self.names[index]!r}]", self._columns[index][1]
        # Data sets often keep a column as a matrix that is one wide.
        found = convert(name, column[:, 0] if isinstance(column, np.ndarray) and column.shape[1:] == (1,) else column)
        return found if wide or isinstance(found, tuple) else flat(name, found)

    def signals(self, indices: list[int]) -> tuple[list[tuple[str, Floats]], list[tuple[str, str]]]:
        """The reward and the other columns of finite numbers; and the rest, each with what is wrong with it."""
        signals, unusable = [(self.names[indices[0]], self.read(indices[0], floats))], []
        for index in indices[1:]:
            try:
                payoffs = self.read(index, floats)
            except (TypeError, ValueError):
                unusable.append((self.names[index], "it is not one column of numbers"))
                continue
            if (odd := np.flatnonzero(~np.isfinite(payoffs))).size:
                unusable.append((self.names[index], f"in row {odd[0]} it is {payoffs[odd[0]]}"))
            else:
                signals.append((self.names[index], payoffs))
        return signals, unusable


def from_frame(frame: object) -> Table:
    """Reads columns by the rules for a model's file."""
    reader, states, actions = Reader("frame", frame), Vocabulary(), Vocabulary()
    roles = reader.roles(_native.model_roles)
    signals, unusable = reader.signals(roles["signals"])
    return Table(
        state=reader.read(roles["state"], states.column),
        action=reader.read(roles["action"], actions.column),
        next_state=reader.read(roles["next"], states.column),
        weight=reader.read(roles["weight"], floats),
        signals=signals,
        counts=roles["weights"] == "Counts",
        step=reader.read(roles["step"], wholes),
        radius=reader.read(roles["radius"], floats),
        terminated=reader.read(roles["terminated"], flags),
        sample=reader.read(roles["sample"], wholes),
        unusable=unusable,
        vocabularies=(states, actions),
    )


def frame_of(columns: Mapping[str, Any]) -> "pd.DataFrame":
    try:
        import pandas as pd
    except ImportError as error:
        raise ImportError("frames need pandas; install it with: pip install pandas") from error
    return pd.DataFrame(dict(columns))
