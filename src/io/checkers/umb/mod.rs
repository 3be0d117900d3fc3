//! The unified Markov binary format: a tar of an index and of arrays with no headers, in little-endian order.

mod index;
mod read;
mod write;

pub(super) use read::read;
pub(super) use write::write;

const INDEX: &str = "index.json";
const STATE_TO_CHOICES: &str = "state-to-choices.bin";
const STATE_IS_INITIAL: &str = "state-is-initial.bin";
const CHOICE_TO_BRANCHES: &str = "choice-to-branches.bin";
const BRANCH_TO_TARGET: &str = "branch-to-target.bin";
const BRANCH_TO_PROBABILITY: &str = "branch-to-probability.bin";
const ACTIONS: &str = "actions/choices/values.bin";
const NAME_ENDS: &str = "actions/choices/string-mapping.bin";
const NAMES: &str = "actions/choices/strings.bin";

const FORMAT_VERSION: u64 = 1;
const REWARDS: &str = "rewards";
const LABELS: &str = "aps";
/// What a reward may apply to.
const PARTS: [&str; 3] = ["states", "choices", "branches"];

fn annotation(group: &str, id: &str, part: &str) -> String {
    format!("annotations/{group}/{id}/{part}/values.bin")
}

/// A set of bits is padded to whole words.
fn bytes_of_bits(count: u64) -> u64 {
    8 * count.div_ceil(64)
}
