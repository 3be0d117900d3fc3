// Shares each state's radius between its rows, with one thread for each node; `src/cpu/sharing` explains the method. The
// usual backup then gives each row its part.

@binding(auto) var<storage, read> first_row: array<u32>;

// Every row is at its floor at this tilt, and products with it stay finite.
const SATURATING = 1e18;
// A Newton step of this share of the tilt is taken without a look.
const CLOSE = 3e-3;
const TRUSTED_TRIALS = 8u;
const MOST_TRIALS = 60u;
const MOST_LEVELS = 40u;

// The rows whose curve is followed: one on its own, or several under the policy.
var<private> focus: vec2<u32>;

fn follow(tilt: f32) -> Point {
    var total = Point(tilt, 0.0, 0.0, 0.0);
    for (var row = focus.x; row < focus.y; row++) {
        let share = select(strategies[row], 1.0, focus.y - focus.x == 1u);
        if share > 0.0 {
            visit(row);
            let point = at_tilt(share * tilt);
            total.spent += point.spent;
            total.mean += share * point.mean;
            total.curvature += share * share * point.curvature;
        }
    }
    return total;
}

// The point, which is a mix of the laws at two tilts with this share on the second.
struct Found {
    point: Point,
    tilts: vec2<f32>,
    share: f32,
}

fn exactly(point: Point) -> Found {
    return Found(point, vec2(point.tilt), 0.0);
}

fn excess(point: Point, wanted: f32, by_mean: bool) -> f32 {
    return select(point.spent - wanted, wanted - point.mean, by_mean);
}

// A quotient that stays within the tilts that are used.
fn capped(numerator: f32, denominator: f32) -> f32 {
    return numerator / max(denominator, max(abs(numerator) / SATURATING, TINY));
}

// The point at which a distance is spent, or a mean is reached.
fn find(wanted: f32, by_mean: bool) -> Found {
    var gentle = follow(0.0);
    var harsh = follow(SATURATING);
    if excess(harsh, wanted, by_mean) <= 0.0 {
        return exactly(harsh);
    } else if excess(gentle, wanted, by_mean) >= 0.0 {
        return exactly(gentle);
    }
    var latest = gentle;
    for (var trial = 0u; trial < MOST_TRIALS; trial++) {
        var step = capped(latest.mean - wanted, latest.curvature);
        if !by_mean {
            let later = capped(2.0 * (sqrt(wanted) * sqrt(latest.spent) - latest.spent), latest.tilt * latest.curvature);
            step = select(later, sqrt(capped(2.0 * wanted, latest.curvature)), trial == 0u);
        }
        let has_slope = latest.curvature > 0.0;
        if has_slope && abs(step) < CLOSE * latest.tilt && latest.spent > 0.0 {
            let drop = latest.curvature * step;
            return exactly(Point(latest.tilt + step, latest.spent + (latest.tilt + step / 2.0) * drop, latest.mean - drop, 0.0));
        }
        var tilt = latest.tilt + step;
        if !(has_slope && gentle.tilt < tilt && tilt < harsh.tilt && (trial < TRUSTED_TRIALS || trial % 2u == 0u)) {
            tilt = capped(harsh.spent - gentle.spent, gentle.mean - harsh.mean);
        }
        if tilt <= gentle.tilt || tilt >= harsh.tilt {
            break;
        }
        latest = follow(tilt);
        if excess(latest, wanted, by_mean) > 0.0 {
            harsh = latest;
        } else {
            gentle = latest;
        }
    }
    let short = -excess(gentle, wanted, by_mean);
    let share = short / max(short + excess(harsh, wanted, by_mean), TINY);
    let tilt = clamp(capped(harsh.spent - gentle.spent, gentle.mean - harsh.mean), gentle.tilt, harsh.tilt);
    let point = Point(tilt, mix(gentle.spent, harsh.spent, share), mix(gentle.mean, harsh.mean, share), 0.0);
    return Found(point, vec2(gentle.tilt, harsh.tilt), share);
}

