// The ridge regressions of a batch of steps, all at once. Every thread makes one number.
//
// Each row of Lambda and each right-hand side is a *target*: a weighted sum of rows of features. A target's terms are
// cut into segments that are summed apart, which bounds both the work of a thread and the rounding.

@binding(auto) var<storage, read> feature_starts: array<u32>;
@binding(auto) var<storage, read> features: array<Entry>;
@binding(auto) var<storage, read> term_starts: array<u32>;
@binding(auto) var<storage, read> terms: array<Entry>;
@binding(auto) var<storage, read> segment_starts: array<u32>;
// For each right-hand side, its step within the batch.
@binding(auto) var<storage, read> side_steps: array<u32>;
@binding(auto) var<storage, read_write> partials: array<f32>;
// Every step's Lambda, and then the right-hand sides.
@binding(auto) var<storage, read_write> sums: array<f32>;
// In the same order: every step's inverse, and then the solutions.
@binding(auto) var<storage, read_write> answers: array<f32>;

fn feature(row: u32, column: u32) -> f32 {
    var low = feature_starts[row];
    var high = feature_starts[row + 1u];
    if high - low == params.dimension {
        return features[low + column].value;
    }
    while high - low > 1u {
        let middle = (low + high) / 2u;
        if features[middle].column <= column {
            low = middle;
        } else {
            high = middle;
        }
    }
    return select(0.0, features[low].value, features[low].column == column);
}

fn sum_segments(item: u32, _layer: u32) {
    let segment = item / params.dimension;
    var total = 0.0;
    for (var term = term_starts[segment]; term < term_starts[segment + 1u]; term++) {
        total += terms[term].value * feature(terms[term].column, item % params.dimension);
    }
    partials[item] = total;
}

fn sum_targets(item: u32, _layer: u32) {
    let d = params.dimension;
    let row = item / d;
    var total = 0.0;
    for (var segment = segment_starts[row]; segment < segment_starts[row + 1u]; segment++) {
        total += partials[segment * d + item % d];
    }
    sums[item] = total + select(0.0, params.ridge, row < params.steps * d && row % d == item % d);
}

// One column of the factorisation Lambda = L D Lt, in place. The upper triangle becomes D Lt, and the lower one
// becomes the inverse of L. Only the pivot's row is read by other threads, and it is not written.
fn eliminate(item: u32, _layer: u32) {
    let d = params.dimension;
    let k = params.pivot;
    let i = item / d % d;
    let j = item % d;
    if i <= k {
        return;
    }
    let pivot_row = item - (i - k) * d - j;
    let factor = sums[pivot_row + i] / max(sums[pivot_row + k], TINY);
    if j == k {
        sums[item] = -factor;
    } else if j < k || j >= i {
        sums[item] -= factor * sums[pivot_row + j];
    }
}

fn invert(item: u32, _layer: u32) {
    let d = params.dimension;
    let i = item / d % d;
    let j = item % d;
    var total = 0.0;
    for (var k = max(i, j); k < d; k++) {
        let row = item - i * d - j + k * d;
        total += select(sums[row + i], 1.0, i == k) * select(sums[row + j], 1.0, j == k) / max(sums[row + k], TINY);
    }
    answers[item] = total;
}

fn solve(item: u32, _layer: u32) {
    let d = params.dimension;
    let i = item % d;
    let side = params.steps * d * d + item - i;
    let inverse = side_steps[item / d] * d * d;
    var total = 0.0;
    for (var j = 0u; j < d; j++) {
        total += answers[inverse + j * d + i] * sums[side + j];
    }
    answers[side + i] = total;
}
