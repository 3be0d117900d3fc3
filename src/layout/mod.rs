//! The form in which the tuned back ends hold a problem: scaled, centred and cut into slices of rows.

mod block;
mod frame;
mod selection;
mod space;

pub(crate) use block::{Block, EMPTY_SLOT, Slice, Tiling};
pub(crate) use frame::{Blend, Frame};
pub(crate) use selection::Selection;
pub(crate) use space::{LEAF_SITES, MAX_COST, MIN_COST, Slack, Space};

use rayon::prelude::*;

pub(crate) use crate::model::Kernel;
use crate::model::{Layer, Problem};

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

impl Kernel {
    pub fn is_tv(self) -> bool {
        matches!(self, Self::TvListed | Self::TvAnywhere)
    }
}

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

    /// For each node, whether an episode that enters it goes on under this layer.
    pub fn live_nodes(&self, layer: &Layer) -> Vec<bool> {
        let ends = self.problem.model().ends_on_entry.par_iter().with_min_len(1 << 16).enumerate();
        ends.map(|(node, &ends)| !ends && !layer.rows(node).is_empty()).collect()
    }
}

/// Cuts consecutive parts off a table. An empty table gives empty parts.
pub(crate) fn parts<T>(mut table: &mut [T], lengths: impl Iterator<Item = usize>) -> Vec<&mut [T]> {
    lengths.map(|length| table.split_off_mut(..length).unwrap_or_default()).collect()
}
