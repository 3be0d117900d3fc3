// Short rows: a team is one thread. The planes of a row are neighbouring threads, so they share each read of an entry.

const SPREAD = false;
const TEAM = 1u;
const STRIDE = GROUP;

// Returns false, for the whole workgroup, if it has no rows.
fn find_row(group: u32, local: u32) -> bool {
    // The threads of one row, and so also the workgroups of one slice.
    let sharers = params.planes * POINTS;
    let index = params.first_slice + group / sharers;
    let first = group % sharers * GROUP;
    if index >= params.end_slice || slots[index * GROUP + first / sharers] == EMPTY_SLOT {
        return false;
    }
    plane = (first + local) % sharers / POINTS;
    take_row(index, (first + local) / sharers, local);
    return true;
}

fn join(own: Tally) -> Tally {
    return own;
}

fn agreed(condition: bool) -> bool {
    return condition;
}
