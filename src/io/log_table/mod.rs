//! Logs as tables or as arrays in the layout of D4RL and DSRL.

mod read;
mod write;

pub(crate) use read::read;
pub(super) use write::write;

use super::header::{ACTION, NEXT_STATE, Names, REWARD, STATE, STEP, VERSION};

const EPISODE: Names = &["episode"];
const TERMINATED: Names = &["terminated", "terminal", "terminals", "terminations", "terminateds"];
const TIMED_OUT: Names = &["truncated", "timeout", "timeouts", "truncations", "truncateds"];
const MARKS: [Names; 5] = [EPISODE, STEP, TERMINATED, TIMED_OUT, VERSION];

/// The state, the next state, the action and the reward.
const USUAL: [Names; 4] = [STATE, NEXT_STATE, ACTION, REWARD];
const D4RL: [Names; 4] =
    [&["observations"], &["next_observations", "next_state"], &["actions"], &["rewards"]];
