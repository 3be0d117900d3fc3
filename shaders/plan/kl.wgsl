// Kullback-Leibler. The dual solution is the tilt β = 1/η, per unit of the row's range.

fn is_saturated() -> bool {
    return -log_near_one(moments.z, moments.z - 1.0) <= budget;
}

fn unless_trivial(worst_height: f32, tilt: f32) -> Solution {
    if is_nominal() {
        return Solution(listed.sums.x, 0.0);
    }
    if is_saturated() {
        return Solution(listed.low, HUGE);
    }
    return Solution(value_at(worst_height), tilt);
}

// An entry's part in the tilted law's total, in that less 1, and in its first two moments.
fn tilted_terms(own: vec2<f32>, tilt: f32) -> vec4<f32> {
    let power = tilt_factor(own.x, tilt);
    return own.y * vec4(power, expm1(-tilt * own.x, power), power * own.x, power * own.x * own.x);
}

// The logarithm of the tilted law's total, and its mean and variance.
fn tilted_moments(tilt: f32, centred: bool) -> vec3<f32> {
    var sums = vec4(0.0);
    if centred {
        for (var k = 0u; k < stored_count(); k++) {
            sums += tilted_terms(centred_height(k).xy, tilt);
        }
    } else {
        for (var k = 0u; k < entry_count(); k++) {
            sums += tilted_terms(height(k), tilt);
        }
    }
    sums = join_sums(sums);
    let mean = sums.z / sums.x;
    return vec3(log_near_one(sums.x, sums.y), mean, max(sums.w / sums.x - mean * mean, ROUNDING * mean * mean));
}

// Hoeffding's lemma gives the lower end. At the upper end the duality gap is mere rounding.
fn tilt_ends() -> vec2<f32> {
    let radius = clamp(budget, EPSILON * EPSILON, 100.0);
    let low = sqrt(8.0 * radius);
    return vec2(low, max(max(2.0 * radius / ROUNDING, low), 1.0));
}

// Newton's method on the square root of the divergence, which is nearly linear in the tilt, inside a bracket.
// Returns the worst height, from the mean if `centred`, and the tilt.
fn search_tilt(bracket: vec2<f32>, start: f32, centred: bool) -> vec2<f32> {
    var ends = bracket;
    var tilt = clamp(start, ends.x, ends.y);
    var worst = 0.0;
    var done = is_nominal() || is_saturated();
    for (var turn = 0u; turn < 80u && agreed(!done); turn++) {
        let tilted = tilted_moments(tilt, centred);
        let divergence = -tilt * tilted.y - tilted.x;
        let excess = divergence - budget;
        let per_curvature = 1.0 / max(tilt * tilt * tilted.z, 1e-25);
        let relative_step = excess * per_curvature;
        // Close to the top of the dual, its parabola gives the rest with an error of third order.
        let log_total_from_low = select(tilted.x, tilted.x - tilt * moments.x, centred);
        let close = abs(relative_step) * (1.0 - log_total_from_low) <= 0.015;
        worst = (select(0.0, 0.5 * excess * relative_step, close) - tilted.x - budget) / tilt;

        ends = select(vec2(tilt, ends.y), vec2(ends.x, tilt), excess > 0.0);
        let root = sqrt(max(divergence, 0.0));
        let newton = tilt * (1.0 + 2.0 * (sqrt(budget) - root) * root * per_curvature);
        let inside = ends.x < newton && newton < ends.y;
        let scale = select(vec2(tilted.y, 1.0), vec2(abs(tilted.y)), centred);
        let within_rounding = excess <= ROUNDING * tilt * scale.x && -excess <= ROUNDING * tilt * scale.y;
        done = close || within_rounding || ends.y - ends.x <= ROUNDING * ends.y;
        if done {
            tilt = select(tilt, newton, close && inside);
        } else {
            tilt = select(sqrt(ends.x * ends.y), newton, inside && (turn < 8u || turn % 2u == 1u));
        }
    }
    return vec2(worst, tilt);
}

fn solve_exactly(guess: f32) -> Solution {
    let ends = tilt_ends();
    let spread = max(max(moments.y - moments.x * moments.x, ROUNDING * moments.y), TINY);
    let cold = sqrt(2.0 * min(budget, 100.0) / spread);
    let rough = search_tilt(ends, select(cold, guess, guess > 0.0 && guess < ends.y), false);
    let solution = unless_trivial(rough.x, rough.y);
    if agreed(is_blurred(solution.value) && !is_nominal()) {
        // The tilt is blurred too. A stronger one than this would give the lowest value more than all the mass, and
        // below it no power overflows.
        let strongest = max(-log(moments.z) / max(rough.x, ROUNDING * ROUNDING), ends.x);
        let sharp = search_tilt(vec2(ends.x, strongest), rough.y, true);
        return Solution(value_near_mean(sharp.x), sharp.y);
    }
    return solution;
}

// The grid is over log β.
fn grid_ends() -> vec2<f32> {
    return log(tilt_ends());
}

fn probe(log_tilt: f32) -> Probe {
    let tilt = exp(log_tilt);
    let tilted = tilted_moments(tilt, false);
    return Probe((-tilted.x - min(budget, 100.0)) / tilt, -tilt * tilted.y - tilted.x < budget);
}

fn settle_grid(log_tilt: f32, best: f32) -> Solution {
    return unless_trivial(best, exp(log_tilt));
}
