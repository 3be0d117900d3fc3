// Optimistic fictitious play, one thread for each game. The policy answers the adversaries' running means, and they
// answer its running mean, moved a step further towards its last pick.
//
// A ball's file adds `respond(signal, step)`, which moves that signal's masses a step towards the worst law against
// `value` and returns that law's mean, `start_laws()`, and `law(signal, cell)`.
//
// The games of a workgroup interleave their words in `scratch` and in `results`, so that its accesses coalesce.

@binding(auto) var<uniform> params: Params;
// Each set's corners, less its safest one.
@binding(auto) var<storage, read> corners: array<vec2<f32>>;
@binding(auto) var<storage, read> outcomes: array<Outcome>;
@binding(auto) var<storage, read> games: array<Contest>;
@binding(auto) var<storage, read_write> scratch: array<f32>;
// The rounds so far, then the best slacks, then each signal's best law.
@binding(auto) var<storage, read_write> results: array<f32>;

// Added to both masses, so that an outcome that neither adversary wants still gets a sensible pick.
const UNWANTED = 1e-20;

// A game's scratch holds its two bounds and then these tables, each with a word for every signal and outcome. The
// ball's own words follow.
const LOWER = 0u;
const UPPER = 1u;
const MEANS = 0u;
const AHEAD = 1u;
const MASSES = 2u;
const TABLES = 3u;

var<private> game: Contest;

fn word(index: u32) -> u32 {
    return game.scratch_at + index * GROUP;
}

fn result(index: u32) -> u32 {
    return game.results_at + index * GROUP;
}

fn slot(table: u32, signal: u32, outcome: u32) -> u32 {
    return word(2u + (2u * table + signal) * game.count + outcome);
}

fn nominal(outcome: u32) -> f32 {
    return outcomes[game.first_outcome + outcome].mass;
}

fn value(signal: u32, outcome: u32) -> f32 {
    let own = outcomes[game.first_outcome + outcome];
    return select(own.reward, own.level, signal == 1u) + scratch[slot(AHEAD, signal, outcome)];
}

// Moves a running mean, and returns it. One that has only ever seen one number keeps it exactly.
fn approach(at: u32, latest: f32, step: f32) -> f32 {
    let mean = select(scratch[at] + step * (latest - scratch[at]), latest, step == 1.0);
    scratch[at] = mean;
    return mean;
}

fn best_corner(own: Outcome, prices: vec2<f32>) -> vec2<f32> {
    var low = own.first_corner;
    var high = own.last_corner;
    while low < high {
        let middle = (low + high) / 2u;
        if dot(prices, corners[middle + 1u] - corners[middle]) > 0.0 {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    return corners[low];
}

// The policy's best answer to the masses. Returns its blend, which bounds the game from above.
fn pick(weights: vec2<f32>, step: f32) -> f32 {
    var granted = 0.0;
    for (var k = 0u; k < game.count; k++) {
        let own = outcomes[game.first_outcome + k];
        let prices = weights * (vec2(scratch[slot(MASSES, 0u, k)], scratch[slot(MASSES, 1u, k)]) + UNWANTED);
        let corner = best_corner(own, prices);
        granted += dot(prices, vec2(own.reward, own.level) + corner);
        let mean = vec2(approach(slot(MEANS, 0u, k), corner.x, step), approach(slot(MEANS, 1u, k), corner.y, step));
        let ahead = mean + min(step, 1.0 - step) * (corner - mean);
        scratch[slot(AHEAD, 0u, k)] = ahead.x;
        scratch[slot(AHEAD, 1u, k)] = ahead.y;
    }
    return granted;
}

fn play(group: u32, _layer: u32, local: u32) {
    let index = group * GROUP + local;
    if index >= params.games {
        return;
    }
    game = games[index];
    var rounds = results[result(0u)];
    var bounds = vec2(scratch[word(LOWER)], scratch[word(UPPER)]);
    if rounds == 0.0 {
        bounds = vec2(-HUGE, HUGE);
        for (var k = 0u; k < game.count; k++) {
            scratch[slot(MASSES, 0u, k)] = nominal(k);
            scratch[slot(MASSES, 1u, k)] = nominal(k);
        }
        start_laws();
    }
    let weights = vec2(game.on_reward, game.on_level);
    var open = rounds == 0.0 || is_open(bounds, rounds);
    for (var turn = 0u; turn < game.turns && open; turn++) {
        let step = select(2.0 / (2.0 + rounds), 1.0, rounds == 0.0);
        rounds += 1.0;
        let granted = pick(weights, step);
        if granted < bounds.y {
            bounds.y = granted;
            for (var cell = 0u; cell < game.cells; cell++) {
                results[result(1u + game.count + cell)] = law(0u, cell);
                results[result(1u + game.count + game.cells + cell)] = law(1u, cell);
            }
        }
        var secured = 0.0;
        for (var signal = 0u; signal < 2u; signal++) {
            secured += weights[signal] * respond(signal, step);
        }
        if secured > bounds.x {
            bounds.x = secured;
            for (var k = 0u; k < game.count; k++) {
                results[result(1u + k)] = -scratch[slot(AHEAD, 1u, k)];
            }
        }
        open = is_open(bounds, rounds);
    }
    results[result(0u)] = rounds;
    scratch[word(LOWER)] = bounds.x;
    scratch[word(UPPER)] = bounds.y;
    if open && params.reports == 1u {
        atomicOr(&status[FLAGS], UNFINISHED);
    }
}

fn is_open(bounds: vec2<f32>, rounds: f32) -> bool {
    let tolerance = max(game.tolerance, 4.0 * EPSILON * abs(bounds.y));
    return bounds.y - max(bounds.x, game.floor) > tolerance && rounds < MOST_ROUNDS;
}
