// The forward pass: each row's mass goes where its worst case sends it.
//
// Mass is added in 64-bit fixed point. Integer sums do not depend on their order, so every run gives the same bits,
// and the adversary may pick targets that no transposed index could have listed.

@binding(auto) var<storage, read> policy: array<f32>;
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

@compute @workgroup_size(GROUP)
fn flow(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) local: u32,
) {
    if !find_row(group, groups, local) {
        return;
    }
    var to_lowest = 0.0;
    if slots[slot] != EMPTY_SLOT {
        let mass = occupancy[plane * params.nodes + slots[params.slots + slot]].x * policy[slots[slot]];
        if mass > 1e-20 && policy[slots[slot]] > params.least {
            prepare();
            to_lowest = spread_mass(mass, duals[plane * params.slots + slot]);
        }
    }
    // Nearly every row sends mass to this one node, so a workgroup adds up its share first.
    if ANYWHERE {
        to_lowest = group_sum(local, select(0.0, to_lowest, local % TEAM == 0u));
        if local == 0u {
            deposit(tree[cell_at(1u)].lowest_site, to_lowest);
        }
    }
    check_loops(params.two);
}
