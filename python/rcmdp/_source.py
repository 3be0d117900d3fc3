"""Columns for the engine to read, by the same rules as those of a file."""

import numbers
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np

from ._arguments import Floats, floats, wrong_type
from ._frames import flat, unpacked
from ._labels import Column, Vocabulary, is_missing


class Source:
    """The engine asks for each column as "states", "actions", "episodes", "points" or "numbers"."""

    def __init__(self, argument: str, columns: list[tuple[str, Any]], vocabularies: tuple[Vocabulary, ...]) -> None:
        self.argument, self.names = argument, [name for name, _ in columns]
        self._columns = [column for _, column in columns]
        self._vocabularies = dict(zip(("states", "actions", "episodes"), (*vocabularies, Vocabulary()), strict=False))

    def length(self, index: int) -> int:
        return len(self._columns[index])

    def place(self, line: int) -> str:
        return f"row {line}"

    def column(self, index: int, wanted: str) -> Column | Floats:
        name, column = f"{self.argument}[{self.names[index]!r}]", self._columns[index]
        if wanted == "points":
            return _points(name, column)
        if wanted == "numbers":
            return _numbers(name, unpacked(column))
        if wanted == "states" and len(getattr(unpacked(column), "shape", ())) > 1:
            raise ValueError(f"{name} has shape {column.shape}; states with coordinates need anchors, bins or a map")
        return self._vocabularies[wanted].column(name, unpacked(column))


class ReadySource(Source):
    """Columns that are in the engine's form already."""

    def __init__(self, argument: str, columns: list[tuple[str, Any]], place: Callable[[int], str]) -> None:
        super().__init__(argument, columns, ())
        self._place = place

    def length(self, index: int) -> int:
        column = self._columns[index]
        return len(column[0] if isinstance(column, tuple) else column)

    def place(self, line: int) -> str:
        return self._place(line)

    def column(self, index: int, wanted: str) -> Column | Floats:
        column = self._columns[index]
        found: Column | Floats = floats(self.names[index], column) if wanted == "numbers" else column
        return found


def _points(name: str, column: Any) -> Floats:
    """Each observation as one row. A frame holds a list or an array in each cell."""
    is_nested = hasattr(column, "__array__") and np.asarray(column).dtype == object
    array = floats(name, list(np.asarray(column)) if is_nested else column)
    return array.reshape(len(array), int(np.prod(array.shape[1:])))


def _numbers(name: str, column: Any) -> Column | Floats:
    """A column with text or gaps goes as text, so that `$1,200` and `1/3` mean what they do in a file."""
    try:
        return flat(name, floats(name, column))
    except TypeError:
        cells = flat(name, np.asarray(column, dtype=object))
    places: dict[str, int] = {}
    codes = np.fromiter((places.setdefault(_text(name, cell), len(places)) for cell in cells), np.int64)
    return codes, list(places)


def _text(name: str, cell: object) -> str:
    if isinstance(cell, str):
        return str(cell)
    if is_missing(cell):
        return ""
    if not isinstance(cell, numbers.Real | Decimal | np.bool_):
        raise wrong_type(name, "a column of numbers", cell)
    return repr(float(cell))
