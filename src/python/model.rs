//! Models, to and from columns.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use serde_json::json;

use super::bridge::detached;
use super::frame::Frame;
use super::keywords::Keywords;
use super::labels::{LabelColumn, array, listed};
use super::problem::{StartColumns, start_from};
use crate::io::cells::Cells;
use crate::io::header::{ACTION, Header, PROBABILITY, STATE, STEP};
use crate::io::model_table::{self, Positions, write};
use crate::io::source::Source;
use crate::model::{Annotations, Columns, Faults, Label, Model, Start, Weights};
use crate::{Result, io};

#[pyclass(frozen, name = "Model", module = "rcmdp._native")]
pub(super) struct NativeModel(pub Arc<Model>);

/// What `rcmdp._table.Table` has beside its columns.
#[derive(FromPyObject)]
struct Table<'py> {
    lacks_reward: bool,
    counts: bool,
    only_intervals: bool,
    states: Option<LabelColumn<'py>>,
    actions: Option<LabelColumn<'py>>,
    unusable: Vec<(String, String)>,
    notices: Vec<String>,
    labels: Vec<(String, LabelColumn<'py>)>,
    intervals: String,
    clock: Option<(String, u32)>,
}

impl Table<'_> {
    /// Its source begins with the state, the action, the next state, the weight and the signals, whatever their names.
    fn positions(&self, header: &Header, signals: usize) -> Positions {
        let signals = 4..4 + signals;
        let optional =
            |name: &str| (signals.end..header.names.len()).find(|&column| header.names[column] == name);
        Positions {
            state: 0,
            action: 1,
            moves: Some([2, 3]),
            weights: match (self.counts, self.only_intervals) {
                (true, _) => Weights::Counts,
                (_, true) => Weights::Intervals,
                _ => Weights::Probabilities,
            },
            signals: signals.clone().collect(),
            has_reward: !self.lacks_reward,
            may_hold_notes: false,
            step: optional("step"),
            radius: optional("radius"),
            terminated: optional("terminated"),
            sample: optional("sample"),
        }
    }

    fn annotations(&self) -> Result<Annotations> {
        let labels = self.labels.iter().map(|(name, states)| Ok((name.clone(), states.labels()?)));
        let intervals = serde_json::from_value(json!(self.intervals)).unwrap_or_default();
        Ok(Annotations {
            start: None,
            labels: labels.collect::<Result<_>>()?,
            intervals,
            clock: self.clock.clone(),
        })
    }
}

/// What two names share if they mean the same column.
#[pyfunction]
pub(super) fn column_key(name: &str) -> String {
    crate::model::column_key(name)
}

/// For a table of states or actions, as JSON: where each `fixed` column is, or null, and then the `others`.
#[pyfunction]
pub(super) fn table_roles(names: Vec<String>, fixed: Vec<String>) -> PyResult<String> {
    let mut known = vec![STATE, ACTION, STEP, PROBABILITY];
    known.retain(|names| fixed.iter().any(|name| name == names[0]));
    let header = Header::new(names)
        .adopting(&Vec::from_iter([STATE, ACTION].into_iter().filter(|own| known.contains(own))));
    let mut roles = json!({"others": header.others(&known)?, "bits": header.bits()});
    known.iter().for_each(|names| roles[names[0]] = json!(header.find(names)));
    Ok(roles.to_string())
}

/// Every file that reading a model would open.
#[pyfunction]
pub(super) fn model_files(path: PathBuf, keywords: Keywords<'_>) -> PyResult<Vec<std::ffi::OsString>> {
    Ok(io::model_files(&path, keywords.model()?.format).into_iter().map(PathBuf::into_os_string).collect())
}

