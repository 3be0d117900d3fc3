//! The flags that every command takes.

use super::progress::Bar;
use super::{Failure, Outcome};
use crate::{BackendKind, Dual, Solver};

#[derive(clap::Args)]
#[command(next_help_heading = "Computation")]
pub(super) struct Common {
    /// Where to compute
    #[arg(long, global = true, value_enum, ignore_case = true, default_value = "auto")]
    pub backend: BackendKind,
    /// How the GPU solves each row's dual
    #[arg(long, global = true, value_enum, ignore_case = true, default_value = "exact")]
    pub dual: Dual,
    /// Threads to use [default: all]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub threads: Option<u16>,
    /// Report the f32 search's values, without the check in f64
    #[arg(long, global = true)]
    pub no_verify: bool,
    /// Print one JSON object in place of the summary
    #[arg(long, global = true)]
    pub json: bool,
}

impl Common {
    /// Runs a whole command, reading and writing included, on the chosen threads.
    pub fn on_threads(&self, command: impl FnOnce() -> Outcome + Send) -> Outcome {
        if self.dual == Dual::Grid && matches!(self.backend, BackendKind::Cpu | BackendKind::Reference) {
            return Err(Failure::Usage(format!("--dual grid runs on --backend gpu, not {}", self.backend)));
        }
        let solver = self.threads.map_or_else(Solver::new, |threads| Solver::new().threads(threads.into()));
        solver.settings.on_threads(|| Ok(command()))?
    }

    pub fn quiet_solver(&self) -> Solver {
        Solver::new().backend(self.backend).dual(self.dual).verify(!self.no_verify)
    }

    /// Runs a job with a solver that shows its progress and stops early on Ctrl-C.
    pub fn with_solver<T>(&self, job: impl FnOnce(Solver) -> T) -> T {
        let bar = Bar::start();
        let outcome = job(self.quiet_solver().progress(bar.clone()));
        bar.clear();
        outcome
    }
}
