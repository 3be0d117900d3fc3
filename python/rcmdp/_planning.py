"""Solving and evaluating on a known model."""

from typing import Any, Unpack

from . import _native
from ._arguments import Path, keywords
from ._memory import MemoryPolicy, certificate_from
from ._model import Model
from ._policy import Policy, policy_from
from ._problem import Horizon, Problem, ProblemOptions, destinations, inputs, problem_inputs
from ._result import Result, unless_interrupted, values_from
from ._running import SearchOptions, running


class SolveOptions(ProblemOptions, SearchOptions, total=False):
    """The flags of `rcmdp solve`."""

    frontier: bool | None
    frontier_out: Path | None
    policy_out: Path | None
    chain_out: Path | None


class EvaluateOptions(ProblemOptions, total=False):
    """The flags of `rcmdp evaluate`."""

    chain_out: Path | None


def solve(model: Model | Path, horizon: Horizon = None, **options: Unpack[SolveOptions]) -> Result[Any]:
    """Finds the policy with the best worst-case reward that meets the constraints.

    With no `horizon`, totals are discounted or run until the episode ends. The keywords are the flags of
    `rcmdp solve`, with underscores for hyphens:

    - what is counted: `maximize`, `minimize`, `average`, `tolerance`, `label={"failed": [3, 4]}`, `until`,
      `end_values={"reward": {"sold": 10}}`, and `discount` or `discount_rate`, each one value or a dict by signal;
    - the adversary: `set`, `radius`, `confidence`, `reach`, `order`, `coordinates`;
    - the episode: `start`, `terminal`, `payoff`, `step_column`, `format`;
    - the constraints: `at_least={"utility": 2}`, `at_most={"cost": 0.5}`, `penalty`;
    - the certificate: `memory`, `certify`, `gap`, `frontier_out`, or `frontier` to keep it here;
    - the computation: `backend`, `dual`, `threads`, `no_verify`, `time_limit`, `progress`, `policy_out`, `chain_out`.

    Ctrl-C raises `Interrupted`, whose `result` has the best policy so far.
    """
    given = keywords("solve", options, SolveOptions)
    files = {name: given.get(name) for name in ("policy_out", "frontier_out", "chain_out")}
    protected = problem_inputs(model, given)
    policy_out, frontier_out, chain_out = destinations(protected, **files)
    problem = Problem.stated(model, horizon, given)
    policy: Policy | MemoryPolicy
    with running(given) as run:
        if given.get("memory"):
            values, with_memory, interrupted = _native.solve_with_memory(problem.native, frontier_out, run)
            policy = MemoryPolicy(with_memory, problem.model._vocabularies[1])
        else:
            values, markov, interrupted = _native.solve(problem.native, frontier_out, run)
            policy = Policy(markov, problem.model)
    policy._inputs = protected
    if policy_out is not None:
        policy.save(policy_out)
    result = Result(**values_from(values), policy=policy, _problem=problem, certificate=certificate_from(values))
    if chain_out is not None:
        result.chain().save(chain_out)
    return unless_interrupted(result, interrupted)


def evaluate(
    model: Model | Path, policy: Any, horizon: Horizon = None, **options: Unpack[EvaluateOptions]
) -> Result[Any]:
    """Gives the worst-case values of a policy. The keywords are those of `solve` that state a problem.

    `policy` is a policy that rcmdp returned, the path of a saved one, a frame with the columns of its file, a dict
    from each state to an action or to a dict of probabilities, or an array. An array of floats holds probabilities
    by `[state, action]` or `[step, state, action]`; any other holds actions by `[state]` or `[step, state]`.
    """
    given = keywords("evaluate", options, EvaluateOptions)
    (chain_out,) = destinations(problem_inputs(model, given) + inputs(policy), chain_out=given.get("chain_out"))
    problem = Problem.stated(model, horizon, given)
    judged = policy_from(policy, problem)
    with running(given) as run:
        values = _native.evaluate(problem.native, judged._core, run)
    result = Result(**values_from(values), policy=judged, _problem=problem)
    if chain_out is not None:
        result.chain().save(chain_out)
    return result
