// One backward step of a policy on many drawn models. An item is a node in one model, and a layer is a signal.

@binding(auto) var<uniform> params: Params;
// What the models share, in parts that begin where `params` says.
@binding(auto) var<storage, read> walk: array<u32>;
// The probabilities by entry, and then the expected payoffs by signal and row.
@binding(auto) var<storage, read> drawn: array<f32>;
@binding(auto) var<storage, read> later: array<f32>;
@binding(auto) var<storage, read_write> values: array<f32>;

fn end_value(signal: u32, node: u32) -> f32 {
    return bitcast<f32>(walk[params.end_values + signal * params.nodes + node]);
}

fn row_value(signal: u32, row: u32, lane: u32) -> f32 {
    var mean = 0.0;
    for (var entry = walk[row]; entry < walk[row + 1u]; entry++) {
        let next = walk[params.next + entry];
        var worth = later[signal * params.items + next * params.lanes + lane];
        if params.is_last_step != 0u {
            worth = end_value(signal, next);
        }
        mean += drawn[entry * params.lanes + lane] * worth;
    }
    let paid = drawn[params.payoffs + (signal * params.rows + row) * params.lanes + lane];
    return paid + bitcast<f32>(walk[params.discounts + signal]) * mean;
}

fn back_up_draws(item: u32, signal: u32) {
    let node = item / params.lanes;
    let first = walk[params.first_take + node];
    let end = walk[params.first_take + node + 1u];
    var value = select(0.0, end_value(signal, node), first == end);
    for (var take = first; take < end; take++) {
        let at = params.takes + 2u * take;
        value += bitcast<f32>(walk[at + 1u]) * row_value(signal, walk[at], item % params.lanes);
    }
    values[signal * params.items + item] = value;
}
