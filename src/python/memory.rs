//! Policies with memory.

use std::path::PathBuf;

use pyo3::prelude::*;

use super::bridge::detached;
use super::policy::NativePolicy;
use crate::{AnyPolicy, Episode, MemoryPolicy, io};

#[pyclass(frozen, name = "MemoryPolicy", module = "rcmdp._native")]
pub(super) struct NativeMemoryPolicy(pub MemoryPolicy);

#[pyclass(name = "Episode", module = "rcmdp._native")]
pub(super) struct NativeEpisode(Episode);

#[derive(FromPyObject)]
pub(super) enum EitherPolicy {
    Markov(Py<NativePolicy>),
    Memory(Py<NativeMemoryPolicy>),
}

impl EitherPolicy {
    pub fn get(&self) -> AnyPolicy<'_> {
        match self {
            Self::Markov(policy) => (&policy.get().0).into(),
            Self::Memory(policy) => (&policy.get().0).into(),
        }
    }
}

#[pymethods]
impl NativeMemoryPolicy {
    #[new]
    fn new(saved: &[u8]) -> PyResult<Self> {
        Ok(Self(MemoryPolicy::from_bytes(saved)?))
    }

    #[staticmethod]
    fn is_in(path: PathBuf) -> bool {
        io::holds_memory_policy(&path)
    }

    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        detached(py, || io::read_memory_policy(path)).map(Self)
    }

    fn saved(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    fn write(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, || io::write_memory_policy(path, &self.0))
    }

    fn steps(&self) -> Option<usize> {
        (!self.0.table.repeats).then(|| self.0.steps())
    }

    fn memory_size(&self) -> usize {
        self.0.memory_size()
    }

    fn start(&self, state: &str, seed: u64) -> PyResult<NativeEpisode> {
        Ok(NativeEpisode(self.0.start(state, seed)?))
    }
}

#[pymethods]
impl NativeEpisode {
    fn act(&self) -> Option<String> {
        self.0.act().map(|action| action.to_string())
    }

    fn observe(&mut self, state: &str) -> PyResult<()> {
        Ok(self.0.observe(state)?)
    }
}
