// Turns the mass that arrived in each node into its occupancy, and clears it for the next step.

@binding(auto) var<storage, read> start: array<f32>;
@binding(auto) var<storage, read> live: array<u32>;
@binding(auto) var<storage, read_write> arriving: array<vec2<u32>>;
@binding(auto) var<storage, read_write> occupancy: array<vec2<f32>>;

fn occupy(group: u32, layer: u32, local: u32) {
    let node = group * GROUP + local;
    if node >= params.nodes {
        return;
    }
    let at = layer * params.nodes + node;
    var mass = start[node];
    if params.mode != FROM_START {
        mass = f32(live[node]) * dot(vec2<f32>(arriving[at]), vec2(0x1p-30f, 0x1p-62f));
    }
    arriving[at] = vec2(0u);
    occupancy[at] = vec2(mass, params.inertia * occupancy[at].y + (1.0 - params.inertia) * mass);
}
