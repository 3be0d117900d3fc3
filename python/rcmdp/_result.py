"""What a solve or an evaluation returns."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, Unpack

from . import _native
from ._arguments import Path, flag, instance, is_path, keywords, whole
from ._inspection import Adversary, Episodes, episodes_from, find_adversary
from ._memory import Certificate, MemoryPolicy
from ._model import Model, model_from
from ._policy import Policy
from ._problem import Problem, destinations, inputs
from ._running import RunOptions, running, warn
from ._saving import Record
from ._table import frame_of
from ._text import aligned

if TYPE_CHECKING:
    import pandas as pd

P = TypeVar("P", bound=Policy | MemoryPolicy, covariant=True)

_MEANINGS = {
    "relaxed": ": a threshold is missed",
    "infeasible": ": no policy meets the constraints, so this is the safest one",
    "no-feasible-policy-found": ": not proved impossible; this policy violates them least",
}


@dataclass(frozen=True)
class Constraint(Record):
    """How a policy does on one constraint, in the signal's own units and sign."""

    name: str
    sense: Literal["at-least", "at-most"]
    value: float
    """The policy's worst-case total."""
    threshold: float
    attainable: float
    """The best worst-case total that any policy has on this signal alone."""
    met: bool

    def __str__(self) -> str:
        bound, best = ("at least", "highest") if self.sense == "at-least" else ("at most", "lowest")
        verdict = f"{'met' if self.met else 'NOT MET'} ({best} attainable {self.attainable:.6g})"
        return f"{self.name} {self.value:.6g}, {bound} {self.threshold:.12g}: {verdict}"


@dataclass(frozen=True, eq=False, repr=False)
class Values(Record):
    """The fields of the command's JSON."""

    status: Literal["solved", "relaxed", "infeasible", "no-feasible-policy-found"]
    """Only "solved" means that every constraint is met. An infeasible problem raises nothing."""
    reward: float
    """The policy's worst-case reward."""
    upper_bound: float | None
    """No policy that meets the constraints earns more. `None` if no bound is known, or there is no such policy."""
    constraints: tuple[Constraint, ...]
    """The floors, then the caps."""
    backend: str
    adapter: str | None
    verified: bool
    seconds: dict[str, float]
    warnings: tuple[str, ...]
    gap_share: float | None = field(default=None, kw_only=True)
    """`gap` as a share of the span, which is the richest policy's reward less the safest's. It needs a constraint."""

    @property
    def gap(self) -> float | None:
        """The most that a better policy could gain; `None` unless it is solved and a bound is known."""
        return None if self.upper_bound is None or self.status != "solved" else self.upper_bound - self.reward

    def constraint(self, name: str) -> Constraint:
        """The first constraint on a signal."""
        for constraint in self.constraints:
            if _native.column_key(constraint.name) == _native.column_key(instance("name", name, str, "a string")):
                return constraint
        raise KeyError(f"there is no constraint on {name!r}")

    def to_dict(self) -> dict[str, Any]:
        """The values alone, ready for JSON."""
        values = {name: getattr(self, name) for name in Values.__dataclass_fields__}
        return values | {"constraints": [asdict(own) for own in self.constraints], "warnings": list(self.warnings)}

    def to_frame(self) -> "pd.DataFrame":
        """A row for the reward, and one for each constraint."""
        rows = [{"name": "reward", "value": self.reward}, *map(asdict, self.constraints)]
        return frame_of({name: [row.get(name) for row in rows] for name in Constraint.__dataclass_fields__})

    def _can_certify(self) -> bool:
        return False

    def _lines(self) -> list[tuple[str, str]]:
        lines = [("Status", self.status + _MEANINGS.get(self.status, ""))]
        lines.append(("Reward", f"{self.reward:.6g} in the worst case"))
        if self.upper_bound is not None:
            lines.append(("Upper bound", f"{self.upper_bound:.6g}" + (f" (gap {self.gap:.3g})" if self.gap else "")))
        if self.gap_share is not None:
            lines.append(("Gap", _native.describe_gap_share(self.gap_share, self._can_certify())))
        lines += [("Constraint", str(constraint)) for constraint in self.constraints]
        verified = "" if self.verified else "; values in f32, not verified"
        return [*lines, ("Computed", f"in {sum(self.seconds.values()):.2f} s on {self.backend}{verified}")]

    def __repr__(self) -> str:
        return aligned([*self._lines(), *(("Warning", warning) for warning in self.warnings)])


