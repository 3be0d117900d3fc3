//! The worst case of one row on its own, for a driver whose next row depends on this one's value.

use crate::model::{Kernel, Layer, Problem, RowBounds, TRACE, UncertaintySet};

#[derive(Clone, Copy, Default)]
pub(crate) struct Mean {
    /// It may be infinite. Any chance of an infinite loss decides it.
    pub value: f64,
    /// That of the finite numbers behind it, to which its rounding is in proportion.
    pub size: f64,
}

/// Its buffer is reused from row to row.
#[derive(Default)]
pub(crate) struct SingleRow {
    /// The values and the width of each entry that can take more than its lower bound.
    open: Vec<([f64; 2], f64)>,
}

impl Mean {
    #[inline]
    fn add(&mut self, mass: f64, value: f64) {
        if mass > 0.0 {
            self.value += mass * value;
            self.size += if value.is_finite() {
                (mass * value.abs()).max(value.abs().min(f64::MIN_POSITIVE))
            } else {
                0.0
            };
        }
    }
}

#[inline]
fn add_to_both(means: &mut [Mean; 2], mass: f64, values: [f64; 2]) {
    means[0].add(mass, values[0]);
    means[1].add(mass, values[1]);
}

impl SingleRow {
    pub fn serves(set: UncertaintySet) -> bool {
        matches!(set.kernel, Kernel::Nominal | Kernel::Boxed)
    }

    /// Under two vectors of values at once. `values` gives those of an entry.
    #[inline]
    pub fn worst(
        &mut self,
        problem: &Problem,
        layer: &Layer,
        row: usize,
        values: impl Fn(usize) -> [f64; 2],
    ) -> [Mean; 2] {
        let mut means = [Mean::default(); 2];
        if layer.entries(row).len() > 1 && problem.is_robust() {
            self.in_box(problem.row_bounds(layer, row), layer, row, values, &mut means);
        } else {
            layer
                .entries(row)
                .for_each(|entry| add_to_both(&mut means, layer.probability[entry], values(entry)));
        }
        means.iter_mut().filter(|mean| mean.value.is_nan()).for_each(|mean| mean.value = f64::NEG_INFINITY);
        means
    }

    /// Each entry gets its lower bound, and the free mass fills the lowest values first.
    fn in_box(
        &mut self,
        bounds: RowBounds,
        layer: &Layer,
        row: usize,
        values: impl Fn(usize) -> [f64; 2],
        means: &mut [Mean; 2],
    ) {
        let mut free = 0.0;
        self.open.clear();
        for entry in layer.entries(row) {
            let ([lower, upper], values) = (bounds.of(entry), values(entry));
            add_to_both(means, lower, values);
            free += layer.probability[entry] - lower;
            self.open.extend((upper > lower).then_some((values, upper - lower)));
        }
        for (vector, mean) in means.iter_mut().enumerate().filter(|_| free > 0.0) {
            self.open.sort_unstable_by(|a, b| a.0[vector].total_cmp(&b.0[vector]));
            let mut left = free;
            for (value, width) in self.open.iter().map(|(values, width)| (values[vector], *width)) {
                // The rounding of the masses could have gone to any of these.
                mean.size += if value.is_finite() { value.abs() } else { 0.0 };
                let is_trace = left < free && left <= TRACE && value == f64::INFINITY;
                mean.add(if is_trace { 0.0 } else { width.min(left) }, value);
                left -= width.min(left);
            }
        }
    }
}
