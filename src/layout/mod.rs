//! The form in which the tuned back ends hold a problem: scaled, centred and cut into slices of rows.

mod block;
mod frame;
mod gathering;
mod selection;
mod space;

pub(crate) use block::{Block, EMPTY_SLOT, Slice, Tiling};
pub(crate) use frame::{Blend, Frame, unit_for};
pub(crate) use gathering::Gathering;
pub(crate) use selection::Selection;
pub(crate) use space::{LEAF_SITES, MAX_COST, MIN_COST, Slack, Space};

use rayon::prelude::*;

pub(crate) use crate::model::Kernel;
use crate::model::{Layer, Problem, nearest_zero};

/// A floating-point type that a problem can be stored in.
pub(crate) trait Scalar:
    num_traits::Float + num_traits::NumAssign + bytemuck::Pod + Send + Sync
{
    /// Magnitudes are kept between this and its inverse, so that products neither vanish nor overflow.
    const TINY: f64;
    const SLACK: Slack;

    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
}

macro_rules! scalar {
    ($float:ty, $tiny:expr, $slack:expr) => {
        impl Scalar for $float {
            const TINY: f64 = $tiny;
            const SLACK: Slack = $slack;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn wide(self) -> f64 {
                self.into()
            }
        }
    };
}
scalar!(f32, 1e-30, Slack::SINGLE);
scalar!(f64, 1e-280, Slack::DOUBLE);

/// What a tuned back end knows about a whole problem before it lays out any rows.
pub(crate) struct Layout {
    pub problem: Problem,
    pub kernel: Kernel,
    pub frame: Frame,
    /// Present when the set moves mass by distance.
    pub space: Option<Space>,
}

impl Layout {
    pub fn new(problem: &Problem) -> Self {
        Self {
            problem: problem.clone(),
            kernel: problem.set().kernel,
            frame: Frame::new(problem),
            space: Space::new(problem),
        }
    }

    /// What a kernel may spend on a row of this radius.
    pub fn budget<T: Scalar>(&self, radius: f64) -> T {
        T::of(match &self.space {
            Some(space) => space.budget(radius),
            None => radius.min(self.problem.set().saturating_radius).min(1.0 / T::TINY),
        })
    }

    /// Whether [`Self::row_budget`] can differ from the budget of the problem's radius.
    pub fn has_row_budgets(&self, layer: &Layer) -> bool {
        layer.radius.is_some() || self.problem.set().is_box() || self.problem.set().is_shared
    }

    /// In a box it is the free mass. A shared radius is that of the row's state, and no single row's limit caps it.
    pub fn row_budget<T: Scalar>(&self, layer: &Layer, row: usize) -> T {
        let (problem, set) = (&self.problem, self.problem.set());
        if set.is_box() {
            T::of(problem.row_bounds(layer, row).free_mass())
        } else if set.is_shared {
            T::of(problem.row_radius(layer, row).min(1.0 / T::TINY))
        } else {
            self.budget(problem.row_radius(layer, row))
        }
    }

    /// Whether the entries at probability 0 are laid out.
    pub fn keeps_impossible(&self) -> bool {
        self.problem.set().needs_impossible_entries()
    }

    /// The stored value of arriving in each node when `future` follows, and what to add to a stored Q value that comes
    /// of those before it is multiplied by the blend's unit.
    pub fn arrival<T: Scalar>(&self, blend: &Blend, future: &[f64]) -> (Vec<T>, f64) {
        let mut arrival: Vec<f64> = future.iter().map(|value| value / blend.unit).collect();
        let payoffs = self.frame.arrival_payoffs::<f64>(&self.problem);
        for &(signal, factor) in &blend.terms {
            arrival.iter_mut().zip(&payoffs[signal]).for_each(|(value, payoff)| *value += factor * payoff);
        }
        let widen = |(low, high): (f64, f64), &value: &f64| (low.min(value), high.max(value));
        let (low, high) = arrival.iter().fold((f64::INFINITY, f64::NEG_INFINITY), widen);
        let base = nearest_zero(low, high);
        let most = 1.0 / T::TINY;
        // Subnormal numbers are slow.
        let store =
            |value: f64| if value.abs() < T::TINY { T::zero() } else { T::of(value.clamp(-most, most)) };
        (arrival.iter().map(|value| store(value - base)).collect(), base + blend.centre)
    }

    /// For each node, whether an episode that enters it goes on under this layer.
    pub fn live_nodes(&self, layer: &Layer) -> Vec<bool> {
        let ends = self.problem.table().ends_on_entry.par_iter().with_min_len(1 << 16).enumerate();
        ends.map(|(node, &ends)| !ends && !layer.rows(node).is_empty()).collect()
    }
}

/// Cuts consecutive parts off a table. An empty table gives empty parts.
pub(crate) fn parts<T>(mut table: &mut [T], lengths: impl Iterator<Item = usize>) -> Vec<&mut [T]> {
    lengths.map(|length| table.split_off_mut(..length).unwrap_or_default()).collect()
}
