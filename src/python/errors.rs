//! Faults as ordinary Python exceptions.

use std::path::PathBuf;

use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::Error;
use crate::request::{Refusal, Spelling};

impl From<Refusal> for PyErr {
    fn from(refusal: Refusal) -> Self {
        PyValueError::new_err(refusal.describe(Spelling::Python))
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(message) | Error::Limit(message) => PyValueError::new_err(with_keywords(&message)),
            Error::Device(message) => PyRuntimeError::new_err(with_keywords(&message)),
            Error::Io { path, source } => match source.raw_os_error().filter(|_| cfg!(unix)) {
                // With a number, Python picks the subclass and fills in `errno` and `filename`.
                Some(number) => PyOSError::new_err((number, source.to_string(), path.into_os_string())),
                None => std::io::Error::new(source.kind(), format!("{}: {source}", path.display())).into(),
            },
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        }
    }
}

/// Rewrites the flags that a message names as keywords: `--at-most` as `at_most=`.
#[pyfunction]
pub(super) fn with_keywords(message: &str) -> String {
    let mut parts = message.split(" --");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |so_far, part| {
        let end = part.find(|letter: char| !letter.is_ascii_lowercase() && letter != '-');
        let (flag, rest) = part.split_at(end.unwrap_or(part.len()));
        let (keyword, after) = (flag.replace('-', "_"), rest.strip_prefix(' ').unwrap_or_default());
        let (word, after) = after.split_at(after.find([' ', ',', ';']).unwrap_or(after.len()));
        match (flag, word.split_once('=')) {
            ("", _) => format!("{so_far} --{part}"),
            ("no-verify" | "renormalise" | "deterministic" | "stationary", _) => {
                format!("{so_far} {keyword}=True{rest}")
            }
            ("payoff", Some((signal, kind))) => format!("{so_far} payoff={{'{signal}': '{kind}'}}{after}"),
            ("reach" | "set" | "format" | "backend" | "method", _) if !word.is_empty() => {
                format!("{so_far} {keyword}='{word}'{after}")
            }
            _ => format!("{so_far} {keyword}={rest}"),
        }
    })
}

/// Fails before the work starts if a result could not be saved, or would replace one of the inputs.
#[pyfunction]
pub(super) fn check_destinations(results: Vec<Option<PathBuf>>, inputs: Vec<PathBuf>) -> PyResult<()> {
    Ok(crate::io::check_destinations(&results, inputs)?)
}
