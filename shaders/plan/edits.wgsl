// Simple edits of the policy at one step, with one thread for each node of a chunk.

@binding(auto) var<storage, read> first_row: array<u32>;
@binding(auto) var<storage, read> occupancy: array<vec2<f32>>;
@binding(auto) var<storage, read_write> policy: array<f32>;
@binding(auto) var<storage, read_write> mixed: array<f32>;

// Drops what is below `params.least` times the largest probability.
fn prune(group: u32, _layer: u32, local: u32) {
    let node = group * GROUP + local;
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
        policy[row] = select(policy[row], 0.0, policy[row] < params.least * top);
        total += policy[row];
    }
    for (var row = first; row < end; row++) {
        policy[row] /= total;
    }
}

// Adds the share `params.weight` of each row's mass under the first signal's occupancy.
fn add_to_mix(group: u32, _layer: u32, local: u32) {
    let node = group * GROUP + local;
    if node >= params.chunk_nodes {
        return;
    }
    let mass = params.weight * (occupancy[params.first_node + node].x + UNVISITED);
    for (var row = first_row[node]; row < first_row[node + 1u]; row++) {
        mixed[row] += mass * policy[row];
    }
}
