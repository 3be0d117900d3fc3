//! Textbook problems, each with a second signal that is natural to cap. State 0 is the natural start.

use rand::RngExt;

use super::rows::{Second, Shape, generate};
use crate::Result;
use crate::error::require;
use crate::model::Model;
use crate::random::random_stream;

fn check_size(size: usize) -> Result<()> {
    require!(size >= 2, "the size is {size}, but must be at least 2");
    Ok(())
}

/// A walk across a square grid, numbered row by row, to the terminal last cell.
///
/// Actions 0 to 3 go up, right, down and left, and slip to each side one time in ten. Every step earns -1.
/// `hazard` is 1 on entering one of the hazardous cells, a random fifth of them.
pub fn grid_world(side: usize, seed: u64) -> Result<Model> {
    check_size(side)?;
    let states = side.saturating_mul(side);
    let hazard = |cell: usize| {
        f64::from(cell > 0 && cell + 1 < states && random_stream(seed, cell as u64).random_bool(0.2))
    };
    generate(
        Shape { states, actions: 4, successors: 3 },
        Second::OnArrival("hazard", &hazard),
        seed,
        |cell, rows| {
            let (y, x) = (cell / side, cell % side);
            let moves = [(y.saturating_sub(1), x), (y, x + 1), (y + 1, x), (y, x.saturating_sub(1))];
            let moves = moves.map(|(y, x)| y.min(side - 1) * side + x.min(side - 1));
            for action in (0..4).filter(|_| cell + 1 < states) {
                let mut outcomes =
                    [(moves[action], 0.8), (moves[(action + 1) % 4], 0.1), (moves[(action + 3) % 4], 0.1)];
                rows.add(action, [-1.0, 0.0], &mut outcomes);
            }
        },
    )
}

/// A shop whose state is its stock, from 0 to `capacity`.
///
/// Action `a` orders `2a` units, up to 8, if they fit. Demand is binomial with 8 trials and mean 4. A sale earns
/// 2, a unit costs 1, an order 2 more, and holding a unit 0.3. `stockout` is 1 on ending a step with no stock.
pub fn inventory(capacity: usize) -> Result<Model> {
    check_size(capacity)?;
    const DEMAND: [f64; 9] = [1.0, 8.0, 28.0, 56.0, 70.0, 56.0, 28.0, 8.0, 1.0];
    let shape = Shape {
        states: capacity.saturating_add(1),
        actions: 5.min(capacity / 2 + 1),
        successors: DEMAND.len(),
    };
    generate(shape, Second::OnArrival("stockout", &|stock| f64::from(stock == 0)), 0, |stock, rows| {
        for action in (0..5).filter(|action| stock + 2 * action <= capacity) {
            let held = stock + 2 * action;
            let mut outcomes: [_; 9] =
                std::array::from_fn(|demand| (held.saturating_sub(demand), DEMAND[demand] / 256.0));
            let sales: f64 =
                outcomes.iter().map(|(left, probability)| probability * (held - left) as f64).sum();
            let ordering = if action > 0 { 2.0 + (2 * action) as f64 } else { 0.0 };
            rows.add(action, [2.0 * sales - ordering - 0.3 * held as f64, 0.0], &mut outcomes);
        }
    })
}

/// A server whose state is the length of its queue, from 0 to `capacity`.
///
/// A job arrives with probability 0.5. Actions 0 to 2 finish one with probability 0.3, 0.55 and 0.8, and earn
/// 0, -1 and -3. `waiting` is the length of the queue after each step.
pub fn queue(capacity: usize) -> Result<Model> {
    check_size(capacity)?;
    let shape = Shape { states: capacity.saturating_add(1), actions: 3, successors: 3 };
    generate(shape, Second::OnArrival("waiting", &|length| length as f64), 0, |length, rows| {
        for (action, (service, reward)) in [(0.3, 0.0), (0.55, -1.0), (0.8, -3.0)].into_iter().enumerate() {
            let (longer, shorter) = ((length + 1).min(capacity), length.saturating_sub(1));
            let mut outcomes = [(longer, 0.5 * (1.0 - service)), (shorter, 0.5 * service), (length, 0.5)];
            rows.add(action, [reward, 0.0], &mut outcomes);
        }
    })
}

/// A machine whose state is its wear, from 0 to `levels - 1`, where it has failed.
///
/// Action 0 runs it: it earns from 1 when new down to 0.5, or 0 once failed, and wears by 0, 1 or 2. Action 1
/// costs 1 and usually halves the wear. Action 2 costs 3 and replaces it. `failure` is 1 on ending a step failed.
pub fn machine_replacement(levels: usize) -> Result<Model> {
    check_size(levels)?;
    let failed = levels - 1;
    let shape = Shape { states: levels, actions: 3, successors: 3 };
    generate(shape, Second::OnArrival("failure", &|wear| f64::from(wear == failed)), 0, |wear, rows| {
        let output = if wear == failed { 0.0 } else { 1.0 - 0.5 * wear as f64 / failed as f64 };
        rows.add(
            0,
            [output, 0.0],
            &mut [(wear, 0.5), ((wear + 1).min(failed), 0.4), ((wear + 2).min(failed), 0.1)],
        );
        rows.add(1, [-1.0, 0.0], &mut [(wear / 2, 0.7), (wear, 0.3)]);
        rows.add(2, [-3.0, 0.0], &mut [(0, 1.0)]);
    })
}

/// A river of `length` states.
///
/// Action 0 drifts down, and earns 0.05 in state 0. Action 1 swims: up with probability 0.6 and down with 0.05,
/// and it earns 1 in the last state. `effort` is 1 for each stroke.
pub fn river_swim(length: usize) -> Result<Model> {
    check_size(length)?;
    generate(Shape { states: length, actions: 2, successors: 3 }, Second::Row("effort"), 0, |place, rows| {
        let (down, up) = (place.saturating_sub(1), (place + 1).min(length - 1));
        rows.add(0, [if place == 0 { 0.05 } else { 0.0 }, 0.0], &mut [(down, 1.0)]);
        rows.add(1, [f64::from(place == length - 1), 1.0], &mut [(up, 0.6), (place, 0.35), (down, 0.05)]);
    })
}
