//! Lets one reader either stop at its first fault or list them all.

use crate::{Error, Result};

/// Past this many, faults are only counted.
const MAX_LISTED: usize = 1000;

/// By default the first fault is returned at once.
#[derive(Default)]
pub(crate) struct Faults {
    collects: bool,
    pub listed: Vec<String>,
    pub count: usize,
}

impl Faults {
    pub fn collecting() -> Self {
        Self { collects: true, ..Self::default() }
    }

    /// Fails, or notes a fault in the input and lets the caller go on.
    pub fn raise(&mut self, error: Error) -> Result<()> {
        if !(self.collects && matches!(error, Error::Input(_))) {
            return Err(error);
        }
        self.count += 1;
        self.listed.extend((self.count <= MAX_LISTED).then(|| error.to_string()));
        Ok(())
    }

    /// For faults whose place is added later, by [`Self::take_in`].
    pub fn apart(&self) -> Self {
        Self { collects: self.collects, ..Self::default() }
    }

    pub fn take_in(&mut self, other: Self, place: impl std::fmt::Display) {
        self.count += other.count;
        self.listed.extend(other.listed.iter().map(|fault| format!("{place}: {fault}")));
        self.listed.truncate(MAX_LISTED);
    }

    /// The value, or a stand-in once its fault is noted.
    pub fn or<T>(&mut self, outcome: Result<T>, stand_in: T) -> Result<T> {
        outcome.or_else(|error| self.raise(error).map(|()| stand_in))
    }
}