#[pymethods]
impl NativeModel {
    /// From a `Table` and the source of its columns.
    #[new]
    fn new(
        py: Python<'_>,
        table: Table<'_>,
        source: Bound<'_, PyAny>,
        signals: usize,
        keywords: Keywords<'_>,
    ) -> PyResult<Self> {
        let mut columns = Frame::read(source, |frame| {
            let at = table.positions(frame.header(), signals);
            model_table::read_at(frame, &at, &mut Faults::default())
        })?;
        table.states.as_ref().map(|all| all.ids(&mut columns.state_labels)).transpose()?;
        table.actions.as_ref().map(|all| all.ids(&mut columns.action_labels)).transpose()?;
        columns.unusable.clone_from(&table.unusable);
        let options = keywords.model()?;
        let mut model = detached(py, || columns.build(&options))?;
        model.notices.retain(|notice| !table.notices.contains(notice));
        model.notices.extend_from_slice(&table.notices);
        model.annotations = table.annotations()?.into();
        Ok(Self(model.into()))
    }

    /// From columns that are known by their names.
    #[staticmethod]
    fn of_frame(py: Python<'_>, source: Bound<'_, PyAny>, keywords: Keywords<'_>) -> PyResult<Self> {
        let options = keywords.model()?;
        let columns = Frame::read(source, |frame| {
            model_table::read(frame, options.step_column.as_deref(), &mut Faults::default())
        })?;
        Ok(Self(detached(py, || columns.build(&options))?.into()))
    }

    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf, keywords: Keywords<'_>) -> PyResult<Self> {
        let options = keywords.model()?;
        Ok(Self(detached(py, || io::read_model(path, &options))?.into()))
    }

    /// A copy with more labels.
    fn with_labels(&self, labels: Vec<(String, Vec<String>)>) -> PyResult<Self> {
        let add = |model: Model, (name, states): (String, Vec<String>)| model.with_label(name, states);
        Ok(Self(labels.into_iter().try_fold(Model::clone(&self.0), add)?.into()))
    }

    /// Returns what the file does not keep.
    fn write(&self, py: Python<'_>, path: PathBuf, start: Option<StartColumns<'_>>) -> PyResult<Vec<String>> {
        let annotations = Annotations {
            start: start.as_ref().map(start_from).transpose()?,
            ..Annotations::clone(&self.0.annotations)
        };
        detached(py, || io::write_annotated(&path, &self.0, &annotations))?;
        Ok(io::not_kept_of(&path, &self.0, &annotations))
    }

    fn states<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        listed(py, self.0.states())
    }

    fn actions<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        listed(py, self.0.actions())
    }

    /// Its own, as states with their probabilities.
    fn start(&self) -> Vec<(String, f64)> {
        match self.0.start() {
            Some(Start::State(state)) => vec![(state.to_string(), 1.0)],
            Some(Start::Distribution(states)) => {
                states.iter().map(|(state, mass)| (state.to_string(), *mass)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Each with the positions of its states.
    fn labels<'py>(&self, py: Python<'py>) -> Vec<(&str, Bound<'py, PyAny>)> {
        let positions = |states: &[Label]| {
            array(py, states.iter().filter_map(|state| Some(self.0.find_state(state).ok()? as i64)))
        };
        self.0.labels().map(|(name, states)| (name, positions(states))).collect()
    }

    /// Its sizes, signals and notices, as JSON.
    fn outline(&self) -> String {
        let model = &self.0;
        let signals = model.columns.iter().map(|own| (&own.name, own.kind.to_string(), own.ambiguous));
        let outline = json!({
            "steps": model.steps(), "transitions": model.transition_count(), "signals": Vec::from_iter(signals),
            "notices": model.notices(), "unusable": model.unusable_columns, "has_reward": model.has_reward,
            "intervals": model.annotations.intervals, "clock": model.annotations.clock,
        });
        outline.to_string()
    }

    /// The columns of its file, with each label as its position.
    fn columns<'py>(&self, py: Python<'py>) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
        Columns::check_room(self.0.transition_count() as f64, self.0.columns.len())?;
        let lines = || write::transitions(&self.0);
        let columns = write::of(&self.0).into_iter().map(|(name, cells)| match cells {
            Cells::Labels(_, position) => (name, array(py, lines().map(|at| position(at) as i32))),
            Cells::Wholes(whole) => (name, array(py, lines().map(|at| f64::from(whole(at))))),
            Cells::Numbers(number) => (name, array(py, lines().map(number))),
        });
        Ok(columns.collect())
    }
}
