//! A broken rule: its kind, and the options that break it.

use super::{Mention, Spelling};
use crate::Error;

/// Bad usage, which is known before any file is read.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Refusal {
    /// It is below 0, or NaN.
    Negative { option: Mention, value: f64 },
    /// It means nothing without one of the others.
    Needs { option: Mention, any_of: Vec<Mention>, reason: &'static str },
    /// It is a setting of something that was not chosen.
    BelongsTo { option: Mention, owners: Vec<Mention> },
    /// The two contradict each other.
    Conflict { option: Mention, other: Mention, reason: &'static str },
    /// This job does not take it.
    NotFor { option: Mention, job: &'static str, advice: &'static str },
    /// None of these was given, or several were.
    NotExactlyOne { options: Vec<Mention> },
    /// These were given more than once for one thing.
    Repeated { options: Vec<Mention>, what: &'static str },
}

impl Refusal {
    pub fn unless(self, holds: bool) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(self) }
    }

    pub fn describe(&self, spelling: Spelling) -> String {
        let name = |option: &Mention| spelling.of(option);
        let list = |options: &[Mention], conjunction: &str| {
            let mut names: Vec<String> = options.iter().map(name).collect();
            let last = names.pop().unwrap_or_default();
            if names.is_empty() { last } else { format!("{} {conjunction} {last}", names.join(", ")) }
        };
        match self {
            Self::Negative { option, value } => {
                let subject = match (spelling, option) {
                    // As the library's builders speak of a value.
                    (Spelling::Library, Mention::Any(name)) => format!("the {name}"),
                    _ => name(option),
                };
                format!("{subject} is {value}, but must be a number from 0 up")
            }
            Self::Needs { option, any_of, reason } => {
                format!("{} needs {}: {reason}", name(option), list(any_of, "or"))
            }
            Self::BelongsTo { option, owners } => {
                format!("{} belongs to {} alone", name(option), list(owners, "or"))
            }
            Self::Conflict { option, other, reason } => {
                format!("{} does not go with {}: {reason}", name(option), name(other))
            }
            Self::NotFor { option, job, advice } => {
                format!("{} does not go with {job}; {advice}", name(option))
            }
            Self::NotExactlyOne { options } => format!("give exactly one of {}", list(options, "and")),
            Self::Repeated { options, what } => {
                format!("give at most one {} for {what}", list(options, "or"))
            }
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Input(refusal.describe(Spelling::Library))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_front_end_reads_its_own_words() {
        let any_of = vec![Mention::On("memory"), Mention::On("no_verify"), Mention::word("set", "kl")];
        let refusal = Refusal::Needs { option: Mention::Any("time_limit"), any_of, reason: "why" };
        for (spelling, message) in [
            (Spelling::Command, "--time-limit needs --memory, --no-verify or --set kl"),
            (Spelling::Python, "time_limit needs memory=True, no_verify=True or set='kl'"),
            (Spelling::Library, "time_limit() needs solve_with_memory(), verify(false) or set(kl)"),
        ] {
            assert_eq!(refusal.describe(spelling), format!("{message}: why"));
        }
    }
}
