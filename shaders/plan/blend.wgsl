// What all planning shaders share. Several signals, or blends of them, are swept at once, and each table holds one
// plane for each. `Params` is declared in `src/gpu/plan/programs.rs`.

@binding(auto) var<uniform> params: Params;
// For each plane: a factor on each signal's stored payoffs, and then what those leave out of every move.
@binding(auto) var<uniform> blends: array<vec4<f32>, BLEND_VECTORS>;

var<private> plane: u32;

fn blend_factor(signal: u32) -> f32 {
    let at = plane * (params.signals + 1u) + signal;
    return blends[at / 4u][at % 4u];
}

fn blend_centre() -> f32 {
    return blend_factor(params.signals);
}

// A node's planes lie side by side, so that one read from memory serves them all.
fn arrival_at(node: u32) -> u32 {
    return node * params.planes + plane;
}

// A table of payoffs holds only the signals whose bits are in `stored`.
fn rank_among(stored: u32, signal: u32) -> u32 {
    return countOneBits(stored & ((1u << signal) - 1u));
}

// A cell of the binary tree over the arrival values. Cell 1 is the root, and cell c has children 2c and 2c + 1.
struct Cell {
    low: f32,
    high: f32,
    lowest_site: u32,
}

fn cell_at(cell: u32) -> u32 {
    return 2u * params.leaves * plane + cell;
}

// A corner of the lower convex hull of (cost of moving to a node, value there), seen from one node.
struct Corner {
    // The fall in value per unit of cost from the corner before; 0 past the end of the hull.
    slope: f32,
    cost: f32,
    value: f32,
    node: u32,
}

fn hull_at(node: u32) -> u32 {
    return (plane * params.nodes + node) * params.hull_depth;
}
