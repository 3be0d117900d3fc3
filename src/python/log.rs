//! Logs, to and from columns.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;

use super::bridge::detached;
use super::frame::Frame;
use super::labels::{array, listed};
use crate::io;
use crate::offline::Log;

#[pyclass(frozen, name = "Log", module = "rcmdp._native")]
pub(super) struct NativeLog(pub Arc<Log>);

#[pymethods]
impl NativeLog {
    #[new]
    fn new(py: Python<'_>, source: Bound<'_, PyAny>, continuous: bool) -> PyResult<Self> {
        let builder = Frame::read(source, |frame| io::log_table::read(frame, continuous, false))?;
        Ok(Self(detached(py, || builder.build().map_err(|error| error.at("log")))?.into()))
    }

    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf, continuous: bool) -> PyResult<Self> {
        let read = || if continuous { io::read_continuous_log(path) } else { io::read_log(path) };
        Ok(Self(detached(py, read)?.into()))
    }

    fn write(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, || io::write_log(path, &self.0))
    }

    fn states<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        listed(py, &self.0.labelled()?.labels)
    }

    fn actions<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        listed(py, self.0.actions())
    }

    fn first_point(&self) -> PyResult<Vec<f64>> {
        Ok(self.0.points()?.now.row(0).to_vec())
    }

    /// The columns of its file, with each label as its position.
    fn columns<'py>(&self, py: Python<'py>) -> PyResult<Vec<(&str, Bound<'py, PyAny>)>> {
        let (log, states) = (&self.0, self.0.labelled()?);
        let whole = |numbers: &[u32]| array(py, numbers.iter().map(|&number| i64::from(number)));
        let mut columns = vec![("episode", whole(&log.episode)), ("step", whole(&log.step))];
        columns.extend([("state", whole(&states.now)), ("action", whole(&log.action))]);
        columns
            .extend(log.signals.iter().map(|(name, paid)| (name.as_str(), array(py, paid.iter().copied()))));
        columns
            .extend([("next_state", whole(&states.next)), ("terminated", array(py, log.terminated.clone()))]);
        Ok(columns)
    }
}
