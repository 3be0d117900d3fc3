"""Solving and evaluating on a known model."""

from typing import Any, Unpack

from . import _native
from ._arguments import Path, keywords
from ._memory import MemoryPolicy, certificate_from
from ._model import Model
from ._policy import Policy, policy_from
from ._problem import Problem, ProblemOptions, destinations, problem_inputs
from ._result import Result, unless_interrupted, values_from
from ._running import SearchOptions, running


class SolveOptions(ProblemOptions, SearchOptions, total=False):
    """The flags of `rcmdp solve`."""

    frontier: bool | None
    frontier_out: Path | None
    policy_out: Path | None


def solve(model: Model | Path, horizon: int, **options: Unpack[SolveOptions]) -> Result[Any]:
    """Finds the policy with the best worst-case reward that meets the constraints.

    The keywords are the flags of `rcmdp solve`, with underscores for hyphens:

    - the adversary: `set`, `radius`, `confidence`, `reach`, `order`, `coordinates`;
    - the episode: `start`, `discount`, `terminal`, `payoff`;
    - the constraints: `at_least={"utility": 2}`, `at_most={"cost": 0.5}`, `penalty`;
    - the certificate: `memory`, `certify`, `gap`, `frontier_out`, or `frontier` to keep it here;
    - the computation: `backend`, `dual`, `threads`, `no_verify`, `time_limit`, `progress`, `policy_out`.

    Ctrl-C raises `Interrupted`, whose `result` has the best policy so far.
    """
    given = keywords("solve", options, SolveOptions)
    files = {name: given.get(name) for name in ("policy_out", "frontier_out")}
    policy_out, frontier_out = destinations(problem_inputs(model, given), **files)
    problem = Problem.stated(model, horizon, given)
    policy: Policy | MemoryPolicy
    with running(given) as run:
        if given.get("memory"):
            values, with_memory, interrupted = _native.solve_with_memory(problem.native, frontier_out, run)
            policy = MemoryPolicy(with_memory, problem.model._vocabularies[1])
        else:
            values, markov, interrupted = _native.solve(problem.native, frontier_out, run)
            policy = Policy(markov, problem.model)
    if policy_out is not None:
        policy.save(policy_out)
    result = Result(**values_from(values), policy=policy, _problem=problem, certificate=certificate_from(values))
    return unless_interrupted(result, interrupted)


def evaluate(model: Model | Path, policy: Any, horizon: int, **options: Unpack[ProblemOptions]) -> Result[Any]:
    """Gives the worst-case values of a policy. The keywords are those of `solve` that state a problem.

    `policy` is a policy that rcmdp returned, the path of a saved one, a frame with the columns of its file, a dict
    from each state to an action or to a dict of probabilities, or an array. An array of floats holds probabilities
    by `[state, action]` or `[step, state, action]`; any other holds actions by `[state]` or `[step, state]`.
    """
    given = keywords("evaluate", options, ProblemOptions)
    problem = Problem.stated(model, horizon, given)
    judged = policy_from(policy, problem)
    with running(given) as run:
        values = _native.evaluate(problem.native, judged._core, run)
    return Result(**values_from(values), policy=judged, _problem=problem)
