//! The true model behind a generated log, as `generate` saves it for `offline --truth`.

use serde::{Deserialize, Serialize};

use super::linear::Numbers;
use super::{AmericanPut, LinearProblem};
use crate::Result;
use crate::error::invalid;
use crate::model::{from_versioned, to_versioned};
use crate::offline::{OfflinePolicy, OfflineProblem};

const FORMAT: (&str, u64) = ("rcmdp true model", 1);

#[derive(Serialize, Deserialize)]
#[serde(tag = "problem", rename_all = "kebab-case")]
enum Saved {
    Linear(Numbers),
    Put { up: f64 },
}

pub(crate) enum Truth {
    Linear(LinearProblem),
    Put(AmericanPut),
}

impl Truth {
    /// The signals that [`Self::evaluate`] gives.
    pub const SIGNALS: [&str; 2] = ["reward", "utility"];

    pub fn to_json(&self) -> String {
        let saved = match self {
            Self::Linear(problem) => Saved::Linear(problem.numbers.clone()),
            Self::Put(put) => Saved::Put { up: put.up },
        };
        to_versioned(&saved, FORMAT)
    }

    pub fn from_json(text: &str) -> Result<Self> {
        match from_versioned(text, FORMAT)? {
            Saved::Linear(numbers) => numbers.try_into().map(Self::Linear),
            Saved::Put { up } => AmericanPut::new(up).map(Self::Put),
        }
    }

    /// The worst case at the problem's radius for a linear model, and the plain mean for the put.
    pub fn evaluate(&self, problem: &OfflineProblem, policy: &OfflinePolicy) -> Result<[f64; 2]> {
        match self {
            Self::Linear(truth) => truth.known(&problem.radii())?.evaluate(policy),
            Self::Put(put) => put.evaluate(
                policy
                    .function()
                    .ok_or_else(|| invalid!("the put needs a policy for every price; use anchors"))?,
            ),
        }
    }
}
