"""Checks of single arguments. Each takes the argument's name first, for its error."""

import difflib
import numbers
import os
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias, TypeGuard, TypeVar

import numpy as np
from numpy.typing import NDArray

Path: TypeAlias = str | os.PathLike[str]
Floats: TypeAlias = NDArray[np.float64]
T = TypeVar("T")


def wrong_type(name: str, expected: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {expected}, not {type(value).__name__} {reprlib.repr(value)}")


def instance(name: str, value: object, kind: type[T], expected: str) -> T:
    if not isinstance(value, kind):
        raise wrong_type(name, expected, value)
    return value


def number(name: str, value: object) -> float:
    if isinstance(value, np.ndarray) and value.shape == ():
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise wrong_type(name, "a number", value)
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} is too large to be a number") from None


def whole(name: str, value: object, least: int = 0) -> int:
    """A whole number, which may be written as `1e6`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise wrong_type(name, "a whole number", value)
    found: Any = value
    if not (least <= found < 2**64 and found == int(found)):
        raise ValueError(f"{name} is {reprlib.repr(value)}, but must be a whole number from {least} to 1.8e19")
    return int(found)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise wrong_type(name, "True or False", value)
    return bool(value)


def is_path(value: object) -> TypeGuard[Path]:
    return isinstance(value, str | os.PathLike)


def path(name: str, value: Any) -> str:
    if not is_path(value):
        raise wrong_type(name, "a path", value)
    return os.fsdecode(value)


def optional_path(name: str, value: object) -> str | None:
    return None if value is None else path(name, value)


def named(name: str, value: object, example: str) -> dict[str, Any]:
    """A mapping from strings; `None` is an empty one."""
    if value is None:
        return {}
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise wrong_type(name, f"a dict such as {example}", value)
    return dict(value)


def items(name: str, value: object) -> list[Any]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        raise wrong_type(name, "a list", value)
    return list(value)


def _is_masked(value: object) -> bool:
    if isinstance(value, np.ndarray) and (value.dtype != object or np.ma.is_masked(value)):
        return bool(np.ma.is_masked(value))
    parts: Any = value.ravel() if isinstance(value, np.ndarray) else value if isinstance(value, list | tuple) else ()
    may_hold_one = any(issubclass(kind, list | tuple | np.ndarray) for kind in set(map(type, parts)))
    return may_hold_one and any(map(_is_masked, parts))


def refuse_masks(name: str, value: object) -> None:
    """NumPy would use the numbers behind a mask, even one deep within lists."""
    if _is_masked(value):
        raise ValueError(f"{name} has masked entries; fill them in, with a reward of -inf where an action is forbidden")


def floats(name: str, value: object) -> Floats:
    """An array of any shape. NumPy alone would read text as numbers, and drop masks and imaginary parts."""
    refuse_masks(name, value)
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    is_real = array.dtype.kind == "O" and all(isinstance(item, numbers.Real | np.bool_) for item in array.flat)
    if array.dtype.kind not in "biuf" and not is_real:
        raise wrong_type(name, "an array of real numbers", value)
    try:
        return np.require(array, np.float64, "A")
    except OverflowError:
        raise ValueError(f"{name} holds a number that is too large") from None


def wholes(name: str, value: object) -> NDArray[np.int64]:
    array = floats(name, value)
    odd = array[~((np.abs(array) < 2**53) & (array == np.round(array)))]
    if odd.size:
        raise ValueError(f"{name} holds {odd[0]}, which is not a whole number")
    return array.astype(np.int64)


def flags(name: str, value: object) -> NDArray[np.bool_]:
    array = floats(name, value)
    odd = array[(array != 0) & (array != 1)]
    if odd.size:
        raise ValueError(f"{name} holds {odd[0]}, which is not true, false, 1 or 0")
    return array.astype(np.bool_)


def keywords(function: str, given: Mapping[str, object], known: type) -> dict[str, Any]:
    """The keywords that are not `None`. Each must be a key of the `TypedDict` called `known`."""
    names = list(known.__annotations__)
    for name in given:
        if name not in names:
            advice = "".join(f"; did you mean '{close}'?" for close in difflib.get_close_matches(name, names, 1))
            raise TypeError(f"{function}() got an unexpected keyword argument '{name}'{advice}")
    return {name: value for name, value in given.items() if value is not None}
