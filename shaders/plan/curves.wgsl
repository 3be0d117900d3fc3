// What one row gives up as the adversary spends more on it; `src/cpu/sharing/curve.rs` has the mathematics. A thread reads
// the whole of any row, whatever kind of slice that lies in.

// Before a row is backed up, its place here holds the lowest value of an entry within its reach.
@binding(auto) var<storage, read_write> q: array<f32>;

struct Point {
    tilt: f32,
    spent: f32,
    mean: f32,
    curvature: f32,
}

// The row in hand: the step between its entries, their number, and its floor.
var<private> stride: u32;
var<private> count: u32;
var<private> floor_value: f32;

fn visit(row: u32) {
    slot = slots[params.row_slots_at + row];
    let index = slot / GROUP;
    let is_spread = index < params.spread_slices;
    first_entry = slots[params.slices_at + 2u * index] + slot % GROUP;
    stride = select(GROUP, 1u, is_spread);
    count = slots[params.slices_at + 2u * index + 1u] * select(1u, GROUP, is_spread);
    floor_value = q[plane * params.rows + row];
}

fn own_payoff() -> f32 {
    return row_payoff(params.slot_signals & ~params.entry_signals);
}

// Visits a row for the first time, notes its floor, and returns its nominal Q value.
fn introduce(row: u32) -> f32 {
    visit(row);
    var lowest = HUGE;
    if ANYWHERE {
        // In the first case the host has just backed up every row at the radius 1.
        lowest = select(tree[cell_at(1u)].low, floor_value - own_payoff(), PAYS_BY_ENTRY || HAS_COPIES);
    }
    var mean = 0.0;
    for (var k = 0u; k < count; k++) {
        let own = gather_at(first_entry + k * stride);
        lowest = min(lowest, own.x);
        mean += own.x * own.y;
    }
    floor_value = lowest;
    q[plane * params.rows + row] = lowest;
    return mean + own_payoff();
}

// The height and the probability of an entry.
fn height(k: u32) -> vec2<f32> {
    return gather_at(first_entry + k * stride) - vec2(floor_value, 0.0);
}

fn at_tilt(tilt: f32) -> Point {
    if KL {
        return kl_point(tilt);
    } else if SMOOTH {
        return chi_squared_point(tilt);
    }
    var point = Point(tilt, 0.0, 0.0, 0.0);
    for (var k = 0u; k < count; k++) {
        let own = height(k);
        let is_drained = own.x * tilt > 1.0;
        point.spent += select(0.0, own.y, is_drained);
        point.mean += select(own.x * own.y, 0.0, is_drained);
    }
    return point;
}

fn kl_point(tilt: f32) -> Point {
    var sums = vec4(0.0);
    for (var k = 0u; k < count; k++) {
        let own = height(k);
        let power = tilt_factor(own.x, tilt);
        sums += own.y * vec4(power, expm1(-tilt * own.x, power), power * own.x, power * own.x * own.x);
    }
    let mean = sums.z / sums.x;
    let spent = -tilt * mean - log_near_one(sums.x, sums.y);
    return Point(tilt, max(spent, 0.0), mean, max(sums.w / sums.x - mean * mean, 0.0));
}

fn chi_squared_point(tilt: f32) -> Point {
    let half = tilt / 2.0;
    var cut = HUGE;
    var centre = 0.0;
    for (var turn = 0u; turn < 200u; turn++) {
        // The mass below the cut, its two moments about the centre, and the mass above.
        var sums = vec4(0.0);
        var top = 0.0;
        for (var k = 0u; k < count; k++) {
            let own = height(k);
            let offset = own.x - centre;
            sums += own.y * select(vec4(1.0, offset, offset * offset, 0.0), vec4(0.0, 0.0, 0.0, 1.0), own.x > cut);
            top = select(max(top, own.x), top, own.x > cut);
        }
        if top == 0.0 {
            return Point(tilt, sums.w / sums.x, 0.0, 0.0);
        }
        let shift = sums.y / sums.x;
        let spread = max(sums.z - sums.y * shift, 0.0);
        centre = max(centre + shift, 0.0);
        cut = min(cut, centre + 1.0 / max(half * sums.x, TINY));
        // The variance is good only about a centre near the mean.
        if top <= cut && ((turn > 0u && sums.y * shift <= 16.0 * spread) || turn > 30u) {
            return Point(tilt, sums.w / sums.x + half * spread * half, max(centre - half * spread, 0.0), spread / 2.0);
        }
    }
    return Point(tilt, 0.0, centre, 0.0);
}
