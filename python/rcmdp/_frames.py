"""Data frames: those of pandas and Polars, any that offers an Arrow stream, and dicts of columns."""

import json
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from . import _native
from ._arguments import wrong_type

if TYPE_CHECKING:
    import pandas as pd


def is_frame(value: object) -> bool:
    return _is_arrow_table(value) or (hasattr(value, "columns") and hasattr(value, "__getitem__"))


def _is_arrow_table(value: object) -> bool:
    """A series may offer a stream too, but it has a `dtype` or a `type` of its own."""
    return hasattr(value, "__arrow_c_stream__") and not any(hasattr(type(value), own) for own in ("dtype", "type"))


def _arrow_columns(frame: object) -> list[tuple[str, Any]]:
    try:
        import pyarrow
    except ImportError as error:
        raise ImportError(f"a {type(frame).__name__} needs pyarrow; install it with: pip install pyarrow") from error
    table = pyarrow.table(frame)
    # NumPy's own conversion would give a null in a dictionary some other value.
    plain = [own.cast(own.type.value_type) if pyarrow.types.is_dictionary(own.type) else own for own in table.columns]
    return [(name, column.to_numpy()) for name, column in zip(table.column_names, plain, strict=True)]


def is_column(value: object) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping) and getattr(value, "ndim", 1) > 0


def _by_index(columns: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """pandas' series that have the same labels in another order are matched by those, as a frame of them would be."""
    indexes = [column.index for _, column in columns if hasattr(column, "reindex") and column.index.is_unique]

    def is_reordered(column: Any) -> bool:
        index = column.index if hasattr(column, "reindex") and indexes else None
        return index is not None and len(index) == len(indexes[0]) and bool(indexes[0].isin(index).all())

    return [(name, column.reindex(indexes[0]) if is_reordered(column) else column) for name, column in columns]


def columns_of(argument: str, frame: Any) -> list[tuple[str, Any]]:
    """The columns of a data frame, its named index among them, or of a dict of equally long columns."""
    if isinstance(frame, Mapping):
        columns = _by_index(list(frame.items()))
    elif hasattr(type(frame), "collect") and not hasattr(frame, "__len__"):
        raise TypeError(f"{argument} is a lazy frame; call its collect() first")
    elif hasattr(frame, "reset_index") and is_frame(frame):
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        columns = list((frame.reset_index(levels) if levels else frame).items())
    elif hasattr(frame, "get_columns"):
        columns = [(column.name, column.to_numpy()) for column in frame.get_columns()]
    elif _is_arrow_table(frame):
        columns = _arrow_columns(frame)
    elif is_frame(frame):
        columns = [(name, frame[name]) for name in frame.columns]
    else:
        raise wrong_type(argument, "a data frame, or a dict of columns", frame)
    for name, column in columns:
        if not is_column(column):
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


def unpacked(column: Any) -> Any:
    """Data sets often keep a column as a matrix that is one wide."""
    return column[:, 0] if tuple(getattr(column, "shape", ()))[1:] == (1,) and not is_frame(column) else column


class Reader:
    """The columns of a frame, by position."""

    def __init__(self, argument: str, frame: object) -> None:
        self._argument, self._columns = argument, columns_of(argument, frame)
        self.names = [name for name, _ in self._columns]
        self.length = len(self._columns[0][1]) if self._columns else 0

    def table_roles(self, *fixed: str) -> Any:
        """Where each of these columns is, or `None`; and under "others" the rest, without pandas' index."""
        try:
            return json.loads(_native.table_roles(self.names, list(fixed)))
        except ValueError as error:
            raise ValueError(f"{self._argument}: {error}") from None

    def read(self, index: int | None, convert: Callable[[str, Any], Any], *, wide: bool = False) -> Any:
        if index is None:
            return None
        name, column = f"{self._argument}[{self.names[index]!r}]", self._columns[index][1]
        found = convert(name, unpacked(column))
        return found if wide or isinstance(found, tuple) else flat(name, found)


def frame_of(columns: Mapping[str, Any]) -> "pd.DataFrame":
    try:
        import pandas as pd
    except ImportError as error:
        raise ImportError("frames need pandas; install it with: pip install pandas") from error
    return pd.DataFrame(dict(columns))
