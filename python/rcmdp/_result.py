"""What a solve or an evaluation returns."""

import json
import math
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, Unpack

from . import _native
from ._arguments import Path, flag, instance, is_path, keywords, whole
from ._frames import frame_of
from ._inspection import Adversary, Episodes, episodes_from, find_adversary
from ._memory import Certificate, MemoryPolicy
from ._model import Model, model_from
from ._places import start_from
from ._policy import Policy
from ._problem import Problem, destinations, inputs
from ._running import RunOptions, running, warn
from ._saving import Record
from ._text import aligned

if TYPE_CHECKING:
    import pandas as pd

P = TypeVar("P", bound=Policy | MemoryPolicy, covariant=True)

_MEANINGS = {
    "relaxed": ": a threshold is missed",
    "infeasible": ": no policy meets the constraints, so this is the safest one",
    "no-feasible-policy-found": ": not proved impossible; this policy violates them least",
    "unbounded": ": the total is infinite; a discount or a horizon would make it finite",
}
# Fields that only some questions have. They are left out of a dict, as they are of the command's JSON.
_OPTIONAL = ("error", "lower_bound")


def _with_error(value: float, error: float | None) -> str:
    return f"{value:.6g}" + (f" (error at most {error:.1e})" if error else "")


def _for_json(fields: dict[str, Any]) -> dict[str, Any]:
    given = {name: own for name, own in fields.items() if own is not None or name not in _OPTIONAL}
    return {name: None if isinstance(own, float) and math.isinf(own) else own for name, own in given.items()}


