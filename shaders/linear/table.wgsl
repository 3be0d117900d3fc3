// A step's place in the table that the host fills before a pass and reads after it.
//
// From `params.at` come the policy, and then for each signal its limits, weights, levels, Q values and values.

@binding(auto) var<storage, read_write> table: array<f32>;
// By signal, the values of the step that was backed up last.
@binding(auto) var<storage, read_write> later: array<f32>;

struct Limits {
    low: f32,
    high: f32,
    // The value of the end of the episode, which centring moves away from 0.
    end: f32,
    // A value of the next step that no node has.
    worst: f32,
}

fn start_of(signal: u32) -> u32 {
    return params.at + params.rows + signal * (4u + 2u * params.dimension + params.rows + params.nodes);
}

fn limits_of(signal: u32) -> Limits {
    let at = start_of(signal);
    return Limits(table[at], table[at + 1u], table[at + 2u], table[at + 3u]);
}

fn weights_of(signal: u32) -> u32 {
    return start_of(signal) + 4u;
}

fn levels_of(signal: u32) -> u32 {
    return weights_of(signal) + params.dimension;
}

fn q_of(signal: u32) -> u32 {
    return levels_of(signal) + params.dimension;
}

fn values_of(signal: u32) -> u32 {
    return q_of(signal) + params.rows;
}
