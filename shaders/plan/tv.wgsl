// Total variation. The dual solution is the level α at which values are clipped: their upper quantile.

fn prepare() {
    find_lowest();
}

fn split(level: f32) -> Tally {
    var seen = Tally(vec4(0.0), listed.high, listed.low);
    for (var k = 0u; k < entry_count(); k++) {
        let own = entry(k);
        let above = own.x > level;
        seen.sums.x += select(0.0, own.y, above);
        seen.sums.y += own.y * min(own.x, level);
        seen.low = select(seen.low, min(seen.low, own.x), above);
        seen.high = select(max(seen.high, own.x), seen.high, above);
    }
    seen = join(seen);
    seen.sums.y -= budget * (level - lowest);
    return seen;
}

fn solution_at(level: f32) -> Solution {
    return Solution(split(level).sums.y, level);
}

fn grid_ends() -> vec2<f32> {
    return vec2(listed.low, listed.high);
}

fn solve_exactly(guess: f32) -> Solution {
    return solution_at(upper_quantile(grid_ends(), guess));
}

// Entries that tie, at the level or at the lowest value, share alike.
fn spread_mass(mass: f32, level: f32) {
    var sums = vec4(0.0);
    for (var k = 0u; k < entry_count(); k++) {
        let own = entry(k);
        sums += vec4(own.y * f32(own.x > level), own.y * f32(own.x == level), f32(own.x <= lowest), 0.0);
    }
    sums = join_sums(sums);
    let taken = select(0.0, clamp(budget - sums.x, 0.0, sums.y), lowest < level);
    let moved = mass * (sums.x + taken);
    let tie_keeps = mass * (1.0 - taken / max(sums.y, TINY));
    for (var k = 0u; k < entry_count(); k++) {
        let own = entry(k);
        let keeps = select(tie_keeps * f32(own.x == level), mass, own.x < level);
        deposit(next_node(k), own.y * keeps + f32(own.x <= lowest) * moved / max(sums.z, 1.0));
    }
    divert(select(moved, 0.0, sums.z > 0.0));
}
