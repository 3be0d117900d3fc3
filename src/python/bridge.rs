//! Runs a job on its own threads while the caller's thread, without the GIL, attends to Python.
//!
//! That thread takes Ctrl-C, shows progress and runs every callback, so a user's function never sees another
//! thread. Each job has a new pool: a shared one would be dead after a `fork`, and a callback that solves a
//! problem of its own would wait on it for ever.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError};
use pyo3::prelude::*;

use super::keywords::Keywords;
use crate::engine::thread_pool;
use crate::request::Spelling;
use crate::{Error, Progress, Result, Solver};

const TICK: Duration = Duration::from_millis(50);

/// `rcmdp._running.Run`: how to compute.
#[derive(FromPyObject)]
pub(super) struct Run<'py> {
    keywords: Keywords<'py>,
    /// The seconds of any time limit that have gone already.
    spent: f64,
    /// Takes the stage, the units done and in all, and a remark.
    watcher: Option<Py<PyAny>>,
}

impl Run<'_> {
    pub fn solver(&self) -> PyResult<Solver> {
        let compute = self.keywords.compute()?;
        let search = self.keywords.search()?;
        compute.check()?;
        search.check()?;
        let spent = Duration::try_from_secs_f64(self.spent).unwrap_or_default();
        Ok(Solver::for_front_end(&compute, Spelling::Python).searching(&search, spent))
    }

    /// The job's result, and whether Ctrl-C cut it short.
    pub fn stoppable<T: Send>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(Solver, &Arc<Caller>) -> Result<T> + Send,
    ) -> PyResult<(T, bool)> {
        self.watched(py, self.solver()?, job)
    }

    /// For a job whose result means nothing unless it is whole.
    pub fn whole<T: Send>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(Solver, &Arc<Caller>) -> Result<T> + Send,
    ) -> PyResult<T> {
        uninterrupted(self.stoppable(py, job)?)
    }

    /// [`Self::whole`], for a job that only warns of the options that choose a back end.
    pub fn without_back_end<T: Send>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(Solver) -> Result<T> + Send,
    ) -> PyResult<T> {
        let solver = Solver::for_front_end(&self.keywords.compute()?, Spelling::Python);
        uninterrupted(self.watched(py, solver, |solver, _| job(solver))?)
    }

    fn watched<T: Send>(
        &self,
        py: Python<'_>,
        solver: Solver,
        job: impl FnOnce(Solver, &Arc<Caller>) -> Result<T> + Send,
    ) -> PyResult<(T, bool)> {
        let threads = self.keywords.compute()?.threads;
        attend(py, threads, self.watcher.as_ref(), |caller| job(solver.progress(caller.clone()), caller))
    }
}

/// For a job that needs no solver, such as reading a file.
pub(super) fn detached<T: Send>(py: Python<'_>, job: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    detached_on(py, None, job)
}

pub(super) fn detached_on<T: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    job: impl FnOnce() -> Result<T> + Send,
) -> PyResult<T> {
    uninterrupted(attend(py, threads, None, |_| job())?)
}

fn uninterrupted<T>((result, interrupted): (T, bool)) -> PyResult<T> {
    if interrupted { Err(Error::Interrupted.into()) } else { Ok(result) }
}

type Errand = Box<dyn FnOnce(Python<'_>) + Send>;

/// The caller's thread, as a job sees it.
pub(super) struct Caller {
    /// `None` says that the job is over.
    errands: mpsc::Sender<Option<Errand>>,
    stage: Mutex<(String, u64, String)>,
    done: AtomicU64,
    stop: AtomicBool,
    failure: Mutex<Option<PyErr>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Caller {
    /// Runs Python code on the caller's thread. If it raises, the job stops and the caller gets that exception.
    pub fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        errand: impl FnOnce(Python<'_>) -> PyResult<T> + Send + 'static,
    ) -> Result<T> {
        let ((reply, replies), caller) = (mpsc::channel(), self.clone());
        _ = self.errands.send(Some(Box::new(move |py| _ = reply.send(caller.attempt(|| errand(py))))));
        replies.recv().ok().flatten().ok_or(Error::Interrupted)
    }

    fn attempt<T>(&self, code: impl FnOnce() -> PyResult<T>) -> Option<T> {
        if self.should_stop() {
            return None;
        }
        let stop = |failure| {
            *lock(&self.failure) = Some(failure);
            self.stop.store(true, Relaxed);
        };
        code().map_err(stop).ok()
    }

    fn tick(&self, py: Python<'_>, watcher: Option<&Py<PyAny>>) -> PyResult<()> {
        py.check_signals()?;
        let (stage, total, remark) = lock(&self.stage).clone();
        let arguments = (&stage, self.done.load(Relaxed).min(total), total, remark);
        watcher
            .filter(|_| !stage.is_empty())
            .map(|watcher| watcher.call1(py, arguments))
            .transpose()
            .map(drop)
    }
}

impl Progress for Caller {
    fn begin(&self, stage: &str, total: u64) {
        *lock(&self.stage) = (stage.to_owned(), total, String::new());
        self.done.store(0, Relaxed);
    }

    fn advance(&self, units: u64) {
        self.done.fetch_add(units, Relaxed);
    }

    fn remark(&self, text: &str) {
        text.clone_into(&mut lock(&self.stage).2);
    }

    fn should_stop(&self) -> bool {
        self.stop.load(Relaxed)
    }
}

fn attend<T: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    watcher: Option<&Py<PyAny>>,
    job: impl FnOnce(&Arc<Caller>) -> Result<T> + Send,
) -> PyResult<(T, bool)> {
    let (pool, (errands, inbox)) = (thread_pool(threads)?, mpsc::channel());
    let (stage, done, stop, failure) = Default::default();
    let (caller, mut outcome) = (Arc::new(Caller { errands, stage, done, stop, failure }), None);
    let (shared, slot) = (&caller, &mut outcome);
    py.detach(move || {
        pool.in_place_scope(|scope| {
            scope.spawn(|_| {
                *slot = Some(catch_unwind(AssertUnwindSafe(|| job(shared))));
                _ = shared.errands.send(None);
            });
            // Owning the inbox here means that nothing waits for a reply once this loop is left.
            let (inbox, mut ticked) = (inbox, Instant::now());
            loop {
                match inbox.recv_timeout(TICK) {
                    Ok(None) => break,
                    Ok(Some(errand)) => Python::attach(errand),
                    Err(_) => {}
                }
                if ticked.elapsed() >= TICK {
                    Python::attach(|py| shared.attempt(|| shared.tick(py, watcher)));
                    ticked = Instant::now();
                }
            }
        });
    });
    let failure = lock(&caller.failure).take();
    match (outcome, failure) {
        (Some(Ok(Ok(result))), Some(failure)) if failure.is_instance_of::<PyKeyboardInterrupt>(py) => {
            Ok((result, true))
        }
        (_, Some(failure)) => Err(failure),
        (Some(Ok(result)), None) => Ok((result?, false)),
        (panic, None) => {
            let cause = panic.and_then(Result::err).and_then(|cause| cause.downcast::<String>().ok());
            Err(PyRuntimeError::new_err(format!(
                "rcmdp has a bug; please report it. {}",
                cause.unwrap_or_default()
            )))
        }
    }
}