def values_from(text: str, *, quietly: bool = False) -> dict[str, Any]:
    """The fields of `Values`, from the engine's JSON. Its warnings are issued."""
    found = json.loads(text)
    return {name: found[name] for name in Values.__dataclass_fields__} | {
        "constraints": tuple(Constraint(**constraint) for constraint in found["constraints"]),
        "warnings": tuple(map(_native.with_keywords, found["warnings"])) if quietly else warn(found["warnings"]),
    }


@dataclass(frozen=True, eq=False, repr=False)
class Result(Values, Generic[P]):
    """A policy with its worst-case values."""

    policy: P
    _problem: Problem
    certificate: Certificate | None = field(default=None, kw_only=True)
    """Present when `memory`, `certify` or `frontier` was asked for, on a problem with a constraint."""

    @property
    def model(self) -> Model:
        """The model that the values describe."""
        return self._problem.model

    def to_dict(self) -> dict[str, Any]:
        """The values, and those of any certificate, ready for JSON."""
        if (own := self.certificate) is None:
            return super().to_dict()
        return super().to_dict() | {"gap": self.gap, "span": own.span, "reward_with_memory": own.reward_with_memory}

    def adversary(self, signal: str | None = None, **options: Unpack[RunOptions]) -> Adversary:
        """The worst-case model for the reward, or for a constrained signal, and the states that it exploits."""
        name = next(iter(self.model.signals)) if signal is None else instance("signal", signal, str, "a string")
        with running(keywords("adversary", options, RunOptions)) as run:
            return find_adversary(self._problem, self.policy, name, run)

    def simulate(
        self,
        under: "Literal['nominal', 'worst-case'] | Model | Adversary | Path" = "nominal",
        *,
        signal: str | None = None,
        episodes: int = 10_000,
        seed: int = 0,
        record: bool = False,
        log_out: Path | None = None,
        **options: Unpack[RunOptions],
    ) -> Episodes:
        """Plays the policy under the nominal model, the worst case for `signal`, or another model.

        `record` keeps every move for `Episodes.log`, and `log_out` saves them as CSV.
        """
        given, record = keywords("simulate", options, RunOptions), flag("record", record)
        rollouts = (whole("episodes", episodes, 1), whole("seed", seed), record or log_out is not None)
        (log_file,) = destinations(inputs(self.model, under), log_out=log_out)
        name = under if isinstance(under, str) else None
        _native.check_simulated_signal(signal is not None, name == "worst-case")
        # The episodes warn of the keywords that have no effect, so the adversary is not given them.
        shared: RunOptions = {"threads": given.get("threads"), "progress": given.get("progress")}
        world = self.adversary(signal, **shared) if name == "worst-case" else under
        policy: Policy | MemoryPolicy = self.policy
        problem, question = self._problem, self._problem.question.nominal()
        if isinstance(world, Adversary):
            policy = world._stand_in_for(policy)
            problem = Problem(world.model, replace(question, horizon=min(question.horizon, len(world.values))))
        elif name != "nominal":
            terminal, kinds = self.model._stated
            alike = {"terminal": terminal, "payoff": dict(kinds)} if is_path(world) else {}
            problem = Problem(model_from("under", world, alike), question)
        with running(given) as run:
            native = _native.simulate(problem.native, policy._core, rollouts, run)
        return episodes_from(native, problem.model, record, log_file)

    def _can_certify(self) -> bool:
        return len(self.constraints) == 1 and self.certificate is None

    def _lines(self) -> list[tuple[str, str]]:
        start = self._problem.question.start
        uniform = "; start uniform over the non-terminal states" if start is None else ""
        lines = super()._lines()
        # A result that an older release pickled has a certificate but no `gap_share`.
        if self.gap_share is None and self.certificate and self.gap is not None and self.certificate.span > 0:
            lines.append(("Certificate", f"the gap is {self.gap / self.certificate.span:.2%} of the span"))
        return [*lines, ("Policy", f"{self.policy!r}{uniform}")]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with what had been found by then in `result`."""

    def __init__(self, result: Any) -> None:
        super().__init__("what was found so far is in this exception's `result`")
        self.result = result


R = TypeVar("R")


def unless_interrupted(result: R, interrupted: bool) -> R:
    """Ctrl-C must still end the caller's own loop, so a search that it cut short does not simply return."""
    if interrupted:
        raise Interrupted(result)
    return result
