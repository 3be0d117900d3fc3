"""SciPy's matrices, stacked into one with a row for each state and action."""

import sys
from typing import Any

from ._arguments import floats

# These formats fill whole blocks or diagonals, so their zeros were never listed by anyone.
_PADDED = ("bsr", "dia")


def is_sparse(value: object) -> bool:
    # Nothing is sparse unless SciPy has been imported.
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(value))


def _parts(value: Any) -> list[Any]:
    return [part for part in (value if isinstance(value, list | tuple) else [value]) if is_sparse(part)]


def holds_sparse(value: object) -> bool:
    return bool(_parts(value))


def repeats_entries(value: object) -> bool:
    """Whether some place is given twice. SciPy takes the sum."""
    for part in _parts(value):
        if not getattr(part, "has_canonical_format", True):
            summed = part.copy()
            summed.sum_duplicates()
            if summed.nnz < part.nnz:
                return True
    return False


def without_padding(matrix: Any) -> Any:
    if matrix.format not in _PADDED:
        return matrix
    rows = matrix.tocsr(copy=True)
    rows.eliminate_zeros()
    return rows


def stacked(name: str, value: Any) -> tuple[Any, tuple[int, ...]]:
    """One CSR matrix with a column for each next state, and the shape that it was given in."""
    from scipy import sparse

    if is_sparse(value):
        shape, whole = value.shape, value.reshape((-1, value.shape[-1])) if value.ndim == 3 else without_padding(value)
    else:
        parts = [without_padding(part) if is_sparse(part) else sparse.csr_array(floats(name, part)) for part in value]
        if len({part.shape for part in parts}) > 1:
            raise ValueError(f"{name} has matrices of different shapes: {sorted({part.shape for part in parts})}")
        shape, whole = (len(parts), *parts[0].shape), sparse.vstack(parts, format="csr")
    whole = sparse.csr_array(whole)
    try:
        whole.check_format()
    except ValueError as error:
        raise ValueError(f"{name} is a damaged matrix: {error}") from None
    return whole, shape
