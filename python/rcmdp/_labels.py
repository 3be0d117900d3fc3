"""States and actions. The engine knows each by a name; here they come back out as they went in."""

import numbers
import re
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arguments import items, refuse_masks, wrong_type

# Whole numbers, or positions in a list of names.
Column: TypeAlias = NDArray[np.int32] | NDArray[np.int64] | tuple[NDArray[np.int64], list[str]]

_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0*)?")


def is_missing(cell: object) -> bool:
    return not cell.strip() if isinstance(cell, str) else str(cell).strip() in ("", "None", "nan", "<NA>", "NaT")


def name_of(argument: str, label: object) -> str:
    """As in a file, `3`, `3.0` and `"3"` have the same name."""
    if isinstance(label, np.generic | np.ndarray) and label.shape == ():
        label = label.item()
    if isinstance(label, str) and label.strip():
        return whole[1] if (whole := _WHOLE.fullmatch(label)) else str.__str__(label)
    if isinstance(label, tuple):
        return f"({', '.join(name_of(argument, part) for part in label)})"
    if isinstance(label, numbers.Integral) and not isinstance(label, bool):
        return str(int(label))
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    if not isinstance(label, Hashable):
        raise wrong_type(argument, "a number, a string or a tuple", label)
    if is_missing(label):
        raise ValueError(f"{argument} has a missing label, {label!r}")
    return str(label)


def names_of(argument: str, labels: object) -> list[str]:
    """One label, or a list of them."""
    is_one = isinstance(labels, str) or not isinstance(labels, Iterable)
    dtype: Any = getattr(labels, "dtype", None)
    if not is_one and dtype == np.bool_ and np.size(labels) > 2:  # type: ignore[arg-type]
        raise ValueError(f"{argument} is a mask, but must list states; use np.flatnonzero")
    return [name_of(argument, label) for label in ([labels] if is_one else items(argument, labels))]


def objects(values: Iterable[object]) -> NDArray[Any]:
    """One element for each value, even where the values are tuples."""
    return np.fromiter(values, dtype=object)


class Vocabulary:
    """Names labels, and remembers what each name stood for."""

    def __init__(self, originals: dict[str, Hashable] | None = None) -> None:
        self.originals = originals or {}

    def label(self, name: object) -> Any:
        """What a name from the engine stood for."""
        own = name_of("label", name)
        return self.originals.get(own, int(own) if _WHOLE.fullmatch(own) else own)

    def name(self, argument: str, label: Any) -> str:
        name = name_of(argument, label)
        first = self.originals.setdefault(name, label.item() if isinstance(label, np.generic) else label)
        if not (isinstance(first, str) or isinstance(label, str) or first == label):
            raise ValueError(f"{argument} has two different labels that are both written {name!r}")
        return name

    def column(self, argument: str, values: Any) -> Column:
        refuse_masks(argument, values)
        array = np.asarray(values) if hasattr(values, "__array__") else objects(items(argument, values))
        if array.ndim != 1:
            raise ValueError(f"{argument} has shape {array.shape}, but must be one column")
        if array.dtype.kind in "iu" and (array.dtype != np.uint64 or array.max(initial=0) < 2**63):
            return np.require(array, np.int32 if array.dtype == np.int32 else np.int64, "A")
        if array.dtype.kind == "O":
            places: dict[Hashable, int] = {}
            try:
                codes = np.fromiter((places.setdefault(label, len(places)) for label in array), np.int64)
            except TypeError:
                raise wrong_type(argument, "a column of numbers, strings or tuples", values) from None
            return codes, [self.name(argument, label) for label in places]
        distinct, codes = np.unique(array, return_inverse=True)
        return codes.astype(np.int64), [self.name(argument, label) for label in distinct]


class Labels:
    """The states or the actions of a model, in the engine's order."""

    def __init__(self, listed: NDArray[np.int64] | list[str], vocabulary: Vocabulary) -> None:
        self._listed = listed
        self.vocabulary = vocabulary

    def __len__(self) -> int:
        return len(self._listed)

    @cached_property
    def values(self) -> NDArray[Any]:
        if isinstance(self._listed, np.ndarray) and not self.vocabulary.originals:
            values = self._listed.view()
        else:
            values = objects(map(self.vocabulary.label, self._listed))
            if {type(value) for value in values} in ({int}, {float}, {bool}, {int, float}):
                values = np.array(values.tolist())
        values.flags.writeable = False
        return values

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name_of("label", name): place for place, name in enumerate(self._listed)}

    def at(self, position: int) -> Any:
        return self.values.item(position)

    def position(self, argument: str, label: object) -> int | None:
        name = name_of(argument, label)
        if not isinstance(self._listed, np.ndarray):
            return self._places.get(name)
        if not _WHOLE.fullmatch(name):
            return None
        place = int(self._listed.searchsorted(int(name)))
        return place if place < len(self) and self._listed[place] == int(name) else None

    def column(self, positions: NDArray[Any] | None = None) -> Column:
        """The labels at these positions, or all of them."""
        positions = np.arange(len(self)) if positions is None else positions
        if isinstance(self._listed, np.ndarray):
            return self._listed[positions]
        return positions.astype(np.int64), self._listed
