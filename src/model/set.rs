//! What a ball means to the rest of the crate: where its adversary can send mass, and which kernel finds its worst law.
//!
//! Code asks an [`UncertaintySet`] what it can do. Only a back end's dispatch and the theorems about one ball match on
//! a [`Kernel`] or a [`Ball`].

use super::{Ball, Reach};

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
}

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
}

impl UncertaintySet {
    /// The nominal law alone.
    const NOMINAL: Self =
        Self { kernel: Kernel::Nominal, targets: Targets::Possible, saturating_radius: 0.0 };

    /// The ball at any positive radius.
    pub fn of(ball: Ball) -> Self {
        let (kernel, targets, saturating_radius) = match ball {
            Ball::Tv(Reach::Listed) => (Kernel::TvListed, Targets::Listed, 1.0),
            Ball::Tv(Reach::Anywhere) => (Kernel::TvAnywhere, Targets::Anywhere, 1.0),
            Ball::ChiSquared => (Kernel::ChiSquared, Targets::Possible, f64::INFINITY),
            Ball::Kl => (Kernel::Kl, Targets::Possible, f64::INFINITY),
            Ball::Wasserstein(order) => (Kernel::Wasserstein, Targets::ByDistance { order }, f64::INFINITY),
        };
        Self { kernel, targets, saturating_radius }
    }

    /// The ball at this radius. At 0 all balls are the same.
    pub(super) fn at_radius(ball: Ball, radius: f64) -> Self {
        if radius > 0.0 { Self::of(ball) } else { Self::NOMINAL }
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

    /// The power of the distance that a move costs.
    pub(super) fn distance_order(self) -> Option<f64> {
        match self.targets {
            Targets::ByDistance { order } => Some(order),
            Targets::Possible | Targets::Listed | Targets::Anywhere => None,
        }
    }
}
