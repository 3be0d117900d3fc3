//! `--chain-out`, for the commands that have a policy.

use std::path::PathBuf;

use super::common::Common;
use super::summary::Summary;
use crate::{AnyPolicy, Problem, Result, io};

#[derive(clap::Args)]
pub(super) struct ChainOut {
    /// Save the Markov chain that the policy induces, for a model checker: .drn or .umb, or a table
    #[arg(long, value_name = "FILE")]
    chain_out: Option<PathBuf>,
}

impl ChainOut {
    pub fn path(&self) -> Result<&Option<PathBuf>> {
        self.chain_out.iter().try_for_each(|path| io::check_model_name(path)).map(|()| &self.chain_out)
    }

    /// `signal` says whose adversary plays.
    pub fn save(
        &self,
        problem: &Problem,
        policy: AnyPolicy,
        signal: &str,
        common: &Common,
        summary: &mut Summary,
    ) -> Result<()> {
        let Some(path) = &self.chain_out else { return Ok(()) };
        let chain = common.quiet_solver().chain(problem, policy, signal)?;
        io::write_model(path, &chain)?;
        let laws = match () {
            _ if chain.means_intervals() => ", with intervals".to_owned(),
            _ if problem.is_robust() => format!(", in the worst case for {signal}"),
            _ => String::new(),
        };
        summary
            .line("Chain", format_args!("saved in {}{laws}", path.display()))
            .warn(&io::not_kept(path, &chain));
        Ok(())
    }
}
