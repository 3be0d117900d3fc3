"""Transitions from NumPy arrays, and from SciPy matrices without making them dense."""

from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._alignment import Alignment
from ._arguments import Floats, floats, instance, wholes
from ._sparse import holds_sparse, is_sparse, repeats_entries, stacked
from ._table import Table

_ORDERS = "'ast' for P[action, state, next_state], as in pymdptoolbox, or 'sat' for P[state, action, next_state]"
_FOR_PAIRS = "if each row is a pair of a state and an action, as in QuantEcon, give s_indices and a_indices"

# For each row of a matrix, its state and its action.
_Pairs: TypeAlias = tuple[NDArray[np.int64], NDArray[np.int64]]


@dataclass
class _Entries:
    """Where the transitions are. `sizes` and `index` have a key for each letter of `order`.

    If they came as one matrix with a row for each state and action, they have the key "r" for that row too.
    """

    order: str
    sizes: dict[str, int]
    index: dict[str, NDArray[Any]]
    probability: Floats
    has_pairs: bool = False
    notices: list[str] = field(default_factory=list)

    def shape(self, axes: str) -> tuple[int, ...]:
        return tuple(self.sizes[axis] for axis in axes)

    def pick(self, array: Floats, axes: str) -> Floats:
        picked: Floats = array[tuple(self.index[axis] for axis in axes)]
        return picked

    def stacked_rows(self) -> NDArray[np.int64]:
        first, second = self.order[0], self.order[1]
        if "r" in self.index:
            return self.index["r"]
        rows: NDArray[np.int64] = self.index[first].astype(np.int64) * self.sizes[second] + self.index[second]
        return rows


def _unboxed(value: Any) -> Any:
    """The matrices in an array of objects, which is how `loadmat` gives a cell array."""
    is_boxed = isinstance(value, np.ndarray) and value.dtype == object and value.size in value.shape
    return list(value.flat) if is_boxed and any(hasattr(part, "ndim") and part.ndim for part in value.flat) else value


def _check_order(order: str) -> None:
    if order not in ("ast", "sat"):
        raise ValueError(f"order is {order!r}, but sparse or stacked matrices take {_ORDERS}")


def _row_labels(shape: tuple[int, ...], rows: int, order: str, pairs: _Pairs | None) -> dict[str, NDArray[Any]]:
    """The state and the action of each row of a stack."""
    states = shape[-1]
    if pairs is not None:
        if len(shape) != 2 or any(own.shape != (rows,) for own in pairs):
            raise ValueError(f"transitions has shape {shape}, but needs one row for each of s_indices and a_indices")
        if min(own.min(initial=0) for own in pairs) < 0 or pairs[0].max(initial=0) >= states:
            raise ValueError(f"s_indices and a_indices count from 0, and transitions has {states} states")
        return {"s": pairs[0], "a": pairs[1]}
    if not (shape[order.index("s")] == states if len(shape) == 3 else len(shape) == 2 and rows % max(states, 1) == 0):
        wanted = "(A, S, S) or (A * S, S)" if order == "ast" else "(S, A, S) or (S * A, S)"
        advice = f"; {_FOR_PAIRS}" if len(shape) == 2 else ""
        raise ValueError(f"transitions has shape {shape}, but order={order!r} means {wanted}{advice}")
    second = states if order == "ast" else rows // max(states, 1)
    places = np.divmod(np.arange(rows, dtype=np.int32 if rows < 2**31 else np.int64), max(second, 1))
    return dict(zip(order[:2], places, strict=True))


def _stacked_entries(transitions: Any, order: str, pairs: _Pairs | None) -> _Entries:
    _check_order(order)
    if holds_sparse(transitions):
        matrix, shape = stacked("transitions", transitions)
        lengths, following, probability = np.diff(matrix.indptr), matrix.indices, floats("transitions", matrix.data)
    else:
        shape, listed = transitions.shape, transitions != 0
        lengths, following, probability = listed.sum(axis=1), np.nonzero(listed)[1], transitions[listed]
    rows = _row_labels(shape, len(lengths), order, pairs)
    sizes = {"s": shape[-1], "a": int(rows["a"].max(initial=-1)) + 1, "t": shape[-1], "r": len(lengths)}
    rows |= {"r": np.arange(len(lengths))} if len(shape) == 2 else {}
    index = {axis: np.repeat(place, lengths) for axis, place in rows.items()}
    return _Entries(order, sizes, {**index, "t": following}, probability, has_pairs=pairs is not None)


