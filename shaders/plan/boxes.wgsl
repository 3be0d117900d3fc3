// Boxes. Each outcome gets its lower bound, and the budget, which is the free mass, fills the lowest values first. An
// entry's weight is its width. The dual solution is minus the value at which the budget runs out, so it is an upper
// quantile of the losses.

// What the lower bounds earn.
var<private> earned: f32;

// These follow the payoffs in `entries`. `k` may lie in the padding of what a thread holds.
fn lower_bound(k: u32) -> f32 {
    let stored = entry_table(countOneBits(params.entry_signals), entry_at(min(k, stored_count() - 1u)));
    return select(0.0, stored, k < stored_count());
}

fn prepare() {
    find_lowest();
    var sums = vec4(0.0);
    for (var k = 0u; k < entry_count(); k++) {
        sums += vec4(lower_bound(k) * entry(k).x, entry(k).y, 0.0, 0.0);
    }
    sums = join_sums(sums);
    earned = sums.x;
    total_weight = sums.y;
}

// `sums.z` is the loss on the full entries, and `sums.w` the width of those at the level.
fn split(dual: f32) -> Tally {
    var seen = Tally(vec4(0.0), -listed.low, -listed.high);
    for (var k = 0u; k < entry_count(); k++) {
        let own = entry(k);
        let loss = -own.x;
        let full = loss > dual;
        seen.sums += own.y * vec4(f32(full), 0.0, select(0.0, loss, full), f32(loss == dual));
        seen.low = select(seen.low, min(seen.low, loss), full);
        seen.high = select(max(seen.high, loss), seen.high, full);
    }
    seen = join(seen);
    seen.sums.y = earned - seen.sums.z - (budget - seen.sums.x) * dual;
    return seen;
}

fn solution_at(dual: f32) -> Solution {
    if ANYWHERE {
        return Solution(earned + budget * lowest, -lowest);
    }
    let sums = split(dual).sums;
    return Solution(earned - sums.z - min(budget - sums.x, sums.w) * dual, dual);
}

// Where the adversary reaches anywhere, all the free mass fits on the lowest value.
fn grid_ends() -> vec2<f32> {
    return vec2(select(-listed.high, -lowest, ANYWHERE), -lowest);
}

fn solve_exactly(guess: f32) -> Solution {
    return solution_at(upper_quantile(grid_ends(), guess));
}

// Entries that tie at the level share by their widths.
fn spread_mass(mass: f32, dual: f32) {
    let level = select(-dual, lowest, ANYWHERE);
    let sums = split(-level).sums;
    let left = max(budget - sums.x, 0.0);
    let tie_share = min(left / max(sums.w, TINY), 1.0);
    for (var k = 0u; k < entry_count(); k++) {
        let own = entry(k);
        let share = select(tie_share * f32(own.x == level), 1.0, own.x < level);
        deposit(next_node(k), mass * (lower_bound(k) + own.y * share));
    }
    divert(select(mass * left, 0.0, sums.w > 0.0));
}
