"""Transitions as columns whose parts are known: those of arrays, of an environment, and of a pickle."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ._arguments import Floats
from ._labels import Column, Vocabulary
from ._source import ReadySource


@dataclass
class Table:
    """One entry for each transition, and what is known beside them."""

    state: Column
    action: Column
    next_state: Column
    weight: Floats
    signals: list[tuple[str, Floats]]
    lacks_reward: bool = False
    counts: bool = False
    # Whether the weights mean nothing, and the laws follow from the signals `lower` and `upper`.
    only_intervals: bool = False
    step: NDArray[np.int64] | None = None
    radius: Floats | None = None
    terminated: NDArray[np.bool_] | None = None
    sample: NDArray[np.int64] | None = None
    # Labels that no transition need mention.
    states: Column | None = None
    actions: Column | None = None
    unusable: list[tuple[str, str]] = field(default_factory=list)
    kinds: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    labels: list[tuple[str, Column]] = field(default_factory=list)
    # What `lower` and `upper` are to it: "offered", "meant" as its default set, or "spent" by an adversary.
    intervals: str = "offered"
    # The column that gave the step, with its value at step 0.
    clock: tuple[str, int] | None = None
    vocabularies: tuple[Vocabulary, Vocabulary] = field(default_factory=lambda: (Vocabulary(), Vocabulary()))

    def source(self) -> ReadySource:
        labels = {"state": self.state, "action": self.action, "next state": self.next_state}
        optional = {name: getattr(self, name) for name in ("step", "radius", "terminated", "sample")}
        given = [(name, column) for name, column in optional.items() if column is not None]

        def place(line: int) -> str:
            cells = (own[1][own[0][line]] if isinstance(own, tuple) else own[line] for own in labels.values())
            return ", ".join(f"{name} '{cell}'" for name, cell in zip(labels, cells, strict=True))

        return ReadySource("the model", [*labels.items(), ("probability", self.weight), *self.signals, *given], place)
