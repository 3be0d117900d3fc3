// Long rows: each gets a workgroup. Its planes are neighbouring workgroups, so they find its entries in the cache.

const SPREAD = true;
const TEAM = GROUP / POINTS;
const STRIDE = TEAM;

var<workgroup> tallies: array<Tally, GROUP>;
var<workgroup> verdict: u32;

// Returns false, for the whole workgroup, if it has no row.
fn find_row(group: u32, local: u32) -> bool {
    let index = params.first_slice + group / params.planes;
    if index >= params.end_slice {
        return false;
    }
    plane = group % params.planes;
    take_row(index, 0u, local);
    return true;
}

// Combines the tallies of a team. The whole workgroup must call it.
fn join(own: Tally) -> Tally {
    workgroupBarrier();
    tallies[thread] = own;
    for (var half = TEAM / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if thread % TEAM < half {
            let a = tallies[thread];
            let b = tallies[thread + half];
            tallies[thread] = Tally(a.sums + b.sums, min(a.low, b.low), max(a.high, b.high));
        }
    }
    workgroupBarrier();
    return tallies[thread - thread % TEAM];
}

// Every condition that guards a `join` goes through this. All threads have the same one already, but a barrier is
// valid only where the compiler can see that.
fn agreed(condition: bool) -> bool {
    if thread == 0u {
        verdict = u32(condition);
    }
    return workgroupUniformLoad(&verdict) != 0u;
}
