//! Logs, to and from columns.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use serde_json::json;

use super::bridge::detached;
use super::labels::{LabelColumn, array, listed, owned};
use crate::Result;
use crate::io::header::Header;
use crate::io::{self, log_csv::Positions};
use crate::model::limits;
use crate::offline::{Log, LogBuilder};

#[pyclass(frozen, name = "Log", module = "rcmdp._native")]
pub(super) struct NativeLog(pub Arc<Log>);

/// Before and after each transition.
#[derive(FromPyObject)]
enum States<'py> {
    Points([PyReadonlyArray2<'py, f64>; 2]),
    Labels([LabelColumn<'py>; 2]),
}

/// `rcmdp._log.LogColumns`: one entry for each transition.
#[derive(FromPyObject)]
struct LogColumns<'py> {
    states: States<'py>,
    action: LabelColumn<'py>,
    signals: Vec<(String, PyReadonlyArray1<'py, f64>)>,
    unusable: Vec<(String, String)>,
    notices: Vec<String>,
    episode: Option<LabelColumn<'py>>,
    step: Option<PyReadonlyArray1<'py, i64>>,
    terminated: Option<PyReadonlyArray1<'py, bool>>,
    timed_out: Option<PyReadonlyArray1<'py, bool>>,
}

impl LogColumns<'_> {
    fn builder(&self) -> Result<LogBuilder> {
        let mut log = LogBuilder {
            unusable: self.unusable.clone(),
            notices: self.notices.clone(),
            ..LogBuilder::default()
        };
        match &self.states {
            States::Points(sides) => {
                limits::fits_in_memory("the log", 16.0 * sides[0].as_array().len() as f64)?;
                log.points = Some(sides.each_ref().map(|side| side.as_array().to_owned()));
            }
            States::Labels([now, next]) => {
                log.state_ids = [now.ids(&mut log.state_labels)?, next.ids(&mut log.state_labels)?];
            }
        }
        log.action = self.action.ids(&mut log.action_labels)?;
        log.signals = self.signals.iter().map(|(name, payoffs)| (name.clone(), owned(payoffs))).collect();
        if let Some(episode) = &self.episode {
            log.marks.episode = episode.ids(&mut log.marks.labels)?;
        }
        log.marks.step = self.step.iter().flat_map(owned).map(limits::check_step).collect::<Result<_>>()?;
        log.marks.terminated = self.terminated.iter().flat_map(owned).collect();
        log.marks.timed_out = self.timed_out.iter().flat_map(owned).collect();
        Ok(log)
    }
}

/// Which of these columns plays which part, by the rules for files, as JSON.
#[pyfunction]
pub(super) fn log_roles(names: Vec<String>, continuous: bool) -> PyResult<String> {
    Ok(json!(Positions::find(&Header { names }, continuous)?).to_string())
}

#[pymethods]
impl NativeLog {
    #[new]
    fn new(py: Python<'_>, columns: LogColumns<'_>) -> PyResult<Self> {
        let builder = columns.builder();
        Ok(Self(
            detached(py, || builder.and_then(LogBuilder::build).map_err(|error| error.at("log")))?.into(),
        ))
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
