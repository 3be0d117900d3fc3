// For a function that takes one of `params.items` items on a team of `params.team` threads. No thread may skip a
// barrier, so spare teams repeat the last item, and write nothing.

var<private> thread: u32;
var<private> member: u32;
var<private> is_spare: bool;

fn run(group: u32, layer: u32, local: u32) {
    let item = group * (GROUP / params.team) + local / params.team;
    thread = local;
    member = local % params.team;
    is_spare = item >= params.items;
    ENTRY(min(item, params.items - 1u), layer);
}

fn team_total(value: f32) -> f32 {
    return team_sum(thread, params.team, value);
}

fn is_scribe() -> bool {
    return member == 0u && !is_spare;
}
