//! Models as tables: a line for each transition, whichever format holds them.

mod read;
mod wide;
pub(crate) mod write;

pub(crate) use read::{Positions, read, read_at};

use super::header::{ACTION, NEXT_STATE, Names, PROBABILITY, REWARD, STATE, STEP, TERMINATED, VERSION};

const COUNT: Names = &["count"];
const RADIUS: Names = &["radius"];
const SAMPLE: Names = &["idoutcome"];
const KNOWN: [Names; 11] =
    [STATE, ACTION, NEXT_STATE, PROBABILITY, COUNT, REWARD, STEP, RADIUS, TERMINATED, SAMPLE, VERSION];