def _with_numbers(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    """The engine writes infinity as text."""
    return fields | {name: float(fields[name]) for name in names if name in fields}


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
    error: float | None = field(default=None, kw_only=True)
    """With no horizon: a proved bound on the distance of `value` from the truth."""

    def __str__(self) -> str:
        bound, best = ("at least", "highest") if self.sense == "at-least" else ("at most", "lowest")
        verdict = f"{'met' if self.met else 'NOT MET'} ({best} attainable {self.attainable:.6g})"
        return f"{self.name} {_with_error(self.value, self.error)}, {bound} {self.threshold:.12g}: {verdict}"


@dataclass(frozen=True, eq=False, repr=False)
class Values(Record):
    """The fields of the command's JSON."""

    status: Literal["solved", "relaxed", "infeasible", "no-feasible-policy-found", "unbounded"]
    """Only "solved" means that every constraint is met. An infeasible problem raises nothing."""
    reward: float
    """The policy's worst-case objective, in that signal's own sign. It is infinite if the status is "unbounded"."""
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
    error: float | None = field(default=None, kw_only=True)
    """With no horizon: a proved bound on the distance of `reward` from the truth."""
    lower_bound: float | None = field(default=None, kw_only=True)
    """When the objective is minimised, this takes the place of `upper_bound`."""

    @property
    def gap(self) -> float | None:
        """The most that a better policy could gain; `None` unless it is solved and a bound is known."""
        bound = self.lower_bound if self.upper_bound is None else self.upper_bound
        return None if bound is None or self.status != "solved" else abs(bound - self.reward)

    def constraint(self, name: str) -> Constraint:
        """The first constraint on a signal."""
        for constraint in self.constraints:
            if _native.column_key(constraint.name) == _native.column_key(instance("name", name, str, "a string")):
                return constraint
        raise KeyError(f"there is no constraint on {name!r}")

    def to_dict(self) -> dict[str, Any]:
        """The values alone, ready for JSON."""
        values = {name: getattr(self, name) for name in Values.__dataclass_fields__}
        constraints = [_for_json(asdict(own)) for own in self.constraints]
        return _for_json(values) | {"constraints": constraints, "warnings": list(self.warnings)}

    def to_frame(self) -> "pd.DataFrame":
        """A row for the reward, and one for each constraint."""
        rows = [{"name": "reward", "value": self.reward, "error": self.error}, *map(asdict, self.constraints)]
        names = [name for name in Constraint.__dataclass_fields__ if name != "error" or self.error is not None]
        return frame_of({name: [row.get(name) for row in rows] for name in names})

    def _objective(self) -> tuple[str, str]:
        """The heading of the line for `reward`, and what stands before the number."""
        return "Reward", ""

    def _can_certify(self) -> bool:
        return False

    def _lines(self) -> list[tuple[str, str]]:
        lines = [("Status", self.status + _MEANINGS.get(self.status, ""))]
        heading, name = self._objective()
        lines.append((heading, f"{name}{_with_error(self.reward, self.error)} in the worst case"))
        for heading, bound in (("Upper bound", self.upper_bound), ("Lower bound", self.lower_bound)):
            if bound is not None:
                lines.append((heading, f"{bound:.6g}" + (f" (gap {self.gap:.3g})" if self.gap else "")))
        if self.gap_share is not None:
            lines.append(("Gap", _native.describe_gap_share(self.gap_share, self._can_certify())))
        lines += [("Constraint", str(constraint)) for constraint in self.constraints]
        verified = "" if self.verified else "; values in f32, not verified"
        return [*lines, ("Computed", f"in {sum(self.seconds.values()):.2f} s on {self.backend}{verified}")]

    def __repr__(self) -> str:
        return aligned([*self._lines(), *(("Warning", warning) for warning in self.warnings)])


def values_from(text: str, *, quietly: bool = False) -> dict[str, Any]:
    """The fields of `Values`, from the engine's JSON. Its warnings are issued."""
    found = _with_numbers(json.loads(text), "reward", "error")
    constraints = [_with_numbers(own, "value", "attainable", "error") for own in found["constraints"]]
    return {name: found.get(name) for name in Values.__dataclass_fields__} | {
        "constraints": tuple(Constraint(**constraint) for constraint in constraints),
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
        """The worst-case model for the objective, or for a constrained signal, and the states that it exploits."""
        name = self._problem.native.objective() if signal is None else instance("signal", signal, str, "a string")
        with running(keywords("adversary", options, RunOptions)) as run:
            return find_adversary(self._problem, self.policy, name, run)

    def chain(self, signal: str | None = None, **options: Unpack[RunOptions]) -> Model:
        """The Markov chain that the policy induces, with the problem's start and labels, for a model checker.

        Under a box that keeps to the listed moves, a deterministic policy gives a chain with intervals. Any other
        adversary plays its worst case for the objective, or for `signal`. With a horizon the states are "STATE@STEP".
        """
        name = self._problem.native.objective() if signal is None else instance("signal", signal, str, "a string")
        with running(keywords("chain", options, RunOptions)) as run:
            native = _native.chain(self._problem.native, self.policy._core, name, run)
        chain = self.model._sibling(native)
        chain._start = start_from(dict(native.start()), chain._states)
        return chain

    def simulate(
        self,
        under: "Literal['nominal', 'worst-case'] | Model | Adversary | Path" = "nominal",
        *,
        signal: str | None = None,
        episodes: int = 10_000,
        seed: int = 0,
        max_steps: int | None = None,
        record: bool = False,
        log_out: Path | None = None,
        **options: Unpack[RunOptions],
    ) -> Episodes:
        """Plays the policy under the nominal model, the worst case for `signal`, or another model.

        `record` keeps every move for `Episodes.log`, and `log_out` saves them as CSV. With no horizon, `max_steps`
        ends an episode sooner or later than the default does.
        """
        given, record = keywords("simulate", options, RunOptions), flag("record", record)
        limit = None if max_steps is None else whole("max_steps", max_steps, 1)
        rollouts = (whole("episodes", episodes, 1), whole("seed", seed), record or log_out is not None, limit)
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
            horizon = None if question.horizon is None else min(question.horizon, len(world.values))
            asked = question.asked | (world._about_states or {})
            problem = Problem(world.model, replace(question, horizon=horizon, asked=asked))
        elif name != "nominal":
            terminal, kinds = self.model._stated
            alike = {"terminal": terminal, "payoff": dict(kinds)} if is_path(world) else {}
            problem = Problem(model_from("under", world, alike), question)
        with running(given) as run:
            native = _native.simulate(problem.native, policy._core, rollouts, run)
        played = episodes_from(native, problem.model, record, log_file)
        bounds = self._problem.native.bounds() if self._problem.question.ball == "interval" else []
        return replace(played, totals={name: own for name, own in played.totals.items() if name not in bounds})

    def _can_certify(self) -> bool:
        return len(self.constraints) == 1 and self.certificate is None and self._problem.native.is_plain()

    def _objective(self) -> tuple[str, str]:
        asked = self._problem.question.asked
        for keyword, heading in (("maximize", "Maximised"), ("minimize", "Minimised")):
            if keyword in asked:
                return heading, f"{asked[keyword]} "
        return super()._objective()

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
