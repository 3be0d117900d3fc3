//! What a ball means to the rest of the crate: where its adversary can send mass, and which kernel finds its worst law.
//!
//! Code asks an [`UncertaintySet`] what it can do. Only a back end's dispatch and the theorems about one ball match on
//! a [`Kernel`] or a [`Ball`].

use super::{Ball, Coupling, Reach};

/// The row operator that a set needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kernel {
    /// The adversary has no room.
    Nominal,
    TvListed,
    TvAnywhere,
    ChiSquared,
    Kl,
    Wasserstein,
    /// Each transition lies between two bounds.
    Boxed,
    /// The same, and every unlisted state may have all the mass that is free.
    BoxedAnywhere,
}

/// The least and the most that a transition can be, from its probability and the radius.
pub(crate) type Walls = fn(f64, f64) -> [f64; 2];

/// The outcomes of a row that the adversary can give mass to. Each includes those before it.
#[derive(Clone, Copy, Debug)]
enum Targets {
    /// Those with positive probability.
    Possible,
    /// Every listed successor.
    Listed,
    /// Every state, all at one price.
    Anywhere,
    /// Every state, at the price of its distance to this power.
    ByDistance { order: f64 },
}

/// The laws that the adversary chooses from, apart from the radius of each row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct UncertaintySet {
    pub kernel: Kernel,
    targets: Targets,
    /// A larger radius acts as this one.
    pub saturating_radius: f64,
    /// For a box whose bounds are not given by the model.
    pub walls: Option<Walls>,
    /// Whether the rows of a state spend one radius between them.
    pub is_shared: bool,
}

impl UncertaintySet {
    /// The nominal law alone.
    const NOMINAL: Self = Self::new(Kernel::Nominal, Targets::Possible, 0.0);

    const fn new(kernel: Kernel, targets: Targets, saturating_radius: f64) -> Self {
        Self { kernel, targets, saturating_radius, walls: None, is_shared: false }
    }

    fn boxed(targets: Targets, walls: Option<Walls>) -> Self {
        let kernel = if matches!(targets, Targets::Anywhere) { Kernel::BoxedAnywhere } else { Kernel::Boxed };
        Self { walls, ..Self::new(kernel, targets, 1.0) }
    }

    /// The ball at any positive radius.
    #[inline]
    pub fn of(ball: Ball) -> Self {
        let within = |reach: Reach| if reach == Reach::Listed { Targets::Listed } else { Targets::Anywhere };
        match ball {
            Ball::Tv(Reach::Listed) => Self::new(Kernel::TvListed, Targets::Listed, 1.0),
            Ball::Tv(Reach::Anywhere) => Self::new(Kernel::TvAnywhere, Targets::Anywhere, 1.0),
            Ball::ChiSquared => Self::new(Kernel::ChiSquared, Targets::Possible, f64::INFINITY),
            Ball::Kl => Self::new(Kernel::Kl, Targets::Possible, f64::INFINITY),
            Ball::Wasserstein(order) => {
                Self::new(Kernel::Wasserstein, Targets::ByDistance { order }, f64::INFINITY)
            }
            Ball::Interval => Self::boxed(Targets::Listed, None),
            Ball::Linf => Self::boxed(Targets::Listed, Some(|p, radius| [p - radius, p + radius])),
            Ball::Cvar => Self::boxed(Targets::Possible, Some(|p, radius| [0.0, p / (1.0 - radius)])),
            Ball::Contamination(reach) => {
                Self::boxed(within(reach), Some(|p, radius| [(1.0 - radius) * p, 1.0]))
            }
        }
    }

    /// The ball at this radius. At 0 all balls are the same.
    #[inline]
    pub(super) fn at_radius(ball: Ball, coupling: Coupling, radius: f64) -> Self {
        if radius > 0.0 {
            Self { is_shared: coupling == Coupling::State, ..Self::of(ball) }
        } else {
            Self::NOMINAL
        }
    }

    /// Whether it bounds each transition on its own.
    pub fn is_box(self) -> bool {
        matches!(self.kernel, Kernel::Boxed | Kernel::BoxedAnywhere)
    }

    /// Whether the rows of a state could share its radius.
    pub fn can_share(self) -> bool {
        matches!(self.kernel, Kernel::TvListed | Kernel::TvAnywhere | Kernel::ChiSquared | Kernel::Kl)
    }

    /// Whether the set holds any law but the nominal one.
    pub fn has_room(self) -> bool {
        self.kernel != Kernel::Nominal
    }

    /// Whether the adversary can move to a successor that the row lists at probability 0.
    pub fn reaches_impossible(self) -> bool {
        !matches!(self.targets, Targets::Possible)
    }

    /// Whether the adversary can move to a state that the row does not list.
    pub fn reaches_unlisted(self) -> bool {
        matches!(self.targets, Targets::Anywhere | Targets::ByDistance { .. })
    }

    /// Whether a kernel needs the entries at probability 0, to know that it can move there or what that pays.
    pub fn needs_impossible_entries(self) -> bool {
        matches!(self.targets, Targets::Listed | Targets::Anywhere)
    }

    /// Whether every state is within reach at one price, so that a step needs only its lowest states.
    pub fn jumps_anywhere(self) -> bool {
        matches!(self.targets, Targets::Anywhere)
    }

    /// Whether a move costs by its distance, so that each state needs a position and is an outcome of every row.
    pub fn moves_by_distance(self) -> bool {
        self.distance_order().is_some()
    }

    /// The least radius at which a law avoids outcomes that hold the share `lost` of a row, given another within reach.
    /// For a box, or where a move costs by its distance, that is not for the share to say.
    pub fn radius_to_avoid(self, lost: f64) -> f64 {
        match self.kernel {
            Kernel::Nominal | Kernel::Wasserstein | Kernel::Boxed | Kernel::BoxedAnywhere => f64::INFINITY,
            Kernel::TvListed | Kernel::TvAnywhere => lost,
            Kernel::ChiSquared => lost / (1.0 - lost),
            Kernel::Kl => -(-lost).ln_1p(),
        }
    }

    /// The most by which a kernel in f64 misses a row's value, as a share of the largest value among its outcomes.
    pub fn precision(self, entries: usize) -> f64 {
        let of_search = match self.kernel {
            Kernel::Nominal | Kernel::TvListed | Kernel::TvAnywhere => 0.0,
            Kernel::Boxed | Kernel::BoxedAnywhere => (entries + 16) as f64 * f64::EPSILON,
            Kernel::ChiSquared | Kernel::Kl | Kernel::Wasserstein => 5e-13,
        };
        let of_sharing = if self.is_shared { 5e-13 } else { 0.0 };
        of_search + of_sharing + (entries + 8) as f64 * f64::EPSILON
    }

    /// The power of the distance that a move costs.
    pub(super) fn distance_order(self) -> Option<f64> {
        match self.targets {
            Targets::ByDistance { order } => Some(order),
            Targets::Possible | Targets::Listed | Targets::Anywhere => None,
        }
    }
}
