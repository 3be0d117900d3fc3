// The oracle's update of the policy at one step, with one thread for each node of a chunk.

@binding(auto) var<storage, read> first_row: array<u32>;
@binding(auto) var<storage, read> q: array<f32>;
@binding(auto) var<storage, read> occupancy: array<vec2<f32>>;
// For each signal, its pull and its share.
@binding(auto) var<storage, read> pulls: array<vec2<f32>>;
@binding(auto) var<storage, read_write> policy: array<f32>;
// By workgroup, then signal: the predicted change, added up over steps and chunks.
@binding(auto) var<storage, read_write> changes: array<f32>;

// An action this far below the best has lost, whatever probability it had.
const LOWEST_LOGIT = -40.0;

var<private> pushes: array<f32, SIGNALS>;
var<private> gains: array<f32, SIGNALS>;

fn logit(row: u32) -> f32 {
    var total = 0.0;
    for (var signal = 0u; signal < SIGNALS; signal++) {
        total += pushes[signal] * q[signal * params.rows + row];
    }
    return total;
}

fn tilted(row: u32, top_logit: f32) -> f32 {
    return policy[row] * exp(clamp(logit(row) - top_logit, LOWEST_LOGIT, 0.0));
}

fn step_node(node: u32, first: u32, end: u32) {
    var usual = 0.0;
    for (var signal = 0u; signal < SIGNALS; signal++) {
        usual += pulls[signal].y * (occupancy[signal * params.nodes + node].y + UNREACHED);
    }
    for (var signal = 0u; signal < SIGNALS; signal++) {
        pushes[signal] = pulls[signal].x * ((occupancy[signal * params.nodes + node].x + UNREACHED) / usual);
    }
    var top_logit = -HUGE;
    for (var row = first; row < end; row++) {
        top_logit = select(top_logit, max(top_logit, logit(row)), policy[row] > 0.0);
    }
    var leader = first;
    var top = 0.0;
    for (var row = first; row < end; row++) {
        let weight = tilted(row, top_logit);
        leader = select(leader, row, weight > top);
        top = max(top, weight);
    }
    var total = 0.0;
    for (var row = first; row < end; row++) {
        total += max(tilted(row, top_logit), params.least * top);
    }
    for (var row = first; row < end; row++) {
        let stepped = max(tilted(row, top_logit), params.least * top) / total;
        for (var signal = 0u; signal < SIGNALS; signal++) {
            // Measured from the leading action, so that rounding in the probabilities hardly counts.
            let advantage = q[signal * params.rows + row] - q[signal * params.rows + leader];
            gains[signal] += occupancy[signal * params.nodes + node].x * (stepped - policy[row]) * advantage;
        }
        if params.mode == APPLY {
            policy[row] = stepped;
        }
    }
}

@compute @workgroup_size(GROUP)
fn take_step(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) local: u32,
) {
    for (var node = group.x * GROUP + local; node < params.chunk_nodes; node += groups.x * GROUP) {
        if first_row[node + 1u] - first_row[node] > 1u {
            step_node(params.first_node + node, first_row[node], first_row[node + 1u]);
        }
    }
    if params.mode != APPLY {
        for (var signal = 0u; signal < SIGNALS; signal++) {
            let total = group_sum(local, gains[signal]);
            if local == 0u {
                changes[group.x * SIGNALS + signal] += params.discount * total;
            }
        }
    }
    check_loops(params.two);
}

// Drops what is below `params.least` times the largest probability. A node with nothing at all becomes uniform.
@compute @workgroup_size(GROUP)
fn prune(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) local: u32,
) {
    let node = group_index(group, groups) * GROUP + local;
    if node >= params.chunk_nodes {
        return;
    }
    let first = first_row[node];
    let end = first_row[node + 1u];
    var top = 0.0;
    for (var row = first; row < end; row++) {
        top = max(top, policy[row]);
    }
    var total = 0.0;
    for (var row = first; row < end; row++) {
        policy[row] = select(select(policy[row], 0.0, policy[row] < params.least * top), 1.0, top == 0.0);
        total += policy[row];
    }
    for (var row = first; row < end; row++) {
        policy[row] /= total;
    }
    check_loops(params.two);
}
