"""The type of each keyword that fills the engine's request. Their defaults and their rules are the engine's."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from ._arguments import flag, floats, instance, named, number, whole

_Types: TypeAlias = Mapping[str, Callable[[str, Any], object]]


def _text(name: str, value: object) -> str:
    return instance(name, value, str, "a string")


def _count(name: str, value: object) -> int:
    return whole(name, value, 1)


def _by_signal(name: str, value: object) -> list[tuple[str, float]]:
    given = named(name, value, "{'cost': 0.5}")
    return [(signal, number(f"{name}[{signal!r}]", own)) for signal, own in given.items()]


def _radii(name: str, value: object) -> list[float]:
    radii = floats(name, value)
    if radii.ndim > 1 or not radii.size:
        raise ValueError(f"{name} has shape {radii.shape}, but must be one number, or one for each feature")
    return radii.ravel().tolist()


RUN: _Types = {
    **dict.fromkeys(("backend", "dual"), _text),
    **dict.fromkeys(("no_verify", "memory", "certify", "frontier"), flag),
    **dict.fromkeys(("penalty", "gap", "time_limit"), number),
    "threads": _count,
}
PROBLEM: _Types = {
    **dict.fromkeys(("set", "reach"), _text),
    **dict.fromkeys(("discount", "radius", "confidence", "order"), number),
    **dict.fromkeys(("at_least", "at_most"), _by_signal),
}
LEARN: _Types = {
    **dict.fromkeys(("epsilon", "delta", "zeta"), number),
    **dict.fromkeys(("strict", "pool"), flag),
    "samples": _count,
    "seed": whole,
}
OFFLINE: _Types = {
    **dict.fromkeys(("discount", "ridge", "bonus", "caution", "penalty"), number),
    **dict.fromkeys(("misspecification", "epsilon", "delta"), number),
    **dict.fromkeys(("at_least", "at_most", "worst_value"), _by_signal),
    "radius": _radii,
    "horizon": _count,
    "method": _text,
    "no_subsample": flag,
    "seed": whole,
}


def typed(options: Mapping[str, Any], types: _Types) -> dict[str, Any]:
    """Those of the options that `types` names, as plain Python values."""
    return {name: convert(name, options[name]) for name, convert in types.items() if name in options}
