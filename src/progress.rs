//! How long work reports where it is, and learns that it should stop.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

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
}

impl Monitor {
    pub fn new(watcher: Option<Arc<dyn Progress>>) -> Self {
        Self { watcher, has_answer: Arc::default() }
    }

    pub fn begin(&self, stage: &str, total: usize) {
        self.watcher.iter().for_each(|watcher| watcher.begin(stage, total as u64));
    }

    /// Counts finished work. Back ends count one unit for each signal and step that they sweep.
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

    /// From now on a request to stop lets passes finish, so that the best answer can be checked and returned.
    pub fn found_answer(&self) {
        self.has_answer.store(true, Ordering::Relaxed);
    }
}
