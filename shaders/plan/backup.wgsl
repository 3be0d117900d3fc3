// The Q value and the dual solution of each row.

@binding(auto) var<storage, read_write> q: array<f32>;

fn back_up(group: u32, _layer: u32, local: u32) {
    if !find_row(group, local) {
        return;
    }
    hold_entries();
    prepare();
    let worst = solve_row(strategies[dual_at()]);
    if SPREAD {
        // The whole team has read its guess before that is overwritten.
        storageBarrier();
    }
    if slots[slot] != EMPTY_SLOT && local % (TEAM * POINTS) == 0u {
        strategies[dual_at()] = worst.dual;
        q[plane * params.rows + slots[slot]] = worst.value + row_payoff(params.slot_signals & ~params.entry_signals);
    }
}
