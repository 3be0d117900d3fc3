// The first corners of every node's hull, one thread for each, by branch and bound over the tree.

@binding(auto) var<storage, read> arrival: array<f32>;
@binding(auto) var<storage, read> tree: array<Cell>;
@binding(auto) var<storage, read> site_node: array<u32>;
// Coordinates are fixed-point, so that their differences are exact. By site, then dimension: whole ticks, and the
// rest in 2^-30 of a tick.
@binding(auto) var<storage, read> points: array<vec2<i32>>;
// By cell, then dimension: the whole ticks of the lowest and highest coordinate.
@binding(auto) var<storage, read> boxes: array<vec2<i32>>;
@binding(auto) var<storage, read_write> hulls: array<Corner>;

var<private> source: u32;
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
        let parts = vec2<f32>(points[site * DIMENSIONS + axis] - points[source * DIMENSIONS + axis]);
        let offset = parts.x + parts.y / f32(1u << 30u);
        square += offset * offset;
    }
    let node = site_node[site];
    let value = arrival[plane * params.nodes + node];
    let cost = max(cost_of(square), last.cost + MIN_COST);
    if slope_to(value, cost) > best.slope {
        best = Corner(slope_to(value, cost), cost, value, node);
    }
}

fn could_gain(cell: u32) -> bool {
    let low = tree[cell_at(cell)].low;
    if low >= last.value {
        return false;
    }
    var square = 0.0;
    for (var axis = 0u; axis < DIMENSIONS; axis++) {
        let x = points[source * DIMENSIONS + axis].x;
        let extent = boxes[cell * DIMENSIONS + axis];
        let gap = f32(max(max(extent.x - x, x - extent.y) - 1, 0));
        square += gap * gap;
    }
    return slope_to(low, cost_of(square)) > best.slope;
}

// A depth-first walk with no stack.
fn explore(root: u32) {
    var cell = root;
    loop {
        if could_gain(cell) {
            if cell < params.leaves {
                consider(tree[cell_at(cell)].lowest_site);
                cell *= 2u;
                continue;
            }
            let first = (cell - params.leaves) * LEAF_SITES;
            for (var site = first; site < min(first + LEAF_SITES, params.nodes); site++) {
                consider(site);
            }
        }
        // Up past every right child, but no higher than the root.
        cell >>= min(countTrailingZeros(~cell), countLeadingZeros(root) - countLeadingZeros(cell));
        if cell == root {
            return;
        }
        cell++;
    }
}

@compute @workgroup_size(GROUP)
fn extend_hulls(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) local: u32,
) {
    plane = group.z;
    source = group_index(group, groups) * GROUP + local;
    if source >= params.nodes {
        return;
    }
    let node = site_node[source];
    last = Corner(1e38, 0.0, arrival[plane * params.nodes + node], node);
    if params.first_corner > 0u {
        last = hulls[hull_at(node) + params.first_corner - 1u];
    }
    for (var level = params.first_corner; level < params.end_corner; level++) {
        best = Corner(0.0, last.cost, last.value, last.node);
        if last.slope > 0.0 && tree[cell_at(1u)].low < last.value {
            // Outwards from the source, since near sites make the bound bite early.
            let leaf = params.leaves + source / LEAF_SITES;
            explore(leaf);
            for (var cell = leaf; cell > 1u; cell /= 2u) {
                explore(cell ^ 1u);
            }
        }
        // Rounding must not make the hull bend the wrong way.
        best.slope = min(best.slope, last.slope);
        hulls[hull_at(node) + level] = best;
        last = best;
    }
    check_loops(params.two);
}
