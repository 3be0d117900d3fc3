//! What happens to a given policy: the adversary's model against it, and episodes drawn at random.

mod adversary;
mod chain;
mod cutoff;
mod export;
mod operator;
mod player;
mod rollout;
mod stationary;
mod unfold;
mod worst_layer;

pub use adversary::{Adversary, Exposure};
pub use operator::{PreparedRows, WorstLaws};
pub use player::AnyPolicy;
pub use rollout::{Episodes, Rollouts, Spread};
