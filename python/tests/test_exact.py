"""With no horizon, the exact value never lies outside the reported bracket. `RCMDP_EXACT_CASES` says how often."""

import math
import os
import random
import warnings
from collections import Counter
from fractions import Fraction

import pytest

import rcmdp

from . import exact

CASES = int(os.environ.get("RCMDP_EXACT_CASES", "400"))
BACKENDS = ["cpu", "reference", "cpu", "cpu", "cpu", "cpu", "reference"]
# What the stand-in for a discount of 1 can shift a value by.
SLACK = Fraction(1, 10**20)


def shares(rng, count):
    """Exact in binary, with some rare and some 0."""
    cuts = sorted(Fraction(rng.randint(0, 16), 16) for _ in range(count - 1))
    if cuts and rng.random() < 0.15:
        cuts[0] = min(cuts[-1] if count > 2 else 1, Fraction(1, 2 ** rng.randint(8, 30)))
    return [high - low for low, high in zip([0, *sorted(cuts)], [*sorted(cuts), Fraction(1)], strict=True)]


def random_rows(rng):
    count, is_periodic = rng.randint(2, 6), rng.random() < 0.15
    payoffs = rng.choice(
        [[0, 0, 0, 1], [0, 0, -1], [1, 2, 3], [-1, -2], [0, 0, 1, -1, -3], [-1, -1, -2, 5], [0, 1, 1000]]
    )
    by_row, ends_pay = rng.random() < 0.5, rng.random() < 0.4
    ends = {state for state in range(1, count) if rng.random() < 0.3}

    def row(state):
        allowed = [other for other in range(count) if not is_periodic or (other - state) % 2] or [state]
        following = rng.sample(allowed, rng.randint(1, min(3, len(allowed))))
        common = rng.choice(payoffs)
        paid = [common if by_row else rng.choice(payoffs) for _ in following]
        paid = [own * (other in ends) for own, other in zip(paid, following, strict=True)] if ends_pay else paid
        return list(zip(following, shares(rng, len(following)), map(Fraction, paid), strict=True))

    return [[] if state in ends else [row(state) for _ in range(rng.randint(1, 3))] for state in range(count)]


