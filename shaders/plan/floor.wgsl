// For TV and the boxes: the lowest value within the adversary's reach, and the mass that goes to an unlisted node.

var<private> listed: Tally;
// The lowest value within the adversary's reach.
var<private> lowest: f32;
// Where the lowest node of all may not do: the lowest that this thread found unlisted.
var<private> unlisted: Cell;
// In the forward pass: the mass for the lowest node of all.
var<private> to_lowest: f32;

// The lowest node of all will not do if a listed move there earns more, or if it lies in another copy of the nodes.
const SEARCHES_GAPS = ANYWHERE && (PAYS_BY_ENTRY || HAS_COPIES);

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
    let first_of_copy = next_node(0u) / params.copy_size * params.copy_size;
    if thread % TEAM == 0u {
        offer_nodes(first_of_copy, next_node(0u));
    }
    for (var k = 0u; k < stored_count(); k++) {
        let following = entry_at(k) + select(GROUP, 1u, SPREAD);
        var end = first_of_copy + params.copy_size;
        if following < slice.x + slice.y * GROUP {
            end = entries[following].x;
        }
        offer_nodes(next_node(k) + 1u, end);
    }
}

fn find_lowest() {
    listed = survey();
    lowest = listed.low;
    if SEARCHES_GAPS {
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

// Sends a row's mass to where it found the lowest value unlisted. The whole team must call it.
fn divert(mass: f32) {
    if SEARCHES_GAPS {
        let has_found = f32(unlisted.low <= lowest);
        let finders = join_sums(vec4(has_found)).x;
        deposit(unlisted.lowest_site, has_found * mass / max(finders, 1.0));
    } else if thread % TEAM == 0u {
        to_lowest = mass;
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
