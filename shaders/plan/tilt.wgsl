// The search's update of the policy at one step, as `src/backend/tilt.rs` defines it. A thread takes a node of a
// chunk, and a plane takes one of the tilts.

struct Tilt {
    floor: f32,
    boost: f32,
    // 1 or 0.
    afresh: f32,
    pull: array<f32, SIGNALS>,
    share: array<f32, SIGNALS>,
}

@binding(auto) var<storage, read> first_row: array<u32>;
@binding(auto) var<storage, read> q: array<f32>;
@binding(auto) var<storage, read> occupancy: array<vec2<f32>>;
@binding(auto) var<storage, read> tilts: array<Tilt>;
@binding(auto) var<storage, read_write> policy: array<f32>;
// By tilt, workgroup and signal: the predicted change, added up over steps and chunks.
@binding(auto) var<storage, read_write> changes: array<f32>;

// By signal. Q values are measured from the best that is taken, so that rounding in the probabilities hardly counts.
var<private> pushes: array<f32, SIGNALS>;
var<private> centres: array<f32, SIGNALS>;
var<private> gains: array<f32, SIGNALS>;

fn advantage(signal: u32, row: u32) -> f32 {
    return q[signal * params.rows + row] - centres[signal];
}

fn logit(row: u32) -> f32 {
    var total = 0.0;
    for (var signal = 0u; signal < SIGNALS; signal++) {
        total += pushes[signal] * advantage(signal, row);
    }
    return total;
}

fn fading(exponent: f32) -> f32 {
    return select(0.0, exp(clamp(exponent, LOWEST_LOGIT, 0.0)), exponent > LOWEST_LOGIT);
}

fn tilted_weight(row: u32, top_logit: f32) -> f32 {
    // Clamping keeps the product with the boost finite.
    let own = clamp(logit(row) - top_logit, 1e3 * LOWEST_LOGIT, 0.0);
    let before = max(policy[row], tilts[plane].afresh);
    return max(before * fading(own), tilts[plane].floor * fading(tilts[plane].boost * own + GRACE));
}

fn prepare_signals(node: u32, first: u32, end: u32) {
    var usual = UNREACHED;
    for (var signal = 0u; signal < SIGNALS; signal++) {
        usual += tilts[plane].share[signal] * occupancy[signal * params.nodes + node].y;
    }
    for (var signal = 0u; signal < SIGNALS; signal++) {
        let say = (occupancy[signal * params.nodes + node].x + UNREACHED) / usual + STRAY_SHARE;
        pushes[signal] = min(tilts[plane].pull[signal] * say, HUGE);
        var best = -HUGE;
        for (var row = first; row < end; row++) {
            best = select(best, max(best, q[signal * params.rows + row]), policy[row] > 0.0);
        }
        centres[signal] = best;
    }
}

fn tilt_node(node: u32, first: u32, end: u32) {
    prepare_signals(node, first, end);
    let revives = tilts[plane].floor + tilts[plane].afresh > 0.0;
    var top_logit = -3e38;
    for (var row = first; row < end; row++) {
        top_logit = select(top_logit, max(top_logit, logit(row)), revives || policy[row] > 0.0);
    }
    var total = 0.0;
    for (var row = first; row < end; row++) {
        total += tilted_weight(row, top_logit);
    }
    for (var row = first; row < end; row++) {
        var tilted = tilted_weight(row, top_logit) / total;
        tilted = select(tilted, 0.0, tilted < LEAST_PROBABILITY);
        if params.mode == APPLY {
            policy[row] = tilted;
            continue;
        }
        for (var signal = 0u; signal < SIGNALS; signal++) {
            let mass = occupancy[signal * params.nodes + node].x;
            gains[signal] += mass * (tilted - policy[row]) * advantage(signal, row);
        }
    }
}

fn tilt_states(group: u32, layer: u32, local: u32) {
    plane = layer;
    for (var node = group * GROUP + local; node < params.chunk_nodes; node += params.parts * GROUP) {
        if first_row[node + 1u] - first_row[node] > 1u {
            tilt_node(params.first_node + node, first_row[node], first_row[node + 1u]);
        }
    }
    if params.mode != APPLY {
        for (var signal = 0u; signal < SIGNALS; signal++) {
            let total = group_sum(local, gains[signal]);
            if local == 0u {
                changes[(plane * params.parts + group) * SIGNALS + signal] += params.weight * total;
            }
        }
    }
}
