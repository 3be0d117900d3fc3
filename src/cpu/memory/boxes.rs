//! The worst law of one row in a box.

use super::dot;
use crate::backend::memory::Nominal;

/// `order` is kept from the last values, which were much the same, so sorting it again is quick.
pub(super) fn worst(nominal: &Nominal, values: &[f64], order: &mut Vec<u32>, law: &mut [f64]) -> f64 {
    order.extend(order.len() as u32..values.len() as u32);
    order.sort_by(|&a, &b| values[a as usize].total_cmp(&values[b as usize]));
    let mut free = nominal.budget;
    for &outcome in order.iter() {
        let [lower, upper] = nominal.bounds[outcome as usize];
        let added = free.min(upper - lower);
        law[outcome as usize] = lower + added;
        free -= added;
    }
    dot(law, values)
}
