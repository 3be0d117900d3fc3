// The Q value and the dual solution of each row.

@binding(auto) var<storage, read_write> q: array<f32>;

@compute @workgroup_size(GROUP)
fn back_up(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) local: u32,
) {
    if !find_row(group, groups, local) {
        return;
    }
    hold_entries();
    prepare();
    let dual_at = plane * params.slots + slot;
    let worst = solve_row(duals[dual_at]);
    if SPREAD {
        // The whole team has read its guess before that is overwritten.
        storageBarrier();
    }
    if slots[slot] != EMPTY_SLOT && local % (TEAM * POINTS) == 0u {
        duals[dual_at] = worst.dual;
        q[plane * params.rows + slots[slot]] = worst.value + row_payoff(params.slot_signals & ~params.entry_signals);
    }
    check_loops(params.two);
}
