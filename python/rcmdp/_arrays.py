"""Transitions from NumPy arrays, and from SciPy matrices without making them dense."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import Floats, floats, instance
from ._table import Table

_ORDERS = "'ast' for P[action, state, next_state], as in pymdptoolbox, or 'sat' for P[state, action, next_state]"


@dataclass
class _Entries:
    """Where the transitions are. `sizes` and `index` have a key for each letter of `order`."""

    order: str
    sizes: dict[str, int]
    index: dict[str, NDArray[Any]]
    probability: Floats

    def shape(self, axes: str) -> tuple[int, ...]:
        return tuple(self.sizes[axis] for axis in axes)

    def pick(self, array: Floats, axes: str) -> Floats:
        picked: Floats = array[tuple(self.index[axis] for axis in axes)]
        return picked

    def stacked_rows(self) -> NDArray[np.int64]:
        first, second = self.order[0], self.order[1]
        rows: NDArray[np.int64] = self.index[first].astype(np.int64) * self.sizes[second] + self.index[second]
        return rows


def _is_sparse(value: object) -> bool:
    # Nothing is sparse unless SciPy has been imported.
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(value))


def _is_sparse_list(value: object) -> bool:
    is_objects = isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
    parts: Any = value if isinstance(value, list | tuple) or is_objects else ()
    return any(map(_is_sparse, parts))


def _stack(name: str, value: Any, order: str) -> Any:
    """One CSR matrix with a row for each state and action, and a column for each next state."""
    from scipy import sparse

    if order not in ("ast", "sat"):
        raise ValueError(f"order is {order!r}, but sparse matrices take {_ORDERS}")
    if _is_sparse(value):
        shape, stacked = value.shape, value.reshape((-1, value.shape[-1])) if value.ndim == 3 else value
    else:
        parts = [part if _is_sparse(part) else sparse.csr_array(floats(name, part)) for part in value]
        if len({part.shape for part in parts}) > 1:
            raise ValueError(f"{name} has matrices of different shapes: {sorted({part.shape for part in parts})}")
        shape, stacked = (len(parts), *parts[0].shape), sparse.vstack(parts, format="csr")
    states = shape[-1]
    if not (
        shape[order.index("s")] == states if len(shape) == 3 else len(shape) == 2 and shape[0] % max(states, 1) == 0
    ):
        wanted = "(A, S, S) or (A * S, S)" if order == "ast" else "(S, A, S) or (S * A, S)"
        raise ValueError(f"{name} has shape {shape}, but order={order!r} means {wanted}")
    stacked = sparse.csr_array(stacked)
    try:
        stacked.check_format()
    except ValueError as error:
        raise ValueError(f"{name} is a damaged matrix: {error}") from None
    return stacked


def _sparse_entries(transitions: object, order: str) -> _Entries:
    stacked = _stack("transitions", transitions, order)
    rows, states = stacked.shape
    sizes = {"s": states, "a": rows // max(states, 1), "t": states}
    places = np.divmod(np.arange(rows, dtype=np.int32 if rows < 2**31 else np.int64), max(sizes[order[1]], 1))
    lengths = np.diff(stacked.indptr)
    index = {axis: np.repeat(place, lengths) for axis, place in zip(order[:2], places, strict=True)}
    return _Entries(order, sizes, {**index, "t": stacked.indices}, floats("transitions", stacked.data))


def _dense_entries(transitions: object, order: str) -> _Entries:
    array = floats("transitions", transitions)
    sizes = dict(zip(order, array.shape, strict=False))
    if array.ndim != len(order) or sizes["s"] != sizes["t"]:
        wanted = ", ".join(order.replace("t", "s").upper())
        raise ValueError(f"transitions has shape {array.shape}, but order={order!r} means ({wanted})")
    index = np.nonzero(array)
    return _Entries(order, sizes, dict(zip(order, index, strict=True)), array[index])


def _per_entry(name: str, value: Any, entries: _Entries) -> tuple[Floats, bool]:
    """A number for each transition, and whether it depends on the row alone."""
    if _is_sparse(value) and value.shape in (entries.shape("s"), entries.shape("sa")):
        value = value.toarray()
    if _is_sparse(value) or _is_sparse_list(value):
        stacked = _stack(name, value, entries.order)
        wanted = (entries.sizes["s"] * entries.sizes["a"], entries.sizes["t"])
        if stacked.shape != wanted:
            raise ValueError(f"{name} stacks to the shape {stacked.shape}, but the transitions to {wanted}")
        return floats(name, stacked[entries.stacked_rows(), entries.index["t"]]), False
    array = floats(name, value)
    layouts = ["s", "sa", *(["hsa"] if "h" in entries.order else []), entries.order]
    for axes in layouts:
        if array.shape == entries.shape(axes):
            return entries.pick(array, axes), "t" not in axes
    known = ", ".join(f"{entries.shape(axes)} for [{', '.join(axes)}]" for axes in layouts)
    raise ValueError(f"{name} has shape {array.shape}, but must have one of: {known}")


def from_arrays(transitions: object, order: object, signals: dict[str, object], radius: object) -> Table:
    """`signals` starts with the reward."""
    order = instance("order", order, str, _ORDERS).lower()
    if sorted(order.replace("h", "", 1)) != sorted("sat"):
        raise ValueError(f"order is {order!r}; use {_ORDERS}, with an 'h' for an axis of steps")
    is_sparse = _is_sparse(transitions) or _is_sparse_list(transitions)
    entries = _sparse_entries(transitions, order) if is_sparse else _dense_entries(transitions, order)
    if not entries.probability.size:
        raise ValueError("transitions has no entry above 0")
    table = Table(
        state=entries.index["s"],
        action=entries.index["a"],
        next_state=entries.index["t"],
        weight=entries.probability,
        signals=[],
        step=entries.index.get("h"),
        states=np.arange(entries.sizes["s"]),
        actions=np.arange(entries.sizes["a"]),
    )
    for name, value in signals.items():
        payoffs, by_row = _per_entry(f"signals[{name!r}]" if table.signals else name, value, entries)
        table.signals.append((name, payoffs))
        table.kinds.update({name: "row"} if by_row else {})
    if radius is not None:
        table.radius, _ = _per_entry("radius", radius, entries)
    return table
