//! Carries an improvement across many steps at once.
//!
//! Policy iteration learns of a far goal one step in each iteration, and each costs a linear solve. So when it is slow,
//! gains are passed on by sweeps of Gauss and Seidel, backward and forward in turn. They move by the nominal laws. With no
//! adversary that is value iteration; with one it is a guess, which the next response corrects.

use super::improvement::Gain;
use super::play::Play;

/// The transitions to sweep for each node, which take about as long as its part of a hard linear solve.
const WORK_PER_NODE: usize = 1500;
const MOST_SWEEPS: usize = 200;
/// Sweeps end with one that changes no choice, and moves no gain by this share of the largest.
const SETTLED: f64 = 1e-6;

/// `q` is exact for every usable row. Updates the values and the choices, and marks those that it changes.
pub(super) fn look_ahead(
    play: &mut Play,
    (usable, q): (&[bool], &[f64]),
    choices: &mut [u32],
    changed: &mut [bool],
    gain: Gain,
) {
    let Play { game, values, .. } = play;
    let (layer, mut order): (_, Vec<usize>) = (game.layer, game.open_nodes().collect());
    // By node: how far its value has risen, and what that adds to a move into it.
    let (mut rises, mut passed_on) = (vec![0.0; game.sink()], vec![0.0; game.sink()]);
    for _ in 0..(WORK_PER_NODE * order.len() / layer.entry_count()).clamp(2, MOST_SWEEPS) {
        let (mut largest, mut moved, mut has_changed) = (0.0f64, 0.0f64, false);
        order.reverse();
        for &node in &order {
            let raised = |row: usize| {
                let moves = layer.next[layer.entries(row)].iter().zip(&layer.probability[layer.entries(row)]);
                q[row] + moves.map(|(&next, probability)| probability * passed_on[next as usize]).sum::<f64>()
            };
            let rows = layer.rows(node);
            let held = rows.start + choices[node] as usize;
            let mut value = raised(held);
            let mut to_beat = gain.to_beat(value);
            for row in rows.clone().filter(|&row| usable[row] && row != held) {
                let offered = raised(row);
                if offered > to_beat {
                    (value, to_beat, choices[node]) = (offered, offered, (row - rows.start) as u32);
                    (changed[node], has_changed) = (true, true);
                }
            }
            let rise = value - values[node];
            (largest, moved) = (largest.max(rise.abs()), moved.max((rise - rises[node]).abs()));
            rises[node] = rise;
            passed_on[node] = if game.live[node] { game.discount * rise } else { 0.0 };
        }
        if !has_changed && moved <= SETTLED * largest {
            break;
        }
    }
    order.into_iter().for_each(|node| values[node] += rises[node]);
}
