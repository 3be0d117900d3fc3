"""What counts say about a policy: its totals in drawn models, and radii that were calibrated to them."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING

from . import _native
from ._arguments import Floats
from ._frames import frame_of
from ._running import warn
from ._saving import Record

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Calibration(Record):
    """The radii that `calibrate` found, and how well they did on models that took no part in finding them."""

    probability: float
    radius_scale: float
    """A row of n counts has the radius `radius_scale / n`, around its posterior mean."""
    prior: float
    coverage: float
    """The share of the fresh models in which all the reported values hold."""
    constraints_hold: float | None
    """The share of them in which every constraint is met; `None` if there is none."""
    draws: int
    solves: int


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Record):
    """A policy's expected totals in models that were drawn from the posterior of the counts."""

    totals: dict[str, Floats]
    """For each signal, its expected total in each model."""
    chances: tuple[float, ...]
    """For each of the result's constraints, the share of the models in which it holds."""
    all_hold: float
    """The share in which they all do."""
    prior: float
    warnings: tuple[str, ...]
    _text: str

    @property
    def mean(self) -> dict[str, float]:
        """Each signal's mean over the models."""
        return {name: float(totals.mean()) for name, totals in self.totals.items()}

    @property
    def quantiles(self) -> dict[str, dict[float, float]]:
        """For each signal, the totals at 2.5%, 5%, 25%, 50%, 75%, 95% and 97.5%."""
        return {name: dict(_native.quantiles(totals)) for name, totals in self.totals.items()}

    def to_frame(self) -> "pd.DataFrame":
        """A row for each model, with each signal's total."""
        return frame_of(self.totals)

    def __repr__(self) -> str:
        return self._text


def posterior_from(text: str, totals: list[Floats]) -> Posterior:
    found = json.loads(text)
    return Posterior(
        totals=dict(zip((signal["name"] for signal in found["signals"]), totals, strict=True)),
        chances=tuple(constraint["chance"] for constraint in found["constraints"]),
        all_hold=found["all_hold"],
        prior=found["prior"],
        warnings=warn(found["warnings"]),
        _text=found["text"],
    )
