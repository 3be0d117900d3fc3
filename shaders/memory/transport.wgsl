// Wasserstein: the budget goes to the steepest way down first. A law is a transport plan from each source to each node.

// From each node to each node.
@binding(auto) var<storage, read> costs: array<f32>;

// Where a source's mass is, where it would go next, and the fall in value per unit of cost on the way.
const AT = 0u;
const NEXT = 1u;
const SLOPE = 2u;

fn sources() -> u32 {
    return game.cells / game.count;
}

fn source_node(source: u32) -> u32 {
    return outcomes[game.first_outcome + source].source;
}

fn plan_word(signal: u32, cell: u32) -> u32 {
    return word(2u + 2u * TABLES * game.count + signal * game.cells + cell);
}

fn route_word(source: u32, part: u32) -> u32 {
    return plan_word(2u, 3u * source + part);
}

fn start_laws() {
    for (var source = 0u; source < sources(); source++) {
        let node = source_node(source);
        scratch[plan_word(0u, source * game.count + node)] = nominal(node);
        scratch[plan_word(1u, source * game.count + node)] = nominal(node);
    }
}

fn law(signal: u32, cell: u32) -> f32 {
    return scratch[plan_word(signal, cell)];
}

fn cost(source: u32, node: u32) -> f32 {
    return costs[source_node(source) * game.count + node];
}

fn route_from(signal: u32, source: u32, at: u32) {
    let here = vec2(value(signal, at), cost(source, at));
    var next = at;
    var steepest = 0.0;
    for (var node = 0u; node < game.count; node++) {
        let slope = (here.x - value(signal, node)) / max(cost(source, node) - here.y, 1e-25);
        next = select(next, node, slope > steepest);
        steepest = max(steepest, slope);
    }
    scratch[route_word(source, AT)] = f32(at);
    scratch[route_word(source, NEXT)] = f32(next);
    scratch[route_word(source, SLOPE)] = steepest;
}

fn respond(signal: u32, step: f32) -> f32 {
    for (var source = 0u; source < sources(); source++) {
        route_from(signal, source, source_node(source));
    }
    var left = game.budget;
    var split = 0u;
    var onward = 0.0;
    for (var turn = 0u; turn < MOVES_PER_SOURCE * (sources() + 1u); turn++) {
        var steepest = 0.0;
        for (var source = 0u; source < sources(); source++) {
            split = select(split, source, scratch[route_word(source, SLOPE)] > steepest);
            steepest = max(steepest, scratch[route_word(source, SLOPE)]);
        }
        let next = u32(scratch[route_word(split, NEXT)]);
        let price = nominal(source_node(split)) * (cost(split, next) - cost(split, u32(scratch[route_word(split, AT)])));
        if steepest == 0.0 || price >= left {
            onward = select(left / max(price, TINY), 0.0, steepest == 0.0);
            break;
        }
        left -= price;
        route_from(signal, split, next);
    }
    for (var cell = 0u; cell < game.cells; cell++) {
        scratch[plan_word(signal, cell)] *= 1.0 - step;
    }
    for (var node = 0u; node < game.count; node++) {
        scratch[slot(MASSES, signal, node)] *= 1.0 - step;
    }
    var mean = 0.0;
    for (var source = 0u; source < sources(); source++) {
        let moved = select(0.0, onward, source == split);
        mean += send(signal, source, AT, 1.0 - moved, step) + send(signal, source, NEXT, moved, step);
    }
    return mean;
}

// Adds a share of a source's mass to the running plan, at one end of its route. Returns its part of the mean.
fn send(signal: u32, source: u32, end: u32, share: f32, step: f32) -> f32 {
    let node = u32(scratch[route_word(source, end)]);
    let mass = share * nominal(source_node(source));
    scratch[plan_word(signal, source * game.count + node)] += step * mass;
    scratch[slot(MASSES, signal, node)] += step * mass;
    return mass * value(signal, node);
}
