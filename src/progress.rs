//! How long work reports where it is, and learns that it should stop.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use crate::{Error, Result};

/// Watches a long run. Methods may be called from any thread, and often.
pub trait Progress: Send + Sync {
    /// A stage of about `total` units of work begins.
    fn begin(&self, _stage: &str, _total: u64) {}

    /// Some units of the current stage are done.
    fn advance(&self, _units: u64) {}

    /// A short remark on the state of the work, such as the best value so far.
    fn remark(&self, _text: &str) {}

    /// Something to know before costly work starts. By default it goes to standard error.
    fn announce(&self, text: &str) {
        announce(text);
    }

    /// Whether to cut the search short and return the best answer so far.
    fn should_stop(&self) -> bool {
        false
    }
}

fn announce(text: &str) {
    _ = writeln!(std::io::stderr(), "{text}");
}

/// The crate's handle on an optional [`Progress`].
#[derive(Clone, Default)]
pub(crate) struct Monitor {
    watcher: Option<Arc<dyn Progress>>,
    has_answer: Arc<AtomicBool>,
    deadline: Option<Instant>,
    ran_out_of_time: Arc<AtomicBool>,
}

impl Monitor {
    pub fn new(watcher: Option<Arc<dyn Progress>>) -> Self {
        Self { watcher, ..Self::default() }
    }

    /// The time at which a search winds up.
    pub fn until(self, deadline: Option<Instant>) -> Self {
        Self { deadline, ..self }
    }

    pub fn begin(&self, stage: &str, total: usize) {
        self.watcher.iter().for_each(|watcher| watcher.begin(stage, total as u64));
    }

    /// Counts finished work. Drivers count one unit for each signal and step that they sweep.
    ///
    /// Fails if the caller wants to stop while there is nothing yet to return.
    pub fn advance(&self, units: usize) -> Result<()> {
        self.watcher.iter().for_each(|watcher| watcher.advance(units as u64));
        if self.should_stop() && !self.has_answer.load(Ordering::Relaxed) {
            return Err(Error::Interrupted);
        }
        Ok(())
    }

    pub fn remark(&self, text: impl Fn() -> String) {
        self.watcher.iter().for_each(|watcher| watcher.remark(&text()));
    }

    pub fn announce(&self, text: &str) {
        self.watcher.as_ref().map_or_else(|| announce(text), |watcher| watcher.announce(text));
    }

    pub fn should_stop(&self) -> bool {
        self.watcher.as_ref().is_some_and(|watcher| watcher.should_stop())
    }

    /// Whether a search that has more to do should wind up, on request or because its time is over.
    pub fn ends_search(&self) -> bool {
        let is_late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        self.ran_out_of_time.fetch_or(is_late, Ordering::Relaxed);
        is_late || self.should_stop()
    }

    /// A warning, if a search was cut short.
    pub fn explain_stop(&self) -> Option<String> {
        let is_late = self.ran_out_of_time.load(Ordering::Relaxed);
        let cause = if self.should_stop() {
            "stopped early"
        } else {
            is_late.then_some("the time limit was reached")?
        };
        Some(format!("{cause}; this is the best policy so far"))
    }

    /// From now on a request to stop lets passes finish, so that the best answer can be checked and returned.
    pub fn found_answer(&self) {
        self.has_answer.store(true, Ordering::Relaxed);
    }
}
