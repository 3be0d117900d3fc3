// How a thread reads its row. A slice holds GROUP rows side by side, or one long row spread across GROUP columns, so
// neighbouring threads always read neighbouring entries.
//
// The threads that share a row's entries are a team: `row_by_thread.wgsl` and `row_by_group.wgsl` are the two kinds.
// The grid solver gives each row POINTS teams. A ball's file sees only `entry_count`, `entry`, `join` and `agreed`.
//
// A thread gathers up to CAPACITY values once and holds them in registers. With a CAPACITY of 0 it gathers them again
// on every pass.

// By field, then slot: the row, the node, the budget, and the payoffs of `params.slot_signals`. Then, from
// `params.slices_at`, the first entry and the depth of each slice. Then, under a shared radius, the slot of each row.
@binding(auto) var<storage, read> slots: array<u32>;
// The next node, and the bits of its probability. A short row is padded with its last entry at probability 0. Then,
// two to an element, the payoffs of `params.entry_signals` and a box's lower bounds.
@binding(auto) var<storage, read> entries: array<vec2<u32>>;
@binding(auto) var<storage, read> arrival: array<f32>;
@binding(auto) var<storage, read> tree: array<Cell>;
// In a search, the policy's probability of each row. From `params.duals_at`, the adversary's dual solutions. From
// `params.radii_at`, unless that is 0, each slot's part of a shared radius.
@binding(auto) var<storage, read_write> strategies: array<f32>;

const EMPTY_SLOT = 0xffffffffu;

var<private> thread: u32;
var<private> slot: u32;
var<private> slice: vec2<u32>;
var<private> first_entry: u32;
var<private> budget: f32;
var<private> held: array<vec2<f32>, max(CAPACITY, 1)>;

fn take_row(index: u32, column: u32, local: u32) {
    thread = local;
    slot = index * GROUP + column;
    slice = vec2(slots[params.slices_at + 2u * index], slots[params.slices_at + 2u * index + 1u]);
    first_entry = slice.x + column + local % TEAM;
    budget = params.budget;
    if params.budget < 0.0 {
        budget = own_budget();
    }
    if params.radii_at != 0u {
        budget = strategies[radius_at()];
    }
}

fn own_budget() -> f32 {
    return bitcast<f32>(slots[2u * params.slots + slot]);
}

fn radius_at() -> u32 {
    return params.radii_at + plane * params.slots + slot;
}

fn dual_at() -> u32 {
    return params.duals_at + plane * params.slots + slot;
}

// The blend's payoffs for the row as a whole, counting only the signals in `wanted`.
fn row_payoff(wanted: u32) -> f32 {
    var total = 0.0;
    for (var left = wanted; left != 0u; left &= left - 1u) {
        let signal = firstTrailingBit(left);
        let field = 3u + rank_among(params.slot_signals, signal);
        total += blend_factor(signal) * bitcast<f32>(slots[field * params.slots + slot]);
    }
    return total;
}

fn entry_at(k: u32) -> u32 {
    return first_entry + k * STRIDE;
}

fn next_node(k: u32) -> u32 {
    return entries[entry_at(k)].x;
}

// A number from one of the tables that follow the entries themselves.
fn entry_table(table: u32, at: u32) -> f32 {
    let stored = table * params.entries + at;
    return bitcast<f32>(entries[params.entries + stored / 2u][stored % 2u]);
}

fn gather_at(at: u32) -> vec2<f32> {
    let listed = entries[at];
    var value = arrival[arrival_at(listed.x)];
    if PAYS_BY_ENTRY {
        for (var left = params.entry_signals; left != 0u; left &= left - 1u) {
            let signal = firstTrailingBit(left);
            value += blend_factor(signal) * entry_table(rank_among(params.entry_signals, signal), at);
        }
    }
    return vec2(value, bitcast<f32>(listed.y));
}

fn gather(k: u32) -> vec2<f32> {
    return gather_at(entry_at(k));
}

fn stored_count() -> u32 {
    return slice.y * (GROUP / STRIDE);
}

fn hold_entries() {
    for (var k = 0u; k < CAPACITY; k++) {
        // With no branch, all the loads are in flight at once.
        let own = gather(min(k, stored_count() - 1u));
        held[k] = vec2(own.x, select(0.0, own.y, k < stored_count()));
    }
}

// A constant where entries are held, so that loops unroll and `held` stays in registers.
fn entry_count() -> u32 {
    if CAPACITY > 0 {
        return CAPACITY;
    }
    return stored_count();
}

// The value and the probability of this thread's entry `k`.
fn entry(k: u32) -> vec2<f32> {
    if CAPACITY > 0 {
        return held[k];
    }
    return gather(k);
}

struct Tally {
    sums: vec4<f32>,
    low: f32,
    high: f32,
}

fn join_sums(sums: vec4<f32>) -> vec4<f32> {
    return join(Tally(sums, 0.0, 0.0)).sums;
}

// The nominal mean in `sums.x`, and the lowest and highest value.
fn survey() -> Tally {
    var seen = Tally(vec4(0.0), HUGE, -HUGE);
    for (var k = 0u; k < entry_count(); k++) {
        let own = entry(k);
        seen = Tally(seen.sums + vec4(own.x * own.y, 0.0, 0.0, 0.0), min(seen.low, own.x), max(seen.high, own.x));
    }
    return join(seen);
}

struct Solution {
    value: f32,
    dual: f32,
}

// The dual objective at one point, and whether its maximum lies further on.
struct Probe {
    value: f32,
    rising: bool,
}
