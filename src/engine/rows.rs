//! Opens the back ends that solve rows on their own: for a problem with no horizon, and for a batch of rows.

use std::time::Instant;

use super::{Engine, Place, Settings, Work};
use crate::Result;
use crate::backend::{LawSolver, RowSolver};
use crate::cpu::{CpuRows, DirectRows, PreparedCpu};
pub(crate) use crate::cpu::{PolicyTable, SingleRow};
use crate::error::require;
use crate::gpu::Gpu;
use crate::model::Problem;
use crate::reference::ReferenceRows;

pub(crate) struct RowSolvers {
    /// Every proof rests on this one.
    pub exact: Box<dyn LawSolver>,
    /// With no adversary. It is quicker, and its Q values bound the worst cases from above.
    pub nominal: Option<Box<dyn RowSolver>>,
    /// A device, whose Q values in f32 choose actions for as long as they can tell them apart.
    pub rough: Option<Box<dyn RowSolver>>,
    /// Whether a driver may use [`SingleRow`], which is the CPU's.
    pub has_single_rows: bool,
}

impl RowSolvers {
    pub fn on_cpu(problem: &Problem) -> Self {
        let direct = Box::new(DirectRows(problem.clone()));
        let has_single_rows = SingleRow::serves(problem.set());
        match problem.is_robust() {
            true => Self {
                exact: Box::new(CpuRows::new(problem)),
                nominal: Some(direct),
                rough: None,
                has_single_rows,
            },
            false => Self { exact: direct, nominal: None, rough: None, has_single_rows },
        }
    }
}

impl Engine<'_> {
    pub fn row_solvers(&mut self) -> Result<RowSolvers> {
        let (problem, started) = (self.problem, Instant::now());
        let solvers = match &self.site.place {
            Place::Reference => RowSolvers {
                exact: Box::new(ReferenceRows(problem.clone())),
                nominal: None,
                rough: None,
                has_single_rows: false,
            },
            Place::Cpu => RowSolvers::on_cpu(problem),
            Place::Gpu(device) => RowSolvers {
                rough: Some(Box::new(Gpu::new(problem, device, self.site.gpu_options())?)),
                ..RowSolvers::on_cpu(problem)
            },
        };
        self.seconds.prepare += started.elapsed().as_secs_f64();
        Ok(solvers)
    }
}

/// What finds the values of all rows again and again, and what finds their laws.
pub(crate) fn prepare_rows(
    problem: &Problem,
    settings: &Settings,
) -> Result<(Box<dyn RowSolver>, Box<dyn LawSolver>)> {
    // Nothing says how many calls will follow, so `auto` stays on the CPU.
    settings.run(Work { per_step: 0.0, total: 0.0 }, |site| {
        let values: Box<dyn RowSolver> = match &site.place {
            Place::Reference => {
                let reference = || Box::new(ReferenceRows(problem.clone()));
                return Ok((reference() as Box<dyn RowSolver>, reference() as Box<dyn LawSolver>));
            }
            Place::Cpu if settings.verify => Box::new(PreparedCpu::<f64>::new(problem)?),
            Place::Cpu => Box::new(PreparedCpu::<f32>::new(problem)?),
            Place::Gpu(device) => {
                require!(!settings.verify, "a GPU finds worst cases in f32 alone, so it needs --no-verify");
                Box::new(Gpu::new(problem, device, site.gpu_options())?)
            }
        };
        Ok((values, RowSolvers::on_cpu(problem).exact))
    })
}
