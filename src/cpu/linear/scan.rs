//! Every feature's dual maximum under TV, from one sort and one scan, for a law whose basis is of rows.
//!
//! Between two neighbouring values the dual's slope is the mass above them less the radius. Going down from the
//! highest value, `gain` is the most that can be had by raising `α` from here, and it restarts at 0 wherever that is
//! nothing. This finds the maximum although the masses are signed, and subtracts no large sums.

use crate::backend::linear::Backup;
use crate::linear::{Dynamics, Gains, Law};
use crate::simd::vectorised;

/// An integer that sorts as the float does, highest first.
fn descending(value: f64) -> i64 {
    let bits = value.to_bits() as i64;
    !(bits ^ (((bits >> 63) as u64) >> 1) as i64)
}

/// Adds `discount ν` to the weights, and sets the levels.
pub(super) fn add_worst_cases(
    dynamics: &Dynamics,
    law: &Law,
    values: &[f64],
    gains: &Gains,
    Backup { weights, levels, .. }: &mut Backup,
) {
    let lowest = gains.lowest(values);
    let entered = (0..values.len()).filter(|&node| !law.mix.span(node).is_empty());
    let mut order: Vec<(i64, u32)> = entered.map(|node| (descending(values[node]), node as u32)).collect();
    order.sort_unstable_by_key(|&(key, _)| key);

    // Gathering first lets the cache misses overlap, and leaves the scan reading in sequence.
    let mut terms: Vec<(u32, f64)> = Vec::with_capacity(law.mix.values.len());
    let mut stops: Vec<(usize, f64)> = Vec::with_capacity(order.len() + 1);
    for &(_, node) in &order {
        stops.push((terms.len(), values[node as usize]));
        terms.extend(law.mix.row(node as usize).map(|(row, weight)| (row as u32, weight)));
    }
    stops.push((terms.len(), lowest));

    let dimension = dynamics.dimension();
    let [mut tail, mut gain, mut mean] = [(); 3].map(|()| vec![0.0; dimension]);
    levels.fill(stops[0].1);
    vectorised(
        #[inline(always)]
        || scan(&stops, &terms, (law.rows(), &dynamics.radii), &mut tail, &mut gain, &mut mean, levels),
    );
    for i in 0..dimension {
        let ceiling = (1.0 - dynamics.radii[i]) * mean[i];
        if gains.centred && ceiling < gain[i] {
            (gain[i], levels[i]) = (ceiling, f64::INFINITY);
        }
        weights[i] += dynamics.discount * (gain[i] + lowest * if gains.centred { 1.0 } else { tail[i] });
    }
}

/// Leaves each feature's whole mass in `tail`, and its plain mean above the lowest value in `mean`.
#[inline(always)]
fn scan(
    stops: &[(usize, f64)],
    terms: &[(u32, f64)],
    (basis, radii): (&[f64], &[f64]),
    tail: &mut [f64],
    gain: &mut [f64],
    mean: &mut [f64],
    levels: &mut [f64],
) {
    let dimension = radii.len();
    let (tail, gain) = (&mut tail[..dimension], &mut gain[..dimension]);
    let (mean, levels) = (&mut mean[..dimension], &mut levels[..dimension]);
    for pair in stops.windows(2) {
        let ((first, value), (end, below)) = (pair[0], pair[1]);
        for &(row, weight) in &terms[first..end] {
            let masses = &basis[row as usize * dimension..][..dimension];
            for i in 0..dimension {
                tail[i] += weight * masses[i];
            }
        }
        if below < value {
            for i in 0..dimension {
                let raised = gain[i] + (value - below) * (tail[i] - radii[i]);
                mean[i] += (value - below) * tail[i];
                gain[i] = if raised > 0.0 { raised } else { 0.0 };
                levels[i] = std::hint::select_unpredictable(raised > 0.0, levels[i], below);
            }
        }
    }
}
