// Total variation: mass moves from the highest values to the lowest.

fn respond(signal: u32, step: f32) -> f32 {
    var lowest = 0u;
    var ends = vec2(HUGE, -HUGE);
    for (var k = 0u; k < game.count; k++) {
        let own = value(signal, k);
        lowest = select(lowest, k, own < ends.x);
        ends = vec2(min(ends.x, own), max(ends.y, own));
    }
    // The value at which the budget runs out lies between `ends`, which are values themselves. Above them lies
    // `drained`, and above the values below them lies `touched`.
    var drained = 0.0;
    var touched = 1.0;
    for (var turn = 0u; turn < MOST_PASSES && ends.x < ends.y; turn++) {
        let middle = min(0.5 * (ends.x + ends.y), ends.y - EPSILON * abs(ends.y));
        var above = 0.0;
        var around = ends;
        for (var k = 0u; k < game.count; k++) {
            let own = value(signal, k);
            if own > max(middle, ends.x) {
                above += nominal(k);
                around.y = min(around.y, own);
            } else {
                around.x = max(around.x, own);
            }
        }
        if above > game.budget {
            ends.x = around.y;
            touched = above;
        } else {
            ends.y = around.x;
            drained = above;
        }
    }
    let moved = min(game.budget, touched);
    let share = clamp((moved - drained) / max(touched - drained, TINY), 0.0, 1.0);
    var mean = 0.0;
    for (var k = 0u; k < game.count; k++) {
        let own = value(signal, k);
        let lost = select(select(0.0, share, own >= ends.x), 1.0, own > ends.y);
        let mass = nominal(k) * (1.0 - lost) + select(0.0, moved, k == lowest);
        mean += mass * own;
        approach(slot(MASSES, signal, k), mass, step);
    }
    return mean;
}