// Leaves each row's tilt at a level as its weight in the policy, and returns the sums of the distances and the tilts.
fn bring_to(rows: vec2<u32>, level: f32) -> vec2<f32> {
    var sums = vec2(0.0);
    for (var row = rows.x; row < rows.y; row++) {
        visit(row);
        var tilt = 0.0;
        if strategies[radius_at()] > level {
            focus = vec2(row, row + 1u);
            let point = find(level - own_payoff() - floor_value, true).point;
            tilt = point.tilt;
            sums += vec2(point.spent, tilt);
        }
        strategies[row] = tilt;
    }
    return sums;
}

// Writes the best policy. Until the radii are known, their places hold the nominal Q values.
fn choose(rows: vec2<u32>, radius: f32) {
    var top = rows.x;
    var safest = rows.x;
    var highest = vec2(-HUGE);
    for (var row = rows.x; row < rows.y; row++) {
        let nominal = introduce(row);
        strategies[radius_at()] = nominal;
        top = select(top, row, nominal > highest.x);
        safest = select(safest, row, floor_value + own_payoff() > highest.y);
        highest = max(highest, vec2(nominal, floor_value + own_payoff()));
    }
    focus = vec2(top, top + 1u);
    let alone = find(radius, false).point.mean + floor_value + own_payoff();
    var ends = vec2(max(alone, highest.y), highest.x);
    let rounding = 2.0 * EPSILON * max(abs(ends.x), abs(ends.y));
    var level = ends.x;
    var sums = vec2(0.0);
    let only = select(top, safest, highest.y >= alone);
    for (var turn = 0u; turn < MOST_LEVELS && radius > 0.0; turn++) {
        sums = bring_to(rows, level);
        if level == highest.y && sums.x <= radius {
            sums.y = 0.0;
            break;
        }
        ends = select(vec2(level, ends.y), vec2(ends.x, level), sums.x <= radius);
        let step = capped(sums.x - radius, sums.y);
        let is_close = abs(step) <= rounding || abs(sums.x - radius) <= select(1e-6, 1e-3, SMOOTH) * radius;
        if (is_close && sums.y < SATURATING) || ends.y - ends.x <= rounding {
            break;
        }
        level += step * select(1.0, 2.0 / (1.0 + sqrt(capped(radius, sums.x))), SMOOTH);
        if level <= ends.x || level >= ends.y {
            level = 0.5 * (ends.x + ends.y);
        }
    }
    for (var row = rows.x; row < rows.y; row++) {
        strategies[row] = select(f32(row == only), strategies[row] / max(sums.y, TINY), sums.y > 0.0);
    }
}

fn share(group: u32, layer: u32, local: u32) {
    plane = layer;
    let node = group * GROUP + local;
    if node >= params.chunk_nodes || first_row[node] == first_row[node + 1u] {
        return;
    }
    let rows = vec2(first_row[node], first_row[node + 1u]);
    visit(rows.x);
    let radius = own_budget();
    if params.mode == BEST_AS_PROBABILITIES {
        choose(rows, radius);
    }
    var taken = 0u;
    for (var row = rows.x; row < rows.y; row++) {
        taken += u32(strategies[row] > 0.0);
    }
    var found: Found;
    if taken > 1u {
        for (var row = rows.x; row < rows.y && params.mode != BEST_AS_PROBABILITIES; row++) {
            _ = introduce(row);
        }
        focus = rows;
        found = find(radius, false);
    }
    var total = 0.0;
    for (var row = rows.x; row < rows.y; row++) {
        visit(row);
        var spent = f32(strategies[row] > 0.0);
        if taken > 1u && strategies[row] > 0.0 {
            let tilts = strategies[row] * found.tilts;
            spent = at_tilt(tilts.x).spent;
            if found.share > 0.0 {
                spent = mix(spent, at_tilt(tilts.y).spent, found.share);
            }
        }
        strategies[radius_at()] = spent;
        total += spent;
    }
    for (var row = rows.x; row < rows.y; row++) {
        visit(row);
        strategies[radius_at()] = min(radius * (strategies[radius_at()] / max(total, TINY)), select(1.0, HUGE, SMOOTH));
    }
}
