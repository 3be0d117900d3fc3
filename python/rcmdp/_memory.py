"""Policies with memory, and the certificate that comes with them."""

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from . import _arguments, _native
from ._agent import Actor
from ._arguments import Path
from ._frames import frame_of
from ._labels import Vocabulary, name_of
from ._saving import Record, checked, stamped

if TYPE_CHECKING:
    import pandas as pd


class MemoryPolicy(Actor):
    """A policy with a finite memory. Its `agent` keeps that memory, and needs no model."""

    def __init__(self, native: _native.MemoryPolicy, actions: Vocabulary) -> None:
        self._core, self._actions = native, actions

    @classmethod
    def read(cls, path: Path) -> Self:
        """Reads a saved policy."""
        return cls(_native.MemoryPolicy.read(_arguments.path("path", path)), Vocabulary())

    @property
    def steps(self) -> Any:
        """The number of steps that it covers; `None` if there is no last one."""
        return self._core.steps()

    @property
    def memory_size(self) -> int:
        """The most memories that it has in one state at one step. At 1 it is a Markov policy."""
        return self._core.memory_size()

    def _choose(self, step: int, state: Any, memory: Any, random: np.random.Generator) -> tuple[Any, Any]:
        name = name_of("state", state)
        if memory is None:
            memory = self._core.start(name, int(random.integers(2**63)))
        else:
            memory.observe(name)
        action = memory.act()
        if action is None:
            raise ValueError(f"state {state!r} is terminal, so there is no action to take")
        return self._actions.label(action), memory

    def save(self, path: Path) -> None:
        """Writes the JSON file that `evaluate` reads."""
        self._core.write(self._destination(path))

    def __getstate__(self) -> dict[str, Any]:
        return stamped({"saved": self._core.saved(), "actions": self._actions.originals})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._core, self._actions = _native.MemoryPolicy(checked(state)["saved"]), Vocabulary(state["actions"])

    def __repr__(self) -> str:
        steps = "no last step" if self.steps is None else f"{self.steps} steps"
        return f"<rcmdp.MemoryPolicy: {steps}, up to {self.memory_size} memories in a state>"


@dataclass(frozen=True)
class Certificate(Record):
    """What stands behind a tight `upper_bound`, which holds for every policy, with memory or without."""

    span: float
    """The reward of the richest policy less that of the safest, as a scale for the gap."""
    reward_with_memory: float | None
    """A reward that a policy with memory attains within the constraint; `None` if none can."""
    _frontier: list[dict[str, float]] = field(repr=False)

    def frontier(self) -> "pd.DataFrame":
        """For each `threshold`, a `reward` that a policy with memory attains, and an `upper_bound`."""
        if not self._frontier:
            raise ValueError("the frontier was not asked for; solve with frontier=True")
        return frame_of({name: [point[name] for point in self._frontier] for name in self._frontier[0]})


def certificate_from(text: str) -> Certificate | None:
    found = json.loads(text)
    return (
        Certificate(found["span"], found["reward_with_memory"], found.get("frontier", [])) if "span" in found else None
    )
