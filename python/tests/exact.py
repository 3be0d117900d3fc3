"""Problems with no horizon in exact rationals, under TV or a box. It shares nothing with the engine.

Every criterion is the limit of a discounted problem, so each is solved by policy iteration at a discount within 1e-80
of 1. Where a label must be reached, what that discount takes goes to a run that is worth a vast amount.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

LEAK = Fraction(1, 10**80)
VAST = 10**50
INFINITE = 10**25


@dataclass
class Case:
    # By state and action: the next state, the probability and the payoff of each outcome. A state with no rows ends.
    rows: list[list[list[tuple[int, Fraction, Fraction]]]]
    radius: Fraction
    anywhere: bool
    sign: int
    discount: Fraction = Fraction(1)
    average: bool = False
    # With it, this state stops the total, and missing it makes that infinite.
    until: int | None = None
    set: str = "tv"


def _worst_law(case, outcomes, worth):
    law = [[state, probability, case.sign * paid] for state, probability, paid in outcomes]
    if case.anywhere:
        lowest = min(paid for _, _, paid in law)
        listed = {state for state, _, _ in law}
        law += [[state, Fraction(0), lowest] for state in range(len(case.rows)) if state not in listed]
    law.sort(key=lambda outcome: outcome[2] + worth[outcome[0]])
    if case.set != "tv":
        return _worst_in_box(case, law)
    left = case.radius
    for outcome in reversed(law[1:]):
        taken = min(left, outcome[1])
        outcome[1] -= taken
        law[0][1] += taken
        left -= taken
    return law


def _worst_in_box(case, law):
    """`law` runs from the lowest value up."""
    bounds = {
        "linf": lambda p: (max(p - case.radius, 0), p + case.radius),
        "cvar": lambda p: (0, p / (1 - case.radius)),
        "contamination": lambda p: ((1 - case.radius) * p, 1),
    }[case.set]
    left = 1 - sum(bounds(probability)[0] for _, probability, _ in law)
    for outcome in law:
        lower, upper = bounds(outcome[1])
        outcome[1] = min(upper, lower + left)
        left -= outcome[1] - lower
    return law


def _solve(matrix):
    for column, pivot in enumerate(matrix):
        pivot[:] = [entry / pivot[column] for entry in pivot]
        for row in matrix:
            if row is not pivot and row[column]:
                row[:] = [entry - row[column] * other for entry, other in zip(row, pivot, strict=True)]
    return [row[-1] for row in matrix]


def value(case, policy=None):
    """The worst case from state 0 of a policy, which has each state's probabilities, or else of the best one."""
    count = len(case.rows)
    discount = case.discount if case.discount < 1 else 1 - LEAK
    missed = case.sign * VAST if case.until is not None and case.discount == 1 else 0
    acts = [bool(rows) and state != case.until for state, rows in enumerate(case.rows)]
    values = [Fraction(0 if acts[state] or state == case.until else missed) for state in range(count)]

    def worth(law):
        return (1 - discount) * missed + sum(p * (paid + discount * values[state]) for state, p, paid in law)

    def laws_of(state):
        return [_worst_law(case, row, [discount * own for own in values]) for row in case.rows[state]]

    def mean(shares, laws):
        return sum(share * worth(law) for share, law in zip(shares, laws, strict=True))

    def respond(rule):
        laws = {state: laws_of(state) for state in rule}
        while True:
            matrix = [[Fraction(state == other) for other in range(count)] + [values[state]] for state in range(count)]
            for state, shares in rule.items():
                matrix[state][-1] = (1 - discount) * missed
                for share, law in zip(shares, laws[state], strict=True):
                    for following, probability, paid in law:
                        matrix[state][following] -= discount * share * probability
                        matrix[state][-1] += share * probability * paid
            values[:] = _solve(matrix)
            worse = {state: laws_of(state) for state in rule}
            worse = {state: own for state, own in worse.items() if mean(rule[state], own) < values[state]}
            if not worse:
                return
            laws |= worse

    def only(state, action):
        return [Fraction(other == action) for other in range(len(case.rows[state]))]

    rule = {state: policy[state] if policy else only(state, 0) for state in range(count) if acts[state]}
    respond(rule)
    while policy is None:
        q = {state: [worth(law) for law in laws_of(state)] for state in rule}
        better = {state: only(state, own.index(max(own))) for state, own in q.items() if max(own) > values[state]}
        if not better:
            break
        rule |= better
        respond(rule)
    found = case.sign * values[0] * (LEAK if case.average else 1)
    return math.copysign(math.inf, found) if abs(found) > INFINITE else found
