//! What happens to a given policy: the adversary's model against it, and episodes drawn at random.

mod adversary;
mod chain;
mod cutoff;
mod export;
mod operator;
mod player;
mod rollout;
mod spread;
mod stationary;
mod unfold;
mod worst_layer;

pub(crate) use adversary::find_signal;
pub use adversary::{Adversary, Exposure};
pub use operator::{PreparedRows, WorstLaws};
pub use player::AnyPolicy;
pub(crate) use player::OwnedPolicy;
pub use rollout::{Episodes, Rollouts};
pub use spread::{Quantile, Spread};
pub(crate) use worst_layer::build as worst_layer;
