// Total variation. The dual solution is the level α at which values are clipped: their upper quantile.

var<private> listed: Tally;
// The lowest value within the adversary's reach.
var<private> lowest: f32;
// With payoffs by entry: the lowest node that this thread found unlisted.
var<private> unlisted: Cell;
// In the forward pass: the mass for the lowest node of all.
var<private> to_lowest: f32;

fn offer_node(node: u32) {
    offer_cell(Cell(arrival[arrival_at(node)], 0.0, node));
}

fn offer_cell(cell: Cell) {
    if cell.low < unlisted.low {
        unlisted = cell;
    }
}

fn offer_nodes(first: u32, end: u32) {
    var left = first;
    var right = end;
    for (; left < right && left % LEAF_SITES != 0u; left++) {
        offer_node(left);
    }
    for (; left < right && right % LEAF_SITES != 0u; right--) {
        offer_node(right - 1u);
    }
    if left >= right {
        return;
    }
    left = params.leaves + left / LEAF_SITES;
    right = params.leaves + right / LEAF_SITES;
    while left < right {
        if left % 2u == 1u {
            offer_cell(tree[cell_at(left)]);
        }
        if right % 2u == 1u {
            offer_cell(tree[cell_at(right - 1u)]);
        }
        left = (left + 1u) / 2u;
        right /= 2u;
    }
}

// Entries are sorted by node, so the unlisted nodes are the gaps between them.
fn search_gaps() {
    if thread % TEAM == 0u {
        offer_nodes(0u, next_node(0u));
    }
    for (var k = 0u; k < stored_count(); k++) {
        let following = entry_at(k) + select(GROUP, 1u, SPREAD);
        var end = params.nodes;
        if following < slice.x + slice.y * GROUP {
            end = entries[following].x;
        }
        offer_nodes(next_node(k) + 1u, end);
    }
}

fn prepare() {
    listed = survey();
    lowest = listed.low;
    if ANYWHERE && PAYS_BY_ENTRY {
        let payoff = row_payoff(params.entry_signals);
        unlisted = Cell(HUGE, 0.0, 0u);
        if agreed(payoff + tree[cell_at(1u)].low < lowest) {
            search_gaps();
            unlisted.low += payoff;
            lowest = min(lowest, join(Tally(vec4(0.0), unlisted.low, 0.0)).low);
        }
    } else if ANYWHERE {
        lowest = tree[cell_at(1u)].low;
    }
}

fn split(level: f32) -> Tally {
    var seen = Tally(vec4(0.0), listed.high, listed.low);
    for (var k = 0u; k < entry_count(); k++) {
        let own = entry(k);
        let above = own.x > level;
        seen.sums.x += select(0.0, own.y, above);
        seen.sums.y += own.y * min(own.x, level);
        seen.low = select(seen.low, min(seen.low, own.x), above);
        seen.high = select(max(seen.high, own.x), seen.high, above);
    }
    seen = join(seen);
    seen.sums.y -= budget * (level - lowest);
    return seen;
}

fn solution_at(level: f32) -> Solution {
    return Solution(split(level).sums.y, level);
}

fn grid_ends() -> vec2<f32> {
    return vec2(listed.low, listed.high);
}

fn solve_exactly(guess: f32) -> Solution {
    return solution_at(upper_quantile(grid_ends(), guess));
}

// Entries that tie, at the level or at the lowest value, share alike.
fn spread_mass(mass: f32, level: f32) {
    var sums = vec4(0.0, 0.0, 0.0, f32(ANYWHERE && PAYS_BY_ENTRY && unlisted.low <= lowest));
    for (var k = 0u; k < entry_count(); k++) {
        let own = entry(k);
        sums += vec4(own.y * f32(own.x > level), own.y * f32(own.x == level), f32(own.x <= lowest), 0.0);
    }
    sums = join_sums(sums);
    let taken = select(0.0, clamp(budget - sums.x, 0.0, sums.y), lowest < level);
    let moved = mass * (sums.x + taken);
    let tie_keeps = mass * (1.0 - taken / max(sums.y, TINY));
    for (var k = 0u; k < entry_count(); k++) {
        let own = entry(k);
        let keeps = select(tie_keeps * f32(own.x == level), mass, own.x < level);
        deposit(next_node(k), own.y * keeps + f32(own.x <= lowest) * moved / max(sums.z, 1.0));
    }
    if sums.z > 0.0 {
        return;
    }
    if PAYS_BY_ENTRY {
        deposit(unlisted.lowest_site, f32(unlisted.low <= lowest) * moved / max(sums.w, 1.0));
    } else if thread % TEAM == 0u {
        to_lowest = moved;
    }
}

// Nearly every row sends mass to the lowest node of all, so a workgroup first adds up its share for each plane.
fn pool_mass() {
    if !ANYWHERE {
        return;
    }
    addends[thread] = to_lowest;
    workgroupBarrier();
    let planes = select(params.planes, 1u, SPREAD);
    if thread < planes {
        var total = 0.0;
        for (var other = thread; other < GROUP; other += planes) {
            total += addends[other];
        }
        deposit(tree[cell_at(1u)].lowest_site, total);
    }
}
