// Total variation and boxes: mass is drained from the highest values. Under TV it moves to the lowest. A box starts with
// every outcome full, and drains what is too much.

fn drainable(k: u32) -> f32 {
    return select(nominal(k), outcomes[game.first_outcome + k].width, BOX);
}

fn respond(signal: u32, step: f32) -> f32 {
    var lowest = 0u;
    var ends = vec2(HUGE, -HUGE);
    var total = 0.0;
    for (var k = 0u; k < game.count; k++) {
        let own = value(signal, k);
        lowest = select(lowest, k, own < ends.x);
        ends = vec2(min(ends.x, own), max(ends.y, own));
        total += drainable(k);
    }
    let budget = select(game.budget, max(total - game.budget, 0.0), BOX);
    // The value at which the budget runs out lies between `ends`, which are values themselves. Above them lies
    // `drained`, and above the values below them lies `touched`.
    var drained = 0.0;
    var touched = total;
    for (var turn = 0u; turn < MOST_PASSES && ends.x < ends.y; turn++) {
        let middle = min(0.5 * (ends.x + ends.y), ends.y - EPSILON * abs(ends.y));
        var above = 0.0;
        var around = ends;
        for (var k = 0u; k < game.count; k++) {
            let own = value(signal, k);
            if own > max(middle, ends.x) {
                above += drainable(k);
                around.y = min(around.y, own);
            } else {
                around.x = max(around.x, own);
            }
        }
        if above > budget {
            ends.x = around.y;
            touched = above;
        } else {
            ends.y = around.x;
            drained = above;
        }
    }
    let moved = min(budget, touched);
    let share = clamp((moved - drained) / max(touched - drained, TINY), 0.0, 1.0);
    var mean = 0.0;
    for (var k = 0u; k < game.count; k++) {
        let own = value(signal, k);
        let lost = select(select(0.0, share, own >= ends.x), 1.0, own > ends.y);
        let besides = select(select(0.0, moved, k == lowest), outcomes[game.first_outcome + k].lower, BOX);
        let mass = drainable(k) * (1.0 - lost) + besides;
        mean += mass * own;
        approach(slot(MASSES, signal, k), mass, step);
    }
    return mean;
}
