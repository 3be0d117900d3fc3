// The grid solver. Each of a row's POINTS threads evaluates the dual at one point. The dual is concave, so its maximum
// lies between the last point where it rises and the first where it does not, and the next grid is laid there. Slopes
// find that place even where the values are level to within rounding.

// 17^6 cells are finer than f32.
const ROUNDS = 6u;

var<workgroup> probes: array<vec2<f32>, GROUP>;

fn grid_point(ends: vec2<f32>, index: u32) -> f32 {
    if index > POINTS {
        return ends.y;
    }
    return min(ends.x + (ends.y - ends.x) * (f32(index) / f32(POINTS + 1u)), ends.y);
}

fn solve_row(_guess: f32) -> Solution {
    let first_thread = thread - thread % (TEAM * POINTS);
    var ends = grid_ends();
    var best = -HUGE;
    for (var round = 0u; round < ROUNDS; round++) {
        let own = probe(grid_point(ends, 1u + thread / TEAM % POINTS));
        workgroupBarrier();
        probes[thread] = vec2(own.value, f32(own.rising));
        workgroupBarrier();
        var rising = 0u;
        for (var point = 0u; point < POINTS; point++) {
            let found = probes[first_thread + point * TEAM];
            best = max(best, found.x);
            rising += u32(found.y > 0.0 && rising == point);
        }
        ends = vec2(grid_point(ends, rising), grid_point(ends, rising + 1u));
    }
    return settle_grid(ends.y, best);
}
