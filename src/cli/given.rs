//! Reading the policies that a command is given.

use std::path::Path;

use crate::inspect::OwnedPolicy;
use crate::{Problem, Result, io};

#[derive(Clone, Copy, clap::Args)]
pub(super) struct Reading {
    /// Leave out a given policy's actions that the model lacks, and scale up the others
    #[arg(long, alias = "renormalize")]
    pub renormalise: bool,
}

impl Reading {
    /// A policy of whichever kind, which must cover all that each of the problems can reach. It fits the last of them.
    pub fn policy(
        self,
        path: &Path,
        problems: &[Problem],
        warnings: &mut Vec<String>,
    ) -> Result<OwnedPolicy> {
        if io::holds_memory_policy(path) {
            return Ok(OwnedPolicy::Memory(io::read_memory_policy(path)?));
        }
        let (last, others) = problems.split_last().expect("there is a problem");
        others
            .iter()
            .try_for_each(|problem| io::read_policy_as(path, problem, self.renormalise).map(drop))?;
        let (policy, left_out) = io::read_policy_as(path, last, self.renormalise)?;
        warnings.extend(left_out);
        Ok(OwnedPolicy::Markov(policy))
    }
}
