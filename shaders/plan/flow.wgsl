// The forward pass: each row's mass goes where its worst case sends it.
//
// Mass is added in 64-bit fixed point. Integer sums do not depend on their order, so every run gives the same bits,
// and the adversary may pick targets that no transposed index could have listed.

// For each node, its occupancy and the running average of that.
@binding(auto) var<storage, read> occupancy: array<vec2<f32>>;
// For each node, the high and the low word of the mass that arrives there, in units of 2^-62.
@binding(auto) var<storage, read_write> arriving: array<atomic<u32>>;

fn deposit(node: u32, mass: f32) {
    if mass <= 0.0 {
        return;
    }
    let at = 2u * (plane * params.nodes + node);
    let scaled = mass * 0x1p30f;
    let low = u32((scaled - floor(scaled)) * 0x1p32f);
    let high = u32(scaled) + u32(atomicAdd(&arriving[at + 1u], low) > ~low);
    if high > 0u {
        atomicAdd(&arriving[at], high);
    }
}

// A ball's file adds `spread_mass` for one row, and `pool_mass` for what the rows of a workgroup send together.
fn flow(group: u32, _layer: u32, local: u32) {
    if !find_row(group, local) {
        return;
    }
    var mass = 0.0;
    if slots[slot] != EMPTY_SLOT && strategies[slots[slot]] > params.least {
        mass = occupancy[plane * params.nodes + slots[params.slots + slot]].x * strategies[slots[slot]];
    }
    if agreed(mass > 1e-20) {
        prepare();
        spread_mass(mass, strategies[dual_at()]);
    }
    pool_mass();
}
