// The first corners of every node's hull, one thread for each, by branch and bound over the tree.
//
// A launch visits at most VISITS cells for each node, and the next round takes up where it stopped.

struct Walk {
    // The corner that is sought, and the next cell to visit.
    level: u32,
    cell: u32,
    // Bit `k` says that the sibling of the cell's `k`-th ancestor is still to come.
    trail: u32,
}

@binding(auto) var<storage, read> tree: array<Cell>;
@binding(auto) var<storage, read_write> hulls: array<Corner>;
@binding(auto) var<storage, read_write> walks: array<Walk>;

var<private> source: u32;
var<private> walk: Walk;
var<private> last: Corner;
var<private> best: Corner;

fn cost_of(square: f32) -> f32 {
    let distance = min(sqrt(square) * params.distance_scale, params.longest_distance);
    if params.order == 1.0 {
        return distance;
    }
    if params.order == 2.0 {
        return distance * distance;
    }
    return pow(max(distance, TINY), params.order);
}

fn slope_to(value: f32, cost: f32) -> f32 {
    return (last.value - value) / max(cost - last.cost, MIN_COST);
}

fn consider(site: u32) {
    var square = 0.0;
    for (var axis = 0u; axis < DIMENSIONS; axis++) {
        let offset = in_ticks(point_of(site, axis) - point_of(source, axis));
        square += offset * offset;
    }
    let value = value_of(site);
    let cost = max(cost_of(square), last.cost + MIN_COST);
    if slope_to(value, cost) > best.slope {
        best = Corner(slope_to(value, cost), cost, value, site_node[site]);
    }
}

fn square_distance_to(cell: u32) -> f32 {
    var square = 0.0;
    for (var axis = 0u; axis < DIMENSIONS; axis++) {
        let x = point_of(source, axis).x;
        let gap = f32(max(max(ends_of(cell, axis).x - x, x - ends_of(cell, axis).y) - 1, 0));
        square += gap * gap;
    }
    return square;
}

fn plane_could_gain(cell: u32, low: f32) -> bool {
    let fall = last.value - tree[cell_at(1u)].low;
    let slope = best.slope + clamp(RANGE_SLACK * fall, RANGE_SLACK * best.slope, DROP_SLACK * best.slope);
    let price = min(slope, 1e18 / params.distance_scale) * params.distance_scale;
    let own = underlay[cell_at(cell)];
    let near = -offset_in(cell, source);
    let size = size_of(cell);
    let steepness = max(max(abs(own.x), abs(own.y)), max(abs(own.z), TINY));
    let downhill = -own.xyz / steepness;
    let aim = downhill * (length(near + 0.5 * size) / max(length(downhill), 1.0));
    let heading = clamp(aim, near, near + size);
    let toll = heading * (price / max(length(heading), 1.0));
    let least = own.w + dot(toll, near) + deepest_dip(own.xyz + toll, size);
    return least < last.value + slope * last.cost - VALUE_SLACK * EPSILON * max(abs(last.value), abs(low));
}

fn could_gain(cell: u32) -> bool {
    let own = tree[cell_at(cell)];
    if own.low >= last.value || slope_to(own.low, cost_of(square_distance_to(cell))) <= best.slope {
        return false;
    }
    consider(own.lowest_site);
    return !HAS_UNDERLAY || plane_could_gain(cell, own.low);
}

// The child that more likely has the best site, which then rules the other out. Taken the other way round, every site
// could improve on the one before.
fn likelier_child(cell: u32) -> u32 {
    let left = 2u * cell;
    if HAS_UNDERLAY {
        return left + u32(tree[cell_at(left + 1u)].low < tree[cell_at(left)].low);
    }
    return left + u32(square_distance_to(left + 1u) < square_distance_to(left));
}

// A walk goes outwards from the source's leaf, since near sites make the bounds bite early.
fn start_walk(level: u32) {
    walk = Walk(level, params.leaves + source / LEAF_SITES, params.leaves - 1u);
}

// One move of a depth-first walk with no stack. Returns whether there are cells left.
fn visit() -> bool {
    if could_gain(walk.cell) {
        if walk.cell < params.leaves {
            walk = Walk(walk.level, likelier_child(walk.cell), 2u * walk.trail + 1u);
            return true;
        }
        let first = (walk.cell - params.leaves) * LEAF_SITES;
        for (var site = first; site < min(first + LEAF_SITES, params.nodes); site++) {
            consider(site);
        }
    }
    if walk.trail == 0u {
        return false;
    }
    let climb = countTrailingZeros(walk.trail);
    walk = Walk(walk.level, (walk.cell >> climb) ^ 1u, (walk.trail >> climb) ^ 1u);
    return true;
}

fn close_corner(hull: u32) {
    // Rounding must not make the hull bend the wrong way.
    best.slope = min(best.slope, last.slope);
    hulls[hull + walk.level] = best;
    last = best;
    best.slope = 0.0;
    start_walk(walk.level + 1u);
}

fn extend_hulls(group: u32, layer: u32, local: u32) {
    plane = layer;
    source = params.first_node + group * GROUP + local;
    if source >= params.first_node + params.chunk_nodes {
        return;
    }
    let hull = hull_at(site_node[source]);
    start_walk(0u);
    best = Corner(0.0, 0.0, value_of(source), site_node[source]);
    last = Corner(1e38, 0.0, best.value, best.node);
    if params.round > 0u {
        walk = walks[plane * params.nodes + source];
        if walk.level == params.hull_depth {
            return;
        }
        best = hulls[hull + walk.level];
        if walk.level > 0u {
            last = hulls[hull + walk.level - 1u];
        }
    }
    for (var visits = 0u; visits < VISITS && walk.level < params.hull_depth; visits++) {
        let can_fall = last.slope > 0.0 && last.cost <= params.unaffordable && tree[cell_at(1u)].low < last.value;
        if !can_fall || !visit() {
            close_corner(hull);
        }
    }
    walks[plane * params.nodes + source] = walk;
    if walk.level == params.hull_depth {
        return;
    }
    hulls[hull + walk.level] = best;
    if params.round + 1u == params.rounds {
        // The host repeats the pass with more rounds. Until then the hull ends here, which keeps values finite.
        atomicOr(&status[FLAGS], UNFINISHED_HULLS);
        while walk.level < params.hull_depth {
            close_corner(hull);
        }
    }
}
