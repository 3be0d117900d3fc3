//! The bounds on each transition under a box: intervals, L∞, CVaR or contamination.
//!
//! A law in a box gives each outcome its lower bound, and shares out the *free* mass that is left, up to the upper bounds.

use super::set::Walls;
use super::{Layer, Problem, Signal};

/// Less than this is left of the free mass only by rounding. No law keeps it, since it would change what can be reached.
pub(crate) const TRACE: f64 = 8.0 * f64::EPSILON;

/// The box of one row. It always holds the nominal law.
#[derive(Clone, Copy)]
pub(crate) struct RowBounds<'a> {
    layer: &'a Layer,
    row: usize,
    source: Source,
}

#[derive(Clone, Copy)]
enum Source {
    Nominal,
    Radius(Walls, f64),
    Columns([usize; 2]),
}

impl<'a> RowBounds<'a> {
    /// The lower and the upper bound of an entry.
    #[inline]
    pub fn of(&self, entry: usize) -> [f64; 2] {
        let probability = self.layer.probability[entry];
        let [lower, upper] = match self.source {
            Source::Nominal => [probability; 2],
            Source::Radius(walls, radius) => walls(probability, radius),
            Source::Columns([lower, upper]) => {
                let listed = |column: usize| Signal { column, sign: 1.0 }.listed(self.layer, self.row, entry);
                [listed(lower), listed(upper)]
            }
        };
        [lower.max(0.0).min(probability), upper.min(1.0).max(probability)]
    }

    pub fn all(self) -> impl Iterator<Item = [f64; 2]> + 'a {
        self.layer.entries(self.row).map(move |entry| self.of(entry))
    }

    /// 1 less the lower bounds, summed so that it is exactly 0 where they are the probabilities.
    pub fn free_mass(&self) -> f64 {
        self.layer.entries(self.row).map(|entry| self.layer.probability[entry] - self.of(entry)[0]).sum()
    }

    fn is_fixed(&self) -> bool {
        self.layer.entries(self.row).all(|entry| self.layer.probability[entry] == self.of(entry)[0])
    }
}

impl Problem {
    /// Only for a box.
    #[inline]
    pub(crate) fn row_bounds<'a>(&self, layer: &'a Layer, row: usize) -> RowBounds<'a> {
        let source = match (self.interval_columns, self.row_set(layer, row).walls) {
            (Some(columns), _) => Source::Columns(columns),
            (None, Some(walls)) => Source::Radius(walls, self.row_radius(layer, row)),
            (None, None) => Source::Nominal,
        };
        RowBounds { layer, row, source }
    }

    /// Whether some law in a row's set gives mass to a listed entry.
    #[inline]
    pub(crate) fn can_reach(&self, layer: &Layer, row: usize, entry: usize) -> bool {
        let interval_allows = || {
            let bounds = self.row_bounds(layer, row);
            bounds.of(entry)[1] > 0.0 && !bounds.is_fixed()
        };
        layer.probability[entry] > 0.0
            || self.row_set(layer, row).reaches_impossible()
                && (self.interval_columns.is_none() || interval_allows())
    }
}
