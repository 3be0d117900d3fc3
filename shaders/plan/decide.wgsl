// The reduction over actions, with one thread for each node of a chunk, and the value from the start.

@binding(auto) var<storage, read> first_row: array<u32>;
@binding(auto) var<storage, read> q: array<f32>;
@binding(auto) var<storage, read> tree: array<Cell>;
@binding(auto) var<storage, read> start: array<f32>;
// A choice for each node or a probability for each row, as `params.mode` says.
@binding(auto) var<storage, read_write> rule: array<u32>;
@binding(auto) var<storage, read_write> values: array<f32>;
// By entry, then plane; `src/gpu/plan/ledger.rs` describes it.
@binding(auto) var<storage, read_write> ledger: array<vec4<f32>>;

fn decide(group: u32, layer: u32, local: u32) {
    plane = layer;
    let node = group * GROUP + local;
    if node >= params.chunk_nodes {
        return;
    }
    // Keep values small by moving what they share into the offset. A range that holds 0 stays as it is.
    let left_out = params.discount * ledger[params.ledger_at * params.planes + plane].x + blend_centre();
    let root = tree[cell_at(1u)];
    let base = min(max(-left_out, root.low), root.high);
    if node == 0u {
        let sizes = vec2(root.high - root.low, max(root.high, -root.low));
        ledger[(params.ledger_at + 1u) * params.planes + plane] = vec4(left_out + base, base, sizes);
    }

    let first = first_row[node];
    let actions = first_row[node + 1u] - first;
    let own_q = plane * params.rows + first;
    var value = 0.0;
    if actions == 0u {
        value = base;
    } else if params.mode == GIVEN_CHOICES {
        value = q[own_q + rule[node]];
    } else if params.mode == GIVEN_PROBABILITIES {
        for (var action = 0u; action < actions; action++) {
            value += bitcast<f32>(rule[first + action]) * q[own_q + action];
        }
    } else {
        var choice = 0u;
        value = q[own_q];
        for (var action = 1u; action < actions; action++) {
            choice = select(choice, action, q[own_q + action] > value);
            value = max(value, q[own_q + action]);
        }
        if params.mode == BEST_AS_CHOICES {
            rule[params.rule_at + node] = choice;
        } else if params.mode == BEST_AS_PROBABILITIES {
            for (var action = 0u; action < actions; action++) {
                rule[first + action] = bitcast<u32>(f32(action == choice));
            }
        }
    }
    values[plane * params.nodes + params.first_node + node] = value - base;
}

fn weigh_start(group: u32, layer: u32, local: u32) {
    plane = layer;
    var total = 0.0;
    for (var node = group * GROUP + local; node < params.nodes; node += params.parts * GROUP) {
        total += start[node] * values[plane * params.nodes + node];
    }
    total = group_sum(local, total);
    if local == 0u {
        ledger[group * params.planes + plane] = vec4(total, 0.0, 0.0, 0.0);
    }
}
