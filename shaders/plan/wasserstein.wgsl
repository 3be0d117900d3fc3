// Wasserstein. The dual solution is the slope η down to which edges of the successors' hulls are bought.

@binding(auto) var<storage, read> hulls: array<Corner>;

var<private> steepest: f32;
var<private> nominal: f32;

fn prepare() {
    var seen = Tally(vec4(0.0), 0.0, 0.0);
    for (var k = 0u; k < entry_count(); k++) {
        seen.sums.x += entry(k).x * entry(k).y;
        seen.high = max(seen.high, hulls[hull_at(next_node(k))].slope);
    }
    seen = join(seen);
    steepest = seen.high;
    nominal = seen.sums.x;
}

// How many edges of a node's hull are steeper than `slope`.
fn steeper_edges(node: u32, slope: f32) -> u32 {
    if hulls[hull_at(node)].slope <= slope {
        return 0u;
    }
    var low = 1u;
    var high = params.hull_depth;
    while low < high {
        let middle = (low + high) / 2u;
        if hulls[hull_at(node) + middle].slope > slope {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    return low;
}

fn corner_after(node: u32, edges: u32) -> Corner {
    if edges == 0u {
        return Corner(steepest, 0.0, arrival[arrival_at(node)], node);
    }
    return hulls[hull_at(node) + edges - 1u];
}

// `sums.z` counts the successors whose stored corners ran out.
fn split(slope: f32) -> Tally {
    var seen = Tally(vec4(0.0), steepest, 0.0);
    for (var k = 0u; k < entry_count(); k++) {
        let node = next_node(k);
        let edges = steeper_edges(node, slope);
        let corner = corner_after(node, edges);
        seen.sums += vec4(entry(k).y * vec2(corner.cost, corner.value), f32(edges == params.hull_depth), 0.0);
        seen.low = min(seen.low, corner.slope);
        if edges < params.hull_depth {
            seen.high = max(seen.high, hulls[hull_at(node) + edges].slope);
        }
    }
    seen = join(seen);
    // Far below the answer the budget is overspent many times, and the product must not overflow.
    seen.sums.y += slope * min(seen.sums.x - budget, HUGE / max(slope, 1.0));
    // A hull that was cut short gives too high a value, which is no bound.
    seen.sums.y = select(seen.sums.y, -HUGE, seen.sums.z > 0.0);
    return seen;
}

fn solution_at(slope: f32) -> Solution {
    let seen = split(slope);
    if seen.sums.z > 0.0 {
        atomicOr(&status[FLAGS], SHALLOW_HULLS);
        return Solution(nominal, slope);
    }
    return Solution(seen.sums.y, slope);
}

// Beyond this the budget alone would cost more than the whole fall to the lowest value.
fn grid_ends() -> vec2<f32> {
    let fall = max(nominal - tree[cell_at(1u)].low, 0.0) + 4.0 * EPSILON * abs(nominal);
    return vec2(0.0, select(steepest, 2.0 * fall / max(budget, TINY), 2.0 * fall < budget * steepest));
}

fn solve_exactly(guess: f32) -> Solution {
    return solution_at(upper_quantile(vec2(0.0, steepest), guess));
}

// The corner that is surely reached, and the one after any edges that tie with the slope.
fn stops(node: u32, slope: f32) -> array<Corner, 2> {
    let sure = steeper_edges(node, slope);
    var tied = sure;
    while tied < params.hull_depth && slope > 0.0 && hulls[hull_at(node) + tied].slope == slope {
        tied++;
    }
    return array(corner_after(node, sure), corner_after(node, tied));
}

// Edges that tie with the slope share what is left of the budget.
fn spread_mass(mass: f32, slope: f32) {
    var sums = vec4(0.0);
    for (var k = 0u; k < entry_count(); k++) {
        let ends = stops(next_node(k), slope);
        sums += entry(k).y * vec4(ends[0].cost, ends[1].cost - ends[0].cost, 0.0, 0.0);
    }
    sums = join_sums(sums);
    let share = saturate((budget - sums.x) / max(sums.y, TINY));
    for (var k = 0u; k < entry_count(); k++) {
        let ends = stops(next_node(k), slope);
        deposit(ends[0].node, mass * entry(k).y * (1.0 - share));
        deposit(ends[1].node, mass * entry(k).y * share);
    }
}

fn pool_mass() {}
