//! The flags that say what kind of policy and of bound to search for.

use std::time::Duration;

use crate::Solver;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("certified").multiple(true))]
pub(super) struct SearchArgs {
    /// Soften the constraints: maximise the reward less L times each shortfall
    #[arg(long, value_name = "L")]
    penalty: Option<f64>,
    /// Find a policy with a finite memory, and a tight bound on every policy; for one constraint
    #[arg(long, group = "certified", conflicts_with = "penalty")]
    pub memory: bool,
    /// Find that tight bound beside a Markov policy
    #[arg(long, group = "certified")]
    certify: bool,
    /// Refine until the bound is within this much reward of a policy with memory [default: 0.1% of the span]
    #[arg(long, value_name = "G", requires = "certified", value_parser = from_zero)]
    gap: Option<f64>,
    /// Stop refining the bound after this long
    #[arg(long, value_name = "SECONDS", requires = "certified", value_parser = from_zero)]
    time_limit: Option<f64>,
}

fn from_zero(text: &str) -> Result<f64, &'static str> {
    text.trim().parse().ok().filter(|number| *number >= 0.0).ok_or("expected a number from 0 up")
}

impl SearchArgs {
    /// `load` is the part of any time limit that is spent already.
    pub fn configure(&self, solver: Solver, load: Duration) -> Solver {
        let seconds = self.time_limit.map(|seconds| (seconds - load.as_secs_f64()).max(0.0));
        solver
            .penalty(self.penalty.unwrap_or(f64::INFINITY))
            .certify(self.certify)
            .refining(self.gap, seconds)
    }
}