def _found_in(transitions: object, order: str, pairs: _Pairs | None) -> _Entries:
    if holds_sparse(transitions):
        return _stacked_entries(transitions, order, pairs)
    array = floats("transitions", transitions)
    if array.ndim == 2:
        return _stacked_entries(array, order, pairs)
    if pairs is not None:
        raise ValueError(f"transitions has shape {array.shape}, but needs one row for each of s_indices and a_indices")
    sizes = dict(zip(order, array.shape, strict=False))
    if array.ndim != len(order) or sizes["s"] != sizes["t"]:
        wanted = ", ".join(order.replace("t", "s").upper())
        is_matlab = array.ndim == 3 and array.shape[0] == array.shape[1]
        advice = "; MATLAB's P(s, t, a) has order='sta'" if is_matlab else ""
        raise ValueError(f"transitions has shape {array.shape}, but order={order!r} means ({wanted}){advice}")
    index = np.nonzero(array)
    return _Entries(order, sizes, dict(zip(order, index, strict=True)), array[index])


def _per_entry(name: str, value: Any, entries: _Entries) -> tuple[Floats, bool]:
    """A number for each transition, and whether it depends on the row alone."""
    if is_sparse(value) and (value.shape == entries.shape("sa") or value.ndim == 1 or 1 in value.shape):
        value = value.toarray()
    if holds_sparse(value):
        _check_order(entries.order)
        matrix, shape = stacked(name, value)
        wanted = (entries.sizes.get("r", entries.sizes["s"] * entries.sizes["a"]), entries.sizes["t"])
        if matrix.shape != wanted or (len(shape) == 3 and shape != entries.shape(entries.order)):
            raise ValueError(f"{name} has shape {shape}, but the transitions stack to {wanted} in their order")
        return floats(name, matrix[entries.stacked_rows(), entries.index["t"]]), False
    array = floats(name, value)
    layouts = ["s", "sa", *(["hsa"] if "h" in entries.order else []), entries.order]
    by_row = ["r", "rt"] if "r" in entries.index else []
    layouts = [*by_row, *layouts] if entries.has_pairs else [*layouts, *by_row]
    # MATLAB has no vectors, only matrices of one row or one column.
    shapes = [array.shape, *([(array.size,)] if array.ndim == 2 and 1 in array.shape else [])]
    for shape, axes in ((shape, axes) for shape in shapes for axes in layouts if shape == entries.shape(axes)):
        if axes == "r" and not entries.has_pairs:
            entries.notices.append(f"the rows were read as {entries.sizes['a']} actions in each state; {_FOR_PAIRS}")
        return entries.pick(array.reshape(shape), axes), "t" not in axes
    known = ", ".join(f"{entries.shape(axes)} for [{', '.join(axes).replace('r', 'row')}]" for axes in layouts)
    raise ValueError(f"{name} has shape {array.shape}, but must have one of: {known}")


def both_bounds(transitions: object, lower: object, upper: object) -> dict[str, object]:
    """`lower` and `upper` by name, if they are given."""
    if (lower is None) != (upper is None):
        raise ValueError("give both lower and upper, or neither")
    if transitions is None and lower is None:
        raise TypeError("transitions may be None only beside lower and upper")
    return {} if lower is None else {"lower": lower, "upper": upper}


def listed_in_any(arrays: dict[str, Any]) -> Any:
    """Of the same kind and shape as these, and above 0 where any has an entry. All are dense, or all CSR."""
    if len({array.shape for array in arrays.values()}) > 1:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise ValueError(f"these must have one shape: {shapes}")
    marks = [
        type(own)((np.ones(len(own.data)), own.indices, own.indptr), own.shape) if is_sparse(own) else own != 0
        for own in arrays.values()
    ]
    return sum(marks[1:], marks[0])


