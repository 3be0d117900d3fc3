// Part of every shader. The host numbers each automatic binding, binds buffers by name, and declares GROUP, the threads
// in a workgroup. One of the files `by_*.wgsl` adds `run`, where the host puts a function's name in place of ENTRY.

// NaN and infinity are not dependable in WGSL, so magnitudes stay between these.
const TINY = 1e-30;
const HUGE = 1e30;
const EPSILON = 1.1920929e-7;

// The words of `status`, as `src/gpu/stream.rs` reads them, and the one flag that any shader may raise.
const FLAGS = 0u;
const COMPLETED = 2u;
const LOOP_CUT = 1u;

@binding(auto) var<storage, read_write> status: array<atomic<u32>>;

// The only entry point, so that no shader can leave out the checks.
@compute @workgroup_size(GROUP)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) local: u32,
) {
    // A launch of more than 65,535 workgroups is folded into two dimensions.
    run(group.y * groups.x + group.x, group.z, local);
    check_loops(params.two);
    if local == 0u {
        atomicAdd(&status[COMPLETED], 1u);
    }
}

// Old lavapipe silently ends every loop once an invocation has run 65,535 iterations in all. This runs last, with a
// number that is 2 but that the compiler cannot know: a loop that stops early shows the cut.
fn check_loops(two: u32) {
    var product = 1u;
    for (var turn = 0u; turn < two; turn++) {
        product = product * 3u + turn;
    }
    if product != 10u {
        atomicOr(&status[FLAGS], LOOP_CUT);
    }
}

var<workgroup> addends: array<f32, GROUP>;

// The pairwise sum over each team of neighbouring threads. `size` is a power of two, and every thread must call it.
fn team_sum(local: u32, size: u32, value: f32) -> f32 {
    workgroupBarrier();
    addends[local] = value;
    for (var half = size / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if local % size < half {
            addends[local] += addends[local + half];
        }
    }
    workgroupBarrier();
    return addends[local - local % size];
}

fn group_sum(local: u32, value: f32) -> f32 {
    return team_sum(local, GROUP, value);
}
