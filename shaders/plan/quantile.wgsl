// The weighted quantile that is the dual solution of TV, the boxes and Wasserstein. The ball supplies `split(trial)`: the
// weight above the trial and the dual there, in `sums.xy`, with the nearest breakpoint above it in `low` and the
// nearest one not above it in `high`.

// That of a whole row. It only steers the trials.
var<private> total_weight = 1.0;

// The lowest breakpoint with no more than the budget above it. Each pass snaps one end of a bracket to a breakpoint,
// so the answer is exact. The first tries the guess and the second its neighbour. Later passes interpolate.
fn upper_quantile(ends: vec2<f32>, guess: f32) -> f32 {
    var low = ends.x;
    var high = ends.y;
    var weight_from_low = total_weight;
    var weight_above_high = 0.0;
    var trial = guess;
    // Halving every fourth pass crosses all of f32 within this many.
    for (var turn = 1u; turn < 1200u && agreed(low < high); turn++) {
        trial = max(min(trial, high - max(abs(high) * EPSILON, TINY)), low);
        let seen = split(trial);
        let fits = seen.sums.x <= budget;
        if fits {
            high = max(seen.high, low);
            weight_above_high = seen.sums.x;
        } else {
            low = min(seen.low, high);
            weight_from_low = seen.sums.x;
        }
        if turn == 1u {
            trial = select(low, high, fits);
        } else if turn % 4u == 0u {
            trial = 0.5 * (low + high);
        } else {
            let share = (weight_from_low - budget) / max(weight_from_low - weight_above_high, TINY);
            trial = low + saturate(share) * (high - low);
        }
    }
    return high;
}

fn probe(trial: f32) -> Probe {
    let seen = split(trial);
    return Probe(seen.sums.y, seen.sums.x > budget);
}

// The forward pass needs the very breakpoint, and the grid's last cell may hold several.
fn settle_grid(point: f32, best: f32) -> Solution {
    let highest = split(point).high;
    let found = solution_at(upper_quantile(vec2(grid_ends().x, highest), highest));
    return Solution(max(found.value, best), found.dual);
}