def _entries(arrays: dict[str, Any], order: str, pairs: _Pairs | None) -> _Entries:
    """Where any of these has one, with the probabilities of `transitions` if that is among them."""
    if list(arrays) == ["transitions"]:
        entries = _found_in(arrays["transitions"], order, pairs)
        if zeros := int(np.count_nonzero(entries.probability == 0)):
            listed = f"transitions stores {zeros} zeros, and each lists a successor that the adversary can reach"
            entries.notices.append(f"{listed}; {_native.ABOUT_STORED_ZEROS}")
        return entries
    are_sparse = any(map(holds_sparse, arrays.values()))
    alike = {name: stacked(name, own)[0] if are_sparse else floats(name, own) for name, own in arrays.items()}
    entries = _found_in(listed_in_any(alike), order, pairs)
    if "transitions" in alike:
        return replace(entries, probability=_per_entry("transitions", alike["transitions"], entries)[0])
    return entries


def pairs_from(s_indices: object, a_indices: object) -> _Pairs | None:
    if (s_indices is None) != (a_indices is None):
        raise ValueError("give both s_indices and a_indices, or neither")
    return None if s_indices is None else (wholes("s_indices", s_indices), wholes("a_indices", a_indices))


def _about_repeats(name: str, value: object, transitions: object) -> list[str]:
    """Beside repeated transitions, each repeated payoff belongs to one of them, and their sum would be wrong."""
    if not repeats_entries(value):
        return []
    if repeats_entries(transitions):
        raise ValueError(
            f"transitions and {name} both repeat entries, and SciPy would add up the payoffs; give the list of moves "
            "to Model.from_frame, or call sum_duplicates() if they are meant to add"
        )
    return [f"{name} repeats entries, which were added up; call sum_duplicates() if that is meant"]


def from_arrays(
    laws: dict[str, object], order: object, signals: dict[str, object], radius: object, pairs: _Pairs | None
) -> Table:
    """`laws` has the transitions, the two bounds, or all three. `signals` starts with the reward."""
    axes = instance("order", order, str, _ORDERS).lower()
    if sorted(axes.replace("h", "", 1)) != sorted("sat"):
        raise ValueError(f"order is {axes!r}; use {_ORDERS}, with an 'h' for an axis of steps")
    alignment, first = Alignment(), next(iter(laws.values()))

    def aligned(name: str, value: object, *, is_law: bool) -> Any:
        if pairs is not None:
            return alignment.by_row(value, first)
        return alignment.apply(name, _unboxed(value), axes, is_law=is_law)

    laws = {name: aligned(name, own, is_law=True) for name, own in laws.items()}
    entries = _entries(laws, axes, pairs)
    if not entries.probability.size:
        raise ValueError("transitions has no entry above 0")

    def per_entry(name: str, given: object) -> tuple[Floats, bool]:
        value = aligned(name, given, is_law=False)
        entries.notices += _about_repeats(name, value, laws.get("transitions"))
        return _per_entry(name, value, entries)

    table = Table(
        state=entries.index["s"],
        action=entries.index["a"],
        next_state=entries.index["t"],
        weight=entries.probability,
        signals=[],
        only_intervals="transitions" not in laws,
        step=entries.index.get("h"),
        states=np.arange(entries.sizes["s"]),
        actions=np.unique(pairs[1]) if pairs else np.arange(entries.sizes["a"]),
    )
    for name, value in signals.items():
        payoffs, by_row = per_entry(f"signals[{name!r}]" if table.signals else name, value)
        table.signals.append((name, payoffs))
        table.kinds.update({name: "row"} if by_row else {})
    table.signals += [(name, _per_entry(name, own, entries)[0]) for name, own in laws.items() if name != "transitions"]
    if radius is not None:
        table.radius, _ = per_entry("radius", radius)
    if np.isnan(table.weight).any():
        # The row of a forbidden action is often 0 / 0.
        table.weight = np.where(np.isnan(table.weight) & np.isneginf(table.signals[0][1]), 1.0, table.weight)
    table.notices += dict.fromkeys(entries.notices + alignment.notices())
    return table
