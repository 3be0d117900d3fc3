//! The sets of transition laws that the adversary chooses from.

use std::fmt;

/// Where a total-variation adversary may send probability.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// To any state, as the papers define it.
    #[default]
    Anywhere,
    /// To the successors that the row lists, those at probability 0 included.
    Listed,
}

/// The shape of the set of laws `q` around each nominal row `p`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Ball {
    /// Total variation: `½ ‖q - p‖₁ <= radius`.
    Tv(Reach),
    /// `Σ (q - p)² / p <= radius`.
    ChiSquared,
    /// Kullback-Leibler: `Σ q log(q / p) <= radius`.
    Kl,
    /// The Wasserstein distance of this order, from 1 up, is at most the radius.
    Wasserstein(f64),
}

impl Ball {
    /// Whether the adversary can move to a state that the row does not list.
    pub(crate) fn reaches_unlisted(self) -> bool {
        matches!(self, Self::Tv(Reach::Anywhere) | Self::Wasserstein(_))
    }
}

impl Default for Ball {
    fn default() -> Self {
        Self::Tv(Reach::Anywhere)
    }
}

impl fmt::Display for Ball {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tv(Reach::Anywhere) => f.write_str("TV (reach anywhere)"),
            Self::Tv(Reach::Listed) => f.write_str("TV (reach listed)"),
            Self::ChiSquared => f.write_str("chi-squared"),
            Self::Kl => f.write_str("KL"),
            Self::Wasserstein(order) => write!(f, "Wasserstein (order {order})"),
        }
    }
}
