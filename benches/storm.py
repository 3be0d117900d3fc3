"""Storm's robust value iteration on a model of the same shape. It uses interval sets, not balls."""

import time
from typing import Any

from robust_sweeps import Table

# Its model is built an entry at a time from Python, so a larger one is cut down to this size.
MAX_TRANSITIONS = 2_000_000
WIDTH = 0.1


def build(table: Table) -> Any:
    """Each probability may move by a tenth of itself. A small chance of ending stands in for the horizon."""
    import stormpy

    interval = stormpy.Interval
    builder = stormpy.datastructures.SparseMatrixBuilder[interval](force_dimensions=False, has_custom_row_grouping=True)
    successors, probability, starts = table.next.tolist(), table.probability.tolist(), table.starts.tolist()
    rows = len(starts) - 1
    for row in range(rows):
        if row % table.actions == 0:
            builder.new_row_group(row)
        for entry in range(starts[row], starts[row + 1]):
            p = 0.99 * probability[entry]
            builder.add_next_value(row, successors[entry], interval((1 - WIDTH) * p, min(1.0, (1 + WIDTH) * p)))
        won = 0.01 * (0.01 + 0.98 * float(table.reward[row]))
        builder.add_next_value(row, table.states, interval(won, won))
        builder.add_next_value(row, table.states + 1, interval(0.01 - won, 0.01 - won))
    for end in range(2):
        builder.new_row_group(rows + end)
        builder.add_next_value(rows + end, table.states + end, interval(1.0, 1.0))
    labels = stormpy.models.StateLabeling(table.states + 2)
    for name, state in [("init", 0), ("won", table.states)]:
        labels.add_label(name)
        labels.add_label_to_state(name, state)
    components = stormpy.models.SparseModelComponents[interval](builder.build(), labels)
    return stormpy.models.SparseMdp[interval](components)


def solve(model: Any, horizon: int) -> tuple[float, float]:
    """The seconds that it takes, and the best worst-case chance of winning from state 0."""
    import stormpy

    question = stormpy.parse_properties(f'Pmax=? [F<={horizon} "won"]')[0]
    started = time.perf_counter()
    robust = stormpy.UncertaintyResolutionMode.ROBUST
    result = stormpy.model_checking(model, question, uncertainty_resolution_mode=robust)
    return time.perf_counter() - started, result.get_value(0)
