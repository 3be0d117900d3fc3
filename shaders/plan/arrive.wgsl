// The value of arriving in each node, and the tree over those values. One thread takes a leaf, and a workgroup climbs
// six levels. A site is a node in the tree's order, which is spatial under Wasserstein.

@binding(auto) var<storage, read> values: array<f32>;
@binding(auto) var<storage, read> ledger: array<vec4<f32>>;
@binding(auto) var<storage, read> live: array<u32>;
@binding(auto) var<storage, read> site_node: array<u32>;
@binding(auto) var<storage, read> arrival_payoffs: array<f32>;
@binding(auto) var<storage, read_write> arrival: array<f32>;
@binding(auto) var<storage, read_write> tree: array<Cell>;

const EMPTY_CELL = Cell(HUGE, -HUGE, 0u);

var<workgroup> climbing: array<Cell, GROUP>;

fn merge(left: Cell, right: Cell) -> Cell {
    let site = select(left.lowest_site, right.lowest_site, right.low < left.low);
    return Cell(min(left.low, right.low), max(left.high, right.high), site);
}

// `own` is number `index` of the `params.level_cells` cells on its level.
fn climb(index: u32, local: u32, own: Cell) {
    let count = params.level_cells;
    climbing[local] = own;
    for (var span = 1u; span < min(GROUP, count); span *= 2u) {
        workgroupBarrier();
        if local % (2u * span) == 0u && index < count {
            climbing[local] = merge(climbing[local], climbing[local + span]);
            tree[cell_at((count + index) / (2u * span))] = climbing[local];
        }
    }
}

// Values are held less an offset, so the 0 that follows the end of an episode is minus that offset.
fn value_of_arriving(node: u32) -> f32 {
    var value = -params.discount * ledger[params.ledger_at * params.planes + plane].x;
    if live[node] != 0u && params.continues != 0u {
        value = params.discount * values[plane * params.nodes + node];
    } else {
        for (var left = params.ending_signals; left != 0u; left &= left - 1u) {
            let signal = firstTrailingBit(left);
            let table = countOneBits(params.arrival_signals) + rank_among(params.ending_signals, signal);
            value += blend_factor(signal) * arrival_payoffs[table * params.nodes + node];
        }
    }
    for (var left = params.arrival_signals; left != 0u; left &= left - 1u) {
        let signal = firstTrailingBit(left);
        value += blend_factor(signal) * arrival_payoffs[rank_among(params.arrival_signals, signal) * params.nodes + node];
    }
    return value;
}

fn plant_leaves(group: u32, layer: u32, local: u32) {
    plane = layer;
    let leaf = group * GROUP + local;
    var cell = EMPTY_CELL;
    if leaf < params.leaves {
        for (var site = leaf * LEAF_SITES; site < min((leaf + 1u) * LEAF_SITES, params.nodes); site++) {
            var node = site;
            if SPATIAL {
                node = site_node[site];
            }
            let at = arrival_at(node);
            if params.mode == FRESH_VALUES {
                arrival[at] = value_of_arriving(node);
            }
            cell = merge(cell, Cell(arrival[at], arrival[at], site));
        }
        tree[cell_at(params.leaves + leaf)] = cell;
    }
    climb(leaf, local, cell);
}

fn climb_further(group: u32, layer: u32, local: u32) {
    plane = layer;
    let index = group * GROUP + local;
    var cell = EMPTY_CELL;
    if index < params.level_cells {
        cell = tree[cell_at(params.level_cells + index)];
    }
    climb(index, local, cell);
}
