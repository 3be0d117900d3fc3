//! The worst law of one row under total variation.

use super::dot;
use crate::backend::memory::Nominal;

/// A small radius drains few outcomes, and finding each by a scan is then faster than a sort.
const MOST_SCANS: usize = 8;

pub(super) fn worst(nominal: &Nominal, values: &[f64], order: &mut Vec<u32>, law: &mut [f64]) -> f64 {
    law.copy_from_slice(&nominal.masses);
    let (mut lowest, mut low) = (0, values[0]);
    for (outcome, &value) in values.iter().enumerate() {
        if value < low {
            (lowest, low) = (outcome, value);
        }
    }
    let (mut left, mut moved) = (nominal.budget, 0.0);
    let mut drain = |law: &mut [f64], outcome: usize| {
        let taken = law[outcome].min(left);
        (law[outcome], left, moved) = (law[outcome] - taken, left - taken, moved + taken);
        left <= 0.0 || outcome == lowest
    };
    let done = (0..MOST_SCANS).any(|_| {
        let (mut highest, mut high) = (lowest, low);
        for (outcome, (&value, &mass)) in values.iter().zip(law.iter()).enumerate() {
            if value > high && mass > 0.0 {
                (highest, high) = (outcome, value);
            }
        }
        drain(law, highest)
    });
    if !done {
        order.extend(order.len() as u32..values.len() as u32);
        order.sort_by(|&a, &b| values[b as usize].total_cmp(&values[a as usize]));
        order.iter().any(|&outcome| drain(law, outcome as usize));
    }
    law[lowest] += moved;
    dot(law, values)
}
