"""The robust operator on arrays, for code that keeps its own values."""

from dataclasses import dataclass
from typing import Any, Literal, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import Floats, flag, floats, keywords
from ._arrays import both_bounds, listed_in_any
from ._keywords import PROBLEM, typed
from ._running import RunOptions, run_from
from ._sparse import is_sparse, without_padding


class SetOptions(RunOptions, total=False):
    """The set around each row."""

    set: str | None
    radius: Any
    reach: Literal["anywhere", "listed"] | str | None
    order: float | None
    coordinates: Any
    lower: Any
    upper: Any


@dataclass(frozen=True)
class Batch:
    """Compressed sparse rows, and their sets."""

    outcomes: int
    first_entry: NDArray[np.uintp]
    next: NDArray[np.uint32]
    probability: Floats | None
    bounds: tuple[Floats, Floats] | None
    ball: str
    radius: float
    radii: Floats | None
    coordinates: Floats | None


def _as_sparse(name: str, value: Any) -> Any:
    from scipy import sparse

    matrix = sparse.csr_array(without_padding(value) if is_sparse(value) else floats(name, value))
    if matrix.ndim != 2:
        raise ValueError(f"{name} has shape {matrix.shape}, but sparse rows must be a matrix")
    try:
        matrix.check_format()
    except ValueError as error:
        raise ValueError(f"{name} is a damaged matrix: {error}") from None
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _compressed(arrays: dict[str, Any]) -> tuple[NDArray[Any], NDArray[Any], dict[str, Floats]]:
    """The first entry of each row, the outcome of each entry, and each array's number there."""
    first = next(iter(arrays.values()))
    if len(arrays) == 1 and is_sparse(first):
        return first.indptr, first.indices, {name: floats(name, own.data) for name, own in arrays.items()}
    listed = listed_in_any(arrays).reshape(-1, first.shape[-1])
    rows, outcomes = listed.nonzero()
    numbers = {name: floats(name, own.reshape(listed.shape)[rows, outcomes]) for name, own in arrays.items()}
    return np.searchsorted(rows, np.arange(listed.shape[0] + 1)), outcomes, numbers


def _radii(value: object, shape: tuple[int, ...]) -> Floats:
    radii = floats("radius", value)
    if radii.shape != shape:
        raise ValueError(f"radius has shape {radii.shape}, but must be one number or have the shape {shape}")
    return radii.ravel()


def _points(value: object, outcomes: int) -> Floats:
    points = floats("coordinates", value)
    if points.ndim not in (1, 2) or len(points) != outcomes:
        raise ValueError(f"coordinates has shape {points.shape}, but must have a point for each of {outcomes} outcomes")
    return points.reshape(outcomes, -1)


class PreparedRows:
    """Rows that are checked and laid out once, for many calls of `worst_case`. It takes that function's keywords."""

    def __init__(self, transitions: Any, **options: Unpack[SetOptions]) -> None:
        given = keywords("worst_case", options, SetOptions)
        bounds = both_bounds(transitions, given.get("lower"), given.get("upper"))
        arrays = ({} if transitions is None else {"transitions": transitions}) | bounds
        self._is_sparse = any(map(is_sparse, arrays.values()))
        alike = {name: (_as_sparse if self._is_sparse else floats)(name, own) for name, own in arrays.items()}
        self._shape: tuple[int, ...] = next(iter(alike.values())).shape
        if not self._shape or 0 in self._shape:
            raise ValueError(f"{next(iter(alike))} has shape {self._shape}, but must hold at least one law")
        has_radii = isinstance(given.get("radius"), list | tuple) or getattr(given.get("radius"), "ndim", 0) > 0
        radii = _radii(given.pop("radius"), self._shape[:-1]) if has_radii else None
        stated = typed(({"set": "interval"} if bounds else {}) | given, PROBLEM)
        ball, radius, _ = _native.settle_problem(stated, True, "coordinates" in given, [])
        first_entry, outcomes, numbers = _compressed(alike)
        batch = Batch(
            outcomes=self._shape[-1],
            first_entry=first_entry.astype(np.uintp),
            next=outcomes.astype(np.uint32),
            probability=numbers.get("transitions"),
            bounds=(numbers["lower"], numbers["upper"]) if bounds else None,
            ball=ball,
            radius=radius,
            radii=radii,
            coordinates=_points(given["coordinates"], self._shape[-1]) if "coordinates" in given else None,
        )
        self._core = _native.PreparedRows(batch, run_from(given))

    @overload
    def worst_case(self, values: Any, *, laws: Literal[False] = False) -> Floats: ...
    @overload
    def worst_case(self, values: Any, *, laws: Literal[True]) -> tuple[Floats, Any]: ...
    def worst_case(self, values: Any, *, laws: bool = False) -> Floats | tuple[Floats, Any]:
        """The lowest mean of `values` over the set of each row, and on request the laws that attain it."""
        vector = floats("values", values)
        if vector.shape != self._shape[-1:]:
            raise ValueError(f"values has shape {vector.shape}, but the rows have {self._shape[-1]} outcomes")
        worst = self._core.worst_case(vector).reshape(self._shape[:-1])
        return (worst, self._laws(vector)) if flag("laws", laws) else worst

    def _laws(self, values: Floats) -> Any:
        probability, outcomes, first_entry = self._core.worst_laws(values)
        if self._is_sparse:
            from scipy import sparse

            return sparse.csr_array((probability, outcomes, first_entry), (self._shape[0], self._shape[1]))
        dense = np.zeros((len(first_entry) - 1, self._shape[-1]))
        dense[np.repeat(np.arange(len(dense)), np.diff(first_entry)), outcomes] = probability
        return dense.reshape(self._shape)


@overload
def worst_case(
    transitions: Any, values: Any, *, laws: Literal[False] = False, **options: Unpack[SetOptions]
) -> Floats: ...
@overload
def worst_case(
    transitions: Any, values: Any, *, laws: Literal[True], **options: Unpack[SetOptions]
) -> tuple[Floats, Any]: ...
def worst_case(transitions: Any, values: Any, *, laws: Any = False, **options: Unpack[SetOptions]) -> Any:
    """The lowest mean of `values` over the set around each law in `transitions`.

    `transitions` is an array with the outcomes along its last axis, or a SciPy matrix, and the result has its shape
    less that axis. `radius` is one number, or has that shape too. `lower` and `upper` are laid out as `transitions` is,
    which may then be `None`. With `laws=True` the worst laws come second, dense or sparse as the rows were.

    It computes in f64, or with `no_verify=True` in f32. `PreparedRows` keeps the layout between calls.
    """
    return PreparedRows(transitions, **options).worst_case(values, laws=laws)
