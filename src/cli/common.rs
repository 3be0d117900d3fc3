//! The flags that every command takes.

use std::ops::Deref;

use super::Outcome;
use super::progress::Bar;
use crate::Solver;
use crate::request::{ComputeOptions, Spelling};

#[derive(clap::Args)]
#[command(next_help_heading = "Computation")]
pub(super) struct Common {
    #[command(flatten)]
    compute: ComputeOptions,
    /// Print one JSON object in place of the summary
    #[arg(long, global = true)]
    pub json: bool,
}

impl Deref for Common {
    type Target = ComputeOptions;

    fn deref(&self) -> &ComputeOptions {
        &self.compute
    }
}

impl Common {
    /// Runs a whole command, reading and writing included, on the chosen threads.
    pub fn on_threads(&self, command: impl FnOnce() -> Outcome + Send) -> Outcome {
        let solver = self.threads.map_or_else(Solver::new, |threads| Solver::new().threads(threads));
        solver.settings.on_threads(|| Ok(command()))?
    }

    /// The warnings of a command that needs no solver.
    pub fn unused(&self) -> Vec<String> {
        self.unused_without_back_end(Spelling::Command)
    }

    pub fn quiet_solver(&self) -> Solver {
        Solver::for_front_end(&self.compute, Spelling::Command)
    }

    /// Runs a job with a solver that shows its progress and stops early on Ctrl-C.
    pub fn with_solver<T>(&self, job: impl FnOnce(Solver) -> T) -> T {
        let bar = Bar::start();
        let outcome = job(self.quiet_solver().progress(bar.clone()));
        bar.clear();
        outcome
    }
}
