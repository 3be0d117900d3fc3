//! Learning from logged episodes, with linear features.
//!
//! A [`Log`] and some [`Features`] make an [`OfflineProblem`], and [`Solver::offline`](crate::Solver::offline)
//! answers with an [`OfflineSolution`]. `docs/offline.md` describes the methods.
//!
//! ```
//! use rcmdp::offline::{Anchors, OfflineProblem};
//! use rcmdp::{Solver, problems::AmericanPut};
//!
//! let log = AmericanPut::new(0.5)?.log(2000, 0)?;
//! let anchors = Anchors::interpolating(vec![Anchors::evenly(80.0, 140.0, 13)?], log.actions().iter())?;
//! let problem = OfflineProblem::builder(log, anchors).radius(0.02).at_least("utility", 5.0).build()?;
//! let learned = Solver::new().offline(&problem)?;
//! let policy = learned.solution.policy.function().expect("a feature map gives a function");
//! assert_eq!(policy.act(19, &[91.3], 0.5)?.to_string(), "exercise");
//! # Ok::<(), rcmdp::Error>(())
//! ```

mod bound;
mod breakdown;
mod cautious;
mod cells;
mod constrained;
mod coverage;
mod design;
mod estimate;
mod fallback;
mod held_out;
mod known;
mod margin;
mod operator;
mod paper;
mod problem;
mod residuals;
mod search;
mod solution;
mod subsample;
mod swamping;

pub use bound::{EpisodeBound, Episodes};
pub use breakdown::StepEstimate;
pub use coverage::{Coverage, Uncertainty};
pub use held_out::{HeldOut, HeldOutValue};
pub use problem::{OfflineProblem, OfflineProblemBuilder};
pub use solution::{OfflinePolicy, OfflineSolution};

pub use crate::features::{Anchors, FeatureMap, FeatureTable, FeatureTableBuilder, Features};
pub use crate::linear::FeaturePolicy;
pub use crate::logs::{Log, LogBuilder};
pub use crate::request::Method;

pub(crate) use known::Known;

use std::time::Duration;

use design::Design;
use estimate::Estimate;
use solution::Findings;

use crate::engine::{Site, Work};
use crate::features::Source;
use crate::model::Kernel;
use crate::{Result, Solver};

/// After a request to stop, a search has this long to hand in its best policy.
const WINDING_UP: Duration = Duration::from_millis(600);

impl Solver {
    /// Learns a policy from a log. The values and the status describe the estimated model.
    ///
    /// Under [`Method::Paper`] the solver's [penalty](Self::penalty) is the paper's beta.
    pub fn offline(&self, problem: &OfflineProblem) -> Result<OfflineSolution> {
        self.check_penalty()?;
        self.search_options().check_for_learning()?;
        let mut learned = self.settings.run(search_work(problem), |site| learn(problem, site, self))?;
        learned.solution = self.with_unused(learned.solution, problem.unused(self));
        Ok(learned)
    }
}

/// Only a search gains from a GPU, since the regressions are checked in f64 on the CPU. Its cost is that of a mass for
/// each feature and node. It would hold sparse features as whole matrices, and hands χ², KL and fixed points back
/// to the host after each pass, so those stay on the CPU.
fn search_work(problem: &OfflineProblem) -> Work {
    let dimension = problem.features().dimension();
    let nodes = match &problem.features().0 {
        Source::Table(table) => table.states().len(),
        Source::Map(_) => cells::most_searched(problem.steps(), dimension),
    };
    let regressions = if problem.is_pooled() { 1 } else { problem.steps() };
    let entered = nodes.min(problem.log().transition_count() / regressions);
    let per_step = search::WORK_FACTOR * (entered * dimension * problem.signals.len()) as f64;
    let pass = per_step * problem.steps() as f64;
    let searches = problem.method() == Method::Default && !problem.constraints().is_empty();
    let is_resident =
        problem.has_horizon() && matches!(problem.adversary().0, Kernel::Nominal | Kernel::TvAnywhere);
    let searches = searches && is_resident && !problem.features().are_sparse();
    Work {
        per_step,
        total: if searches { 2.0 * pass * crate::plan::search::iterations(pass) as f64 } else { 0.0 },
    }
}

fn learn(problem: &OfflineProblem, site: &Site, solver: &Solver) -> Result<OfflineSolution> {
    let mut design = Design::new(problem, &site.monitor)?;
    if problem.subsamples() {
        subsample::trim(&mut design, problem);
    }
    let (mut estimate, mut planner) = Estimate::fit(problem, design, site)?;
    let coverage = coverage::by_step(problem, &estimate, &site.monitor)?;
    let prepared = site.started.elapsed().as_secs_f64();
    planner.watch(&site.monitor.with_patience(WINDING_UP));
    let answer = match problem.method() {
        Method::Default => cautious::solve(problem, &mut estimate, &mut planner, solver.penalty)?,
        Method::Paper => paper::solve(problem, &mut estimate, &mut planner, solver.penalty)?,
    };
    solution::report(problem, Findings { estimate, planner, answer, coverage, prepared }, site, solver)
}
