// What χ² and KL share: values mapped onto 0 to 1, as heights above the row's lowest, and a worst law that is the
// nominal one times `tilt_factor(height, dual)`.

var<private> listed: Tally;
var<private> per_range: f32;
// The mean height, the mean square, and the mass at height 0.
var<private> moments: vec3<f32>;

const ROUNDING = 4.0 * EPSILON;

// The height and the probability of this thread's entry `k`.
fn height(k: u32) -> vec2<f32> {
    let own = entry(k);
    return vec2((own.x - listed.low) * per_range, own.y);
}

fn prepare() {
    listed = survey();
    per_range = 1.0 / max(listed.high - listed.low, TINY);
    var sums = vec4(0.0);
    for (var k = 0u; k < entry_count(); k++) {
        let own = height(k);
        sums += own.y * vec4(own.x, own.x * own.x, f32(own.x == 0.0), 0.0);
    }
    moments = join_sums(sums).xyz;
}

// A radius this small moves the value by less than rounding does.
fn is_nominal() -> bool {
    return budget <= EPSILON * EPSILON || listed.low == listed.high;
}

fn value_at(worst_height: f32) -> f32 {
    return listed.low + clamp(worst_height, 0.0, moments.x) * (listed.high - listed.low);
}

// Whether the lowest value is rare, and so large that `value_at` has blurred this one. It then loses at least four
// bits. Heights that vary more have no rare low: a small value is then a cancellation, which nothing can mend.
fn is_blurred(value: f32) -> bool {
    return 16.0 * (abs(listed.sums.x) + abs(value)) < -listed.low && moments.y - moments.x * moments.x < 1.0 / 256.0;
}

// An entry's height above the nominal mean, its probability, and its plain height. Few rows need this, so it gathers
// again, for `k` below `stored_count()`, and keeps no register from the others.
fn centred_height(k: u32) -> vec3<f32> {
    let own = gather(k);
    return vec3((own.x - listed.sums.x) * per_range, own.y, (own.x - listed.low) * per_range);
}

// The value at a centred height, whose error goes with its own size and not with the range.
fn value_near_mean(offset: f32) -> f32 {
    return listed.sums.x + min(offset, 0.0) * (listed.high - listed.low);
}

fn spread_mass(mass: f32, dual: f32) {
    var total = 0.0;
    for (var k = 0u; k < entry_count(); k++) {
        total += height(k).y * tilt_factor(height(k).x, dual);
    }
    total = join_sums(vec4(total)).x;
    for (var k = 0u; k < entry_count(); k++) {
        deposit(next_node(k), mass * (height(k).y * tilt_factor(height(k).x, dual) / total));
    }
}

fn pool_mass() {}
