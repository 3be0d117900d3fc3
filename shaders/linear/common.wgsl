// Part of every shader for linear models.

@binding(auto) var<uniform> params: Params;

// One entry of a matrix in compressed rows.
struct Entry {
    column: u32,
    value: f32,
}

struct Thread {
    // Its z is the signal, in a launch that has a copy for each.
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) local: u32,
}

fn item_of(thread: Thread) -> u32 {
    return group_index(thread.group, thread.groups) * GROUP + thread.local;
}
