"""Learning from a simulator."""

import json
import time
from dataclasses import dataclass, replace
from typing import Unpack

from . import _native
from ._arguments import Path, is_path, keywords, wrong_type
from ._keywords import LEARN, PROBLEM, typed
from ._model import Model
from ._policy import Policy
from ._problem import Horizon, Problem, ProblemOptions, destinations, problem_inputs, question_from, steps_of
from ._result import Result, unless_interrupted
from ._running import running
from ._simulator import Simulator
from ._values import values_from


class LearnOptions(ProblemOptions, total=False):
    """The flags of `rcmdp learn`."""

    samples: float | None
    epsilon: float | None
    delta: float | None
    zeta: float | None
    strict: bool | None
    pool: bool | None
    seed: int | None
    time_limit: float | None
    policy_out: Path | None
    model_out: Path | None


@dataclass(frozen=True, eq=False, repr=False)
class Learned(Result[Policy]):
    """A learned policy. Its values and `model` are those of the empirical model."""

    true: Result[Policy] | None
    """The policy judged on the table that was drawn from; `None` for a `Simulator`."""
    samples: int
    """The draws for each step, state and action."""
    total_samples: float
    margin: float
    """How far the oracle's thresholds lay on the safe side of those that were asked for; negative if looser."""
    penalty: float | None
    """The oracle's price for a unit of shortfall; `None` for hard constraints."""

    def _can_certify(self) -> bool:
        return False

    def _lines(self) -> list[tuple[str, str]]:
        step = "" if self._problem.question.horizon is None else "step, "
        lines = [("Samples", f"{self.samples} for each {step}state and action; {self.total_samples:.6g} in all")]
        if self.true is not None:
            lines.append(("True reward", f"{self.true.reward:.6g} in the worst case"))
            lines += [("True constraint", str(constraint)) for constraint in self.true.constraints]
        return super()._lines() + lines


def learn(model: Model | Simulator | Path, horizon: Horizon = None, **options: Unpack[LearnOptions]) -> Learned:
    """Draws from every step, state and action of a model or a `Simulator`, and plans on what came up.

    Give `samples`, or `epsilon` and `delta` for as many as the theorems ask; those need a horizon.
    The other keywords are the flags of `rcmdp learn`: `zeta`, `strict`, `pool`, `seed`, `time_limit`, `policy_out`,
    `model_out`, and those that state a
    problem.
    """
    given = keywords("learn", options, LearnOptions)
    started = time.monotonic()
    budget = typed(given, LEARN)
    _native.check_learning(budget | typed(given, PROBLEM), steps_of(horizon) is not None)
    truth = None
    protected = problem_inputs(model, given)
    policy_out, model_out = destinations(
        protected, policy_out=given.get("policy_out"), model_out=given.get("model_out")
    )
    with running(given) as run:
        if isinstance(model, Simulator):
            if "payoff" in given:
                raise ValueError("payoff does not go with a Simulator, whose signals state their kinds")
            for name in {"step_column", "format"} & given.keys():
                raise ValueError(f"{name} does not go with a Simulator, which is no table")
            question = question_from(horizon, given, model._labels(), None)
            sampled = _native.sample_simulator(model._outline(given.get("terminal", [])), question, budget, run)
            empirical = Model._wrap(sampled.model(), model._vocabularies)
        elif isinstance(model, Model) or is_path(model):
            truth = Problem.stated(model, horizon, given)
            question, sampled = truth.question, _native.sample_table(truth.native, budget, run)
            empirical = truth.model._sibling(sampled.model())
        else:
            raise wrong_type("model", "an rcmdp.Model, a path, or a function in an rcmdp.Simulator", model)
        empirical._start, empirical._inputs = question.start, protected
        if model_out is not None:
            empirical.save(model_out)
        values, native, interrupted = sampled.solve(replace(run, spent=time.monotonic() - started))
        policy, true = Policy(native, empirical), None
        if policy_out is not None:
            policy.save(policy_out)
        if truth is not None:
            judged = values_from(_native.evaluate(truth.native, native, run), quietly=True)
            true = Result(**judged, policy=policy, _problem=truth)
    drawn, problem = json.loads(sampled.outline()), Problem(empirical, question)
    learned = Learned(**values_from(values), policy=policy, _problem=problem, true=true, **drawn)
    return unless_interrupted(learned, interrupted)
