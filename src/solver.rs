//! The entry point: how to compute, as opposed to what.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::engine::{BackendKind, Dual, Engine, Settings};
use crate::error::require;
use crate::model::{MemoryPolicy, Policy, Problem};
use crate::plan::memory::{self, Request};
use crate::{Evaluation, Progress, Result, Solution, plan};

/// Solves problems and evaluates policies. The defaults need no tuning.
#[derive(Clone, Default)]
#[must_use]
pub struct Solver {
    pub(crate) settings: Settings,
    pub(crate) penalty: Option<f64>,
    pub(crate) request: Request,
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

    /// Whether [`Self::solve`] goes on to find the tight upper bound, and a [`Certificate`](crate::Certificate).
    /// It takes at most one constraint.
    pub fn certify(mut self, certify: bool) -> Self {
        self.request.certify = certify;
        self
    }

    /// Whether the certificate also brackets the best reward at every other threshold. It implies [`Self::certify`].
    pub fn frontier(mut self, frontier: bool) -> Self {
        self.request.frontier = frontier;
        self
    }

    /// Refines a certificate until its upper bound is within this much reward of the best policy with memory.
    ///
    /// The default is 0.1% of the span. With neither this nor a time limit, a fixed amount of work also ends it.
    pub fn gap(mut self, gap: f64) -> Self {
        self.request.gap = Some(gap);
        self
    }

    /// Stops refining a certificate this long after the solve began. The Markov search before it, and the check of
    /// the policy after it, always finish.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.request.time_limit = Some(limit);
        self
    }

    /// [`Self::gap`] and [`Self::time_limit`] as a front end has them. Too many seconds to count mean no limit.
    pub(crate) fn refining(mut self, gap: Option<f64>, seconds: Option<f64>) -> Self {
        self.request.gap = gap;
        self.request.time_limit =
            seconds.map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
        self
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
        self.check_penalty()?;
        // An infinite penalty is a hard constraint.
        let penalty = self.penalty.filter(|penalty| penalty.is_finite());
        if self.request.certify || self.request.frontier {
            return self.with_certificate(problem, |engine| memory::certify(engine, &self.request, penalty));
        }
        require!(
            self.request.gap.is_none() && self.request.time_limit.is_none(),
            "a gap or a time limit belongs to a certificate; ask for one, or for a policy with memory"
        );
        self.settings.run(plan::solve_work(problem, self.settings.verify), |site| {
            let mut engine = Engine::new(problem, site);
            let answer = plan::solve(&mut engine, penalty)?;
            Ok(answer.report(&engine))
        })
    }

    /// Finds a policy with a finite memory, and an upper bound that holds for every policy. It takes at most one
    /// constraint, and is never worse than [`Self::solve`].
    ///
    /// ```
    /// use rcmdp::{Problem, Solver, Start, problems::Garnet};
    ///
    /// let problem = Problem::builder(Garnet::new(6, 2, 3).build()?, 4).start(Start::state(0));
    /// let problem = problem.radius(0.1).at_least("utility", 1.7).build()?;
    /// let solution = Solver::new().gap(1e-3).solve_with_memory(&problem)?;
    /// assert!(solution.upper_bound.unwrap() - solution.reward <= 1e-3);
    ///
    /// let mut episode = solution.policy.start(0, 7)?;
    /// while let Some(_action) = episode.act() {
    ///     let next_state = 3; // Take the action, and see where it leads.
    ///     episode.observe(next_state)?;
    /// }
    /// # Ok::<(), rcmdp::Error>(())
    /// ```
    pub fn solve_with_memory(&self, problem: &Problem) -> Result<Solution<MemoryPolicy>> {
        require!(
            self.penalty.is_none_or(|penalty| penalty == f64::INFINITY),
            "a policy with memory takes a hard constraint, not a penalty; its frontier shows every trade-off"
        );
        self.with_certificate(problem, |engine| memory::solve_with_memory(engine, &self.request))
    }

    pub(crate) fn check_penalty(&self) -> Result<()> {
        let penalty = self.penalty.unwrap_or(0.0);
        require!(penalty >= 0.0, "the penalty is {penalty}, but must be a number from 0 up");
        Ok(())
    }

    /// Both ends of a certificate are in f64, so verification stays on.
    fn with_certificate<T: Send>(
        &self,
        problem: &Problem,
        job: impl Fn(&mut Engine) -> Result<T> + Sync,
    ) -> Result<T> {
        self.request.check(problem)?;
        let settings = Settings { verify: true, ..self.settings.clone() };
        settings.run(plan::solve_work(problem, true), |site| job(&mut Engine::new(problem, site)))
    }

    /// The worst-case values of a policy with memory, always in f64. The adversary may see the memory. The policy may
    /// come from another model with the same labels, and the problem may have any constraints.
    pub fn evaluate_with_memory(&self, problem: &Problem, policy: &MemoryPolicy) -> Result<Evaluation> {
        let settings = Settings { verify: true, ..self.settings.clone() };
        settings.run(plan::evaluation_work(problem, true), |site| {
            memory::evaluate(&mut Engine::new(problem, site), policy)
        })
    }

    /// The worst-case values of a policy. It may come from another model with the same labels.
    pub fn evaluate(&self, problem: &Problem, policy: &Policy) -> Result<Evaluation> {
        let policy = policy.fitted_to(problem)?;
        self.settings.run(plan::evaluation_work(problem, self.settings.verify), |site| {
            let mut engine = Engine::new(problem, site);
            let answer = plan::evaluate(&mut engine, &policy)?;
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
            .field("request", &self.request)
            .finish_non_exhaustive()
    }
}
