// Part of every shader. The host numbers each automatic binding and binds buffers by name.

const GROUP = 64u;
// NaN and infinity are not dependable in WGSL, so magnitudes stay between these.
const TINY = 1e-30;
const HUGE = 1e30;
const EPSILON = 1.1920929e-7;

const LOOP_CUT = 1u;

// Word 0 holds flags for the host. Word 1 is never 0.
@binding(auto) var<storage, read_write> status: array<atomic<u32>>;

// A launch of more than 65,535 workgroups is folded into two dimensions.
fn group_index(group: vec3<u32>, groups: vec3<u32>) -> u32 {
    return group.y * groups.x + group.x;
}

// Old lavapipe silently ends every loop once an invocation has run 65,535 iterations in all. Call this last, with a
// number that is 2 but that the compiler cannot know: a loop that stops early shows the cut.
fn check_loops(two: u32) {
    var product = 1u;
    for (var turn = 0u; turn < two; turn++) {
        product = product * 3u + turn;
    }
    if product != 10u {
        atomicOr(&status[0], LOOP_CUT);
    }
}

var<workgroup> addends: array<f32, GROUP>;

// The pairwise sum over a workgroup. Every thread must call it.
fn group_sum(local: u32, value: f32) -> f32 {
    workgroupBarrier();
    addends[local] = value;
    for (var half = GROUP / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if local < half {
            addends[local] += addends[local + half];
        }
    }
    workgroupBarrier();
    return addends[0];
}
