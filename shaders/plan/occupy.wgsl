// Turns the mass that arrived in each node into its occupancy, and clears it for the next step.

@binding(auto) var<storage, read> start: array<f32>;
@binding(auto) var<storage, read> live: array<u32>;
@binding(auto) var<storage, read_write> arriving: array<vec2<u32>>;
@binding(auto) var<storage, read_write> occupancy: array<vec2<f32>>;

@compute @workgroup_size(GROUP)
fn occupy(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) local: u32,
) {
    let node = group_index(group, groups) * GROUP + local;
    if node >= params.nodes {
        return;
    }
    let at = group.z * params.nodes + node;
    var mass = start[node];
    if params.mode != FROM_START {
        mass = f32(live[node]) * dot(vec2<f32>(arriving[at]), vec2(0x1p-30f, 0x1p-62f));
    }
    arriving[at] = vec2(0u);
    occupancy[at] = vec2(mass, params.inertia * occupancy[at].y + (1.0 - params.inertia) * mass);
}
