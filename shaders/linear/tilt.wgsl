// The search's update of the policy at one step, as `src/cpu/linear/ascent.rs` explains it. A layer takes one tilt.

@binding(auto) var<storage, read> first_row: array<u32>;
@binding(auto) var<storage, read> node_cell: array<u32>;
@binding(auto) var<storage, read> feature_starts: array<u32>;
@binding(auto) var<storage, read> features: array<Entry>;
// As in `flow.wgsl`.
@binding(auto) var<storage, read> visits: array<f32>;
// For each tilt: its head, and then each signal's pull and share.
@binding(auto) var<storage, read> tilts: array<f32>;
// Each row's logit. A function also has, by cell and feature, the weights that give them.
@binding(auto) var<storage, read_write> held: array<f32>;
// By tilt, workgroup and signal: the predicted change, added up over the steps.
@binding(auto) var<storage, read_write> changes: array<f32>;

// The words of a tilt's head.
const LOG_FLOOR = 0u;
const BOOST = 1u;
const KEPT_SHARE = 2u;

var<private> tilt_at: u32;
// By signal.
var<private> pushes: array<f32, MAX_SIGNALS>;
var<private> gains: array<f32, MAX_SIGNALS>;

fn cell_visits(signal: u32, cell: u32) -> vec2<f32> {
    let at = params.signals * params.nodes + 2u * (signal * params.cells + cell);
    return vec2(visits[at], visits[at + 1u]) + UNREACHED;
}

fn find_pushes(cell: u32) {
    var usual = 0.0;
    for (var signal = 0u; signal < params.signals; signal++) {
        usual += tilts[tilt_at + TILT_HEAD + params.signals + signal] * cell_visits(signal, cell).y;
    }
    for (var signal = 0u; signal < params.signals; signal++) {
        let say = cell_visits(signal, cell).x / usual + STRAY_SHARE;
        pushes[signal] = min(tilts[tilt_at + TILT_HEAD + signal] * say, 1e15);
    }
}

fn logit(node: u32, row: u32) -> f32 {
    var total = 0.0;
    for (var signal = 0u; signal < params.signals; signal++) {
        total += pushes[signal] * (table[q_of(signal) + row] - table[values_of(signal) + node]);
    }
    return total;
}

fn stepped(node: u32, row: u32, top_logit: f32) -> f32 {
    let own = clamp(logit(node, row) - top_logit, -1e20, 0.0);
    let before = tilts[tilt_at + KEPT_SHARE] * held[row];
    return max(before + own, tilts[tilt_at + LOG_FLOOR] + min(tilts[tilt_at + BOOST] * own + GRACE, 0.0));
}

fn fading(exponent: f32) -> f32 {
    return select(0.0, exp(clamp(exponent, LOWEST_LOGIT, 0.0)), exponent >= LOWEST_LOGIT);
}

fn tilt_node(node: u32, first: u32, end: u32) {
    find_pushes(node_cell[node]);
    var top_logit = -3e38;
    for (var row = first; row < end; row++) {
        top_logit = max(top_logit, logit(node, row));
    }
    if params.applies == 1u {
        for (var row = first; row < end; row++) {
            held[row] = stepped(node, row, top_logit);
        }
        return;
    }
    var top = -3e38;
    for (var row = first; row < end; row++) {
        top = max(top, stepped(node, row, top_logit));
    }
    var total = 0.0;
    for (var row = first; row < end; row++) {
        total += fading(stepped(node, row, top_logit) - top);
    }
    for (var row = first; row < end; row++) {
        let change = fading(stepped(node, row, top_logit) - top) / max(total, TINY) - table[params.at + row];
        for (var signal = 0u; signal < params.signals; signal++) {
            let advantage = clipped(signal, row) - table[values_of(signal) + node];
            gains[signal] += visits[signal * params.nodes + node] * change * advantage;
        }
    }
}

fn tilt_nodes(group: u32, tilt: u32, local: u32) {
    tilt_at = tilt * (TILT_HEAD + 2u * params.signals);
    for (var node = group * GROUP + local; node < params.nodes; node += params.parts * GROUP) {
        if first_row[node + 1u] - first_row[node] > 1u {
            tilt_node(node, first_row[node], first_row[node + 1u]);
        }
    }
    for (var signal = 0u; signal < params.signals && params.applies == 0u; signal++) {
        let total = group_sum(local, gains[signal]);
        if local == 0u {
            changes[(tilt * params.parts + group) * params.signals + signal] += params.weight * total;
        }
    }
}

// Applies the first tilt to one weight of a function.
fn tilt_weight(item: u32, _layer: u32) {
    find_pushes(item / params.dimension);
    var weight = tilts[KEPT_SHARE] * held[params.rows + item];
    for (var signal = 0u; signal < params.signals; signal++) {
        let own = table[weights_of(signal) + item % params.dimension];
        weight += pushes[signal] * (own - table[start_of(signal) + MEAN_WEIGHT]);
    }
    held[params.rows + item] = weight;
}

// Sets a node's probabilities from what is held. An action whose logit is below `params.least` is dropped.
fn tabulate(node: u32, _layer: u32) {
    let first = first_row[node];
    let end = first_row[node + 1u];
    var top = -3e38;
    for (var row = first; row < end; row++) {
        if params.is_function == 1u {
            let weights = params.rows + node_cell[node] * params.dimension;
            var sum = 0.0;
            for (var entry = feature_starts[row]; entry < feature_starts[row + 1u]; entry++) {
                sum += features[entry].value * held[weights + features[entry].column];
            }
            held[row] = sum;
        }
        top = max(top, held[row]);
    }
    var total = 0.0;
    for (var row = first; row < end; row++) {
        held[row] = select(held[row] - top, -HUGE, held[row] - top < params.least);
        total += fading(held[row]);
    }
    for (var row = first; row < end; row++) {
        table[params.at + row] = fading(held[row]) / total;
    }
}
