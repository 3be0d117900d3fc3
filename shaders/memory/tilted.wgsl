// χ² and KL: the nominal law is tilted towards low values, as strongly as the budget allows. The search is over the
// logarithm of the strength, in which the logarithm of the divergence has a slope near 2.

// The last strength of each signal starts its next search.
fn strength_word(signal: u32) -> u32 {
    return word(2u + 2u * TABLES * game.count + signal);
}

// The share of its mass that an outcome keeps before the law is normalised, and the share that it loses.
fn tilt(steepness: f32) -> vec2<f32> {
    if !KL {
        return vec2(max(1.0 - steepness, 0.0), min(steepness, 1.0));
    }
    let kept = exp(-min(steepness, 80.0));
    return vec2(kept, select(1.0 - kept, steepness * (1.0 - 0.5 * steepness), steepness < 0.01));
}

// The divergence of the tilted law, and the mass that it keeps.
fn divergence(signal: u32, low: f32, slope: f32) -> vec2<f32> {
    var sums = vec4(0.0);
    var entropy = 0.0;
    for (var k = 0u; k < game.count; k++) {
        let steepness = slope * max(value(signal, k) - low, 0.0);
        let shares = tilt(steepness);
        sums += nominal(k) * vec4(shares, shares * shares);
        entropy += nominal(k) * shares.x * min(steepness, 80.0);
    }
    let kept = max(sums.x, TINY);
    let chi_squared = select(sums.z / kept / kept - 1.0, (sums.w - sums.y * sums.y) / kept / kept, kept > 0.5);
    // Near the nominal law KL cancels in f32, and is half of χ².
    let kl = select(-entropy / kept - log(kept), 0.5 * chi_squared, sums.y < 0.003);
    return vec2(select(chi_squared, kl, KL), kept);
}

fn respond(signal: u32, step: f32) -> f32 {
    var ends = vec2(HUGE, -HUGE);
    for (var k = 0u; k < game.count; k++) {
        if nominal(k) > 0.0 {
            ends = vec2(min(ends.x, value(signal, k)), max(ends.y, value(signal, k)));
        }
    }
    let per_range = 1.0 / max(ends.y - ends.x, 1e-20);
    var bracket = vec2(-20.0, 18.0);
    var strength = scratch[strength_word(signal)];
    var before = vec2(0.0);
    var found = vec2(0.0);
    for (var turn = 0u; turn < MOST_PASSES; turn++) {
        found = divergence(signal, ends.x, exp(strength) * per_range);
        let excess = log(max(found.x, TINY)) - log(max(game.budget, TINY));
        bracket = select(vec2(strength, bracket.y), vec2(bracket.x, strength), excess > 0.0);
        if abs(excess) < 1e-4 || bracket.y - bracket.x < 1e-4 || turn + 1u == MOST_PASSES {
            break;
        }
        let slope = select(2.0, (excess - before.y) / (strength - before.x), turn > 0u);
        let secant = min(strength - excess / max(slope, 1e-3), 18.0);
        before = vec2(strength, excess);
        let inside = bracket.x < secant && (secant < bracket.y || bracket.y == 18.0);
        strength = select(0.5 * (bracket.x + bracket.y), secant, inside);
    }
    scratch[strength_word(signal)] = strength;
    var mean = 0.0;
    for (var k = 0u; k < game.count; k++) {
        let own = value(signal, k);
        let mass = nominal(k) * tilt(exp(strength) * per_range * max(own - ends.x, 0.0)).x / found.y;
        mean += mass * own;
        approach(slot(MASSES, signal, k), mass, step);
    }
    return mean;
}
