//! The entry point: how to compute, as opposed to what.

use std::fmt;
use std::sync::Arc;

use crate::engine::{BackendKind, Dual, Engine, Settings};
use crate::error::require;
use crate::model::{Policy, Problem};
use crate::{Evaluation, Progress, Result, Solution, plan};

/// Solves problems and evaluates policies. The defaults need no tuning.
#[derive(Clone, Default)]
#[must_use]
pub struct Solver {
    pub(crate) settings: Settings,
    pub(crate) penalty: Option<f64>,
}

impl Solver {
    /// Hard constraints, the automatic back end, all threads, and results checked in f64.
    pub fn new() -> Self {
        Self::default()
    }

    /// Where to compute.
    pub fn backend(mut self, backend: BackendKind) -> Self {
        self.settings.backend = backend;
        self
    }

    /// How many threads to use. The answer does not depend on it.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.threads = Some(threads);
        self
    }

    /// How the GPU solves each row's dual.
    pub fn dual(mut self, dual: Dual) -> Self {
        self.settings.dual = dual;
        self
    }

    /// Whether the reported values come from an f64 evaluation, as they do by default, or from the f32 search.
    pub fn verify(mut self, verify: bool) -> Self {
        self.settings.verify = verify;
        self
    }

    /// The most bytes to put in one GPU buffer, where that is less than the adapter allows.
    pub fn chunk_bytes(mut self, bytes: usize) -> Self {
        self.settings.chunk_bytes = Some(bytes);
        self
    }

    /// Softens the constraints: maximise the reward less `penalty` times each shortfall.
    pub fn penalty(self, penalty: f64) -> Self {
        Self { penalty: Some(penalty), ..self }
    }

    /// Reports to a watcher, which may also stop the search early.
    pub fn progress(mut self, progress: Arc<dyn Progress>) -> Self {
        self.settings.progress = Some(progress);
        self
    }

    /// Finds the Markov policy with the highest worst-case reward that meets the constraints.
    ///
    /// The answer is optimal with no binding constraint, or at radius 0. Otherwise it comes from a local search,
    /// and [`Solution::upper_bound`] says how much could be left.
    pub fn solve(&self, problem: &Problem) -> Result<Solution> {
        if let Some(penalty) = self.penalty {
            require!(penalty >= 0.0, "the penalty is {penalty}, but must be a number from 0 up");
        }
        // An infinite penalty is a hard constraint.
        let penalty = self.penalty.filter(|penalty| penalty.is_finite());
        self.settings.run(plan::solve_work(problem, self.settings.verify), |site| {
            let mut engine = Engine::new(problem, site);
            let answer = plan::solve(&mut engine, penalty)?;
            Ok(answer.report(&engine))
        })
    }

    /// The worst-case values of a policy. It may come from another model with the same labels.
    pub fn evaluate(&self, problem: &Problem, policy: &Policy) -> Result<Evaluation> {
        let transferred = (!policy.fits(problem)).then(|| policy.transfer(problem)).transpose()?;
        self.settings.run(plan::evaluation_work(problem, self.settings.verify), |site| {
            let mut engine = Engine::new(problem, site);
            let answer = plan::evaluate(&mut engine, transferred.as_ref().unwrap_or(policy))?;
            Ok(answer.report(&engine))
        })
    }
}

impl fmt::Debug for Solver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { backend, threads, dual, verify, .. } = &self.settings;
        f.debug_struct("Solver")
            .field("backend", backend)
            .field("threads", threads)
            .field("dual", dual)
            .field("verify", verify)
            .field("penalty", &self.penalty)
            .finish_non_exhaustive()
    }
}
