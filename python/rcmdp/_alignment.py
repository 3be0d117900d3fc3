"""Puts pandas' labelled tables in one order, so that their labels decide and not their positions."""

import sys
from typing import Any

import numpy as np

from ._labels import name_of

_KINDS = {"s": "states", "t": "states", "a": "actions"}


def _is_labelled(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)


class Alignment:
    """Labels that are the numbers from 0 are those states or actions. Others are numbered as they first appear."""

    def __init__(self) -> None:
        self._known: dict[str, list[str]] = {}

    def apply(self, name: str, value: Any, order: str, *, is_law: bool) -> Any:
        """A list of frames runs along the first axis of `order`. One frame is a stack of laws, or is by state."""
        if isinstance(value, list | tuple) and any(map(_is_labelled, value)):
            return [self._table(name, part, order[1:] if np.ndim(part) > 1 else "a") for part in value]
        # Pairs may also be the states of a grid, which the columns of the laws have shown by now.
        has_pairs = _is_labelled(value) and value.index.nlevels == 2 and order in ("sat", "ast")
        if has_pairs and name_of(name, value.index[0]) not in self._known.get("states", ()):
            return self._unstacked(name, value, order)
        return self._table(name, value, "rt" if is_law else "sa")

    def by_row(self, value: Any, laws: Any) -> Any:
        """Beside `s_indices` and `a_indices` the rows keep their order, which is that of the laws."""
        is_reordered = _is_labelled(value) and _is_labelled(laws) and set(value.index) == set(laws.index)
        if is_reordered and value.index.is_unique:
            value = value.reindex(laws.index)
        return value.to_numpy() if _is_labelled(value) else value

    def notices(self) -> list[str]:
        """Other numbers are easily taken for the ones that they became."""
        return [
            f"the {kind} labelled {', '.join(labels[:3])} and so on are numbered from 0 in that order, here and in "
            "every other argument; Model.from_frame keeps labels"
            for kind, labels in self._known.items()
            if all(label.lstrip("-").isdigit() for label in labels)
        ]

    def _table(self, name: str, table: Any, axes: str) -> Any:
        if not _is_labelled(table):
            return table
        positions = [self._positions(name, labels, axis) for labels, axis in zip(table.axes, axes, strict=False)]
        return table.to_numpy()[np.ix_(*positions)]

    def _unstacked(self, name: str, table: Any, order: str) -> Any:
        """Its rows are labelled by pairs. A pair that it lacks gets zeros in a law, and NaN in a payoff."""
        if table.index.has_duplicates:
            raise ValueError(f"{name} has two rows with the label {table.index[table.index.duplicated()][0]}")
        is_by_row = table.ndim == 1 or table.shape[1] == 1
        cells = table.to_numpy().ravel() if is_by_row else self._table(name, table, "rt")
        levels = (table.index.get_level_values(level) for level in range(2))
        (first, rows), (second, columns) = (self._codes(name, *own) for own in zip(levels, order, strict=False))
        whole = np.full((rows, columns, *cells.shape[1:]), np.nan if is_by_row else 0.0)
        whole[first, second] = cells
        return whole.T if is_by_row and order == "ast" else whole

    def _codes(self, name: str, labels: Any, axis: str) -> tuple[list[int], int]:
        """The number of each label, where they repeat and some may be absent; and how many there are in all."""
        given = [name_of(name, label) for label in labels]
        known = self._known.get(_KINDS[axis])
        if known is None and all(label.isdigit() for label in given) and "0" in given:
            return [int(label) for label in given], max(map(int, given)) + 1
        places = {label: place for place, label in enumerate(known or dict.fromkeys(given))}
        if odd := sorted(set(given) - places.keys()):
            raise ValueError(f"the labels of {name} are not those of the other {_KINDS[axis]}: see {odd[:3]}")
        self._known[_KINDS[axis]] = list(places)
        return [places[label] for label in given], len(places)

    def _positions(self, name: str, labels: Any, axis: str) -> list[int]:
        given = [name_of(name, label) for label in labels]
        numbers = [str(number) for number in range(len(given))]
        if axis not in _KINDS or given == numbers:
            return list(range(len(given)))
        known = numbers if set(given) == set(numbers) else self._known.setdefault(_KINDS[axis], given)
        if known == given or set(known).isdisjoint(given):
            return list(range(len(given)))
        if sorted(known) != sorted(given) or len(set(given)) < len(given):
            odd = sorted(set(known) ^ set(given)) or [label for label in given if given.count(label) > 1]
            raise ValueError(
                f"the labels of {name} are not those of the other {_KINDS[axis]}, each once: see {odd[:3]}"
            )
        places = {label: place for place, label in enumerate(given)}
        return [places[label] for label in known]