def gambler_rows(rng):
    """State 0 starts in the middle. A stake of 0 is a loop that pays nothing."""
    goal, win = rng.randint(3, 7), Fraction(rng.randint(3, 10), 16)
    place = list(range(goal + 1))
    place[0], place[goal // 2] = goal // 2, 0

    def bet(money, stake):
        if stake == 0:
            return [(place[money], Fraction(1), Fraction(0))]
        return [
            (place[money + stake], win, Fraction(money + stake == goal)),
            (place[money - stake], 1 - win, Fraction(0)),
        ]

    stakes = [range(min(money, goal - money) + 1) if 0 < money < goal else [] for money in range(goal + 1)]
    return [[bet(place[state], stake) for stake in stakes[place[state]]] for state in range(goal + 1)]


def haddad_monmege_rows(rng):
    """Each of two arms falls back to the middle half of the time, so iteration creeps for 2^length steps."""
    length, left = rng.randint(2, 22), Fraction(rng.randint(1, 15), 16)
    half = Fraction(1, 2)
    rows = [[[(1, left, Fraction(0)), (length + 1, 1 - left, Fraction(0))]]]
    for arm in (0, length):
        steps = range(arm + 1, arm + length)
        rows += [[[(0, half, Fraction(0)), (state + 1, half, Fraction(state + 1 == length))]] for state in steps] + [[]]
    return rows


def draw(seed):
    rng = random.Random(seed)
    rows = rng.choices([random_rows, gambler_rows, haddad_monmege_rows], [90, 8, 2])[0](rng)
    radius = Fraction(rng.choice([0, 0, 0, 1, 2, 4, 8, 16]), 16) if len(rows) < 9 else Fraction(0)
    case = exact.Case(rows, radius, anywhere=rng.random() < 0.4, sign=rng.choice([1, -1]))
    criterion = rng.choice(["discounted", "total", "total", "until", "average"])
    if criterion == "discounted":
        case.discount = Fraction(rng.choice([0.5, 0.9, 0.99, 0.9999]))
    case.average = criterion == "average"
    if criterion == "until":
        # A loop that pays less than nothing would outweigh the exact solver's stand-in for missing the label.
        case.rows = [[[(following, p, abs(paid)) for following, p, paid in row] for row in own] for own in rows]
        case.until = rng.randrange(1, len(rows))
    if seed % 4 == 3:
        case.set = rng.choice(["linf", "contamination", "cvar"][: 2 + (radius < 1)])
        case.anywhere &= case.set == "contamination"
    return case, rng


def keywords(case):
    return {
        "start": 0,
        "radius": float(case.radius),
        "set": case.set,
        "reach": None if case.set in ("linf", "cvar") else "anywhere" if case.anywhere else "listed",
        "maximize" if case.sign > 0 else "minimize": "reward",
        "discount": float(case.discount),
        "average": case.average,
        "until": case.until,
    }


def model_of(case):
    count = len(case.rows)
    # One more state, which nothing enters and which ends at once, names all the others.
    naming = [(count, 0, state, 1 / count, 0.0) for state in range(count)]
    lines = [
        (state, action, following, float(probability), float(paid))
        for state, rows in enumerate(case.rows)
        for action, row in enumerate(rows)
        for following, probability, paid in row
    ]
    names = ("state", "action", "next_state", "probability", "reward")
    frame = dict(zip(names, map(list, zip(*lines, *naming, strict=True)), strict=True))
    case.rows = [*case.rows, []]
    return rcmdp.Model.from_frame(frame, terminal=count, payoff={"reward": "transition"})


def has_mixed_signs(case):
    payoffs = [paid for rows in case.rows for row in rows for _, _, paid in row]
    return min(payoffs) < 0 < max(payoffs)


def is_right_infinity(case, found, truth):
    """Where a run may gain or lose without end, the engine counts the loss. The limit of discounts need not."""
    return found == truth or (case.sign * found == -math.inf and has_mixed_signs(case))


def check(case, result, truth):
    if math.isinf(truth):
        assert result.status == "unbounded"
        assert is_right_infinity(case, result.reward, truth)
        return "infinite"
    assert abs(Fraction(result.reward) - truth) <= Fraction(result.error) + SLACK, (float(truth), result)
    return "tight" if result.error <= 1e-6 * max(abs(result.reward), 1e-3) else "loose"


def try_case(seed):
    case, rng = draw(seed)
    model, options = model_of(case), keywords(case) | {"backend": BACKENDS[seed % len(BACKENDS)]}
    given = {state: shares(rng, len(rows)) for state, rows in enumerate(case.rows) if rows}
    policy = {state: dict(enumerate(map(float, own))) for state, own in given.items()}

    def solve():
        result, best = rcmdp.solve(model, **options), exact.value(case)
        chosen = {
            state: [Fraction(own) for own in result.policy.to_array()[state, : len(given[state])]] for state in given
        }
        outcome = check(case, result, exact.value(case, chosen))
        bound = result.upper_bound if case.sign > 0 else result.lower_bound
        assert bound is None or case.sign * (Fraction(bound) - best) >= -SLACK, (float(best), result)
        if outcome == "infinite":
            assert is_right_infinity(case, result.reward, best)
            return outcome
        return outcome if abs(result.reward - best) <= 3e-6 * max(abs(result.reward), 1e-3) else "loose"

    for job in (solve, lambda: check(case, rcmdp.evaluate(model, policy, **options), exact.value(case, given))):
        try:
            yield job()
        except ValueError as error:
            mixed, uneven = "payoffs of both signs" in str(error), "not the same everywhere" in str(error)
            assert "state '" in str(error)
            assert mixed or uneven, error
            yield "mixed" if mixed else "uneven"


def test_the_exact_value_lies_within_every_bracket():
    outcomes, loose = Counter(), []
    for seed in range(CASES):
        try:
            with warnings.catch_warnings(action="ignore"):
                found = list(try_case(seed))
        except AssertionError as error:
            pytest.fail(f"seed {seed}: {error}")
        outcomes.update(found)
        loose += [seed] * ("loose" in found)
    print(dict(outcomes), "loose:", loose)
    assert outcomes["tight"] > CASES
    assert outcomes["infinite"] > CASES / 10
    assert outcomes["loose"] + outcomes["mixed"] < CASES / 8
