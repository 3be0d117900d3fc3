//! Models, to and from columns.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use serde_json::json;

use super::bridge::detached;
use super::labels::{LabelColumn, array, listed, owned};
use crate::error::require;
use crate::io::header::{ACTION, Header, PROBABILITY, STATE, STEP};
use crate::io::model_columns::{self, Cells, Positions};
use crate::model::{Columns, Model, ModelOptions, Weights, limits};
use crate::{Result, io};

#[pyclass(frozen, name = "Model", module = "rcmdp._native")]
pub(super) struct NativeModel(pub Arc<Model>);

/// `rcmdp._table.Table`: one entry for each transition.
#[derive(FromPyObject)]
struct Table<'py> {
    state: LabelColumn<'py>,
    action: LabelColumn<'py>,
    next_state: LabelColumn<'py>,
    weight: PyReadonlyArray1<'py, f64>,
    signals: Vec<(String, PyReadonlyArray1<'py, f64>)>,
    counts: bool,
    step: Option<PyReadonlyArray1<'py, i64>>,
    radius: Option<PyReadonlyArray1<'py, f64>>,
    terminated: Option<PyReadonlyArray1<'py, bool>>,
    sample: Option<PyReadonlyArray1<'py, i64>>,
    states: Option<LabelColumn<'py>>,
    actions: Option<LabelColumn<'py>>,
    unusable: Vec<(String, String)>,
}

impl Table<'_> {
    fn columns(&self) -> Result<Columns> {
        let lines = self.weight.as_array().len();
        Columns::check_room(lines as f64, self.signals.len())?;
        let weights = if self.counts { Weights::Counts } else { Weights::Probabilities };
        let mut columns = Columns { weights, unusable: self.unusable.clone(), ..Columns::default() };
        self.states.as_ref().map(|all| all.ids(&mut columns.state_labels)).transpose()?;
        self.actions.as_ref().map(|all| all.ids(&mut columns.action_labels)).transpose()?;
        columns.state = self.state.ids(&mut columns.state_labels)?;
        columns.action = self.action.ids(&mut columns.action_labels)?;
        columns.next = self.next_state.ids(&mut columns.state_labels)?;
        columns.weight = owned(&self.weight);
        columns.signals = self.signals.iter().map(|(name, payoffs)| (name.clone(), owned(payoffs))).collect();
        let steps = self.step.as_ref().map(owned).unwrap_or_default();
        columns.step = steps.into_iter().map(limits::check_step).collect::<Result<_>>()?;
        columns.radius = self.radius.as_ref().map(owned).unwrap_or_default();
        columns.terminated = self.terminated.as_ref().map(owned).unwrap_or_default();
        columns.sample = self.sample.iter().flat_map(owned).map(|sample| sample as u32).collect();

        let Columns { state, action, next, signals, step, radius, terminated, sample, .. } = &columns;
        let optional =
            [step.len(), radius.len(), terminated.len(), sample.len()].into_iter().filter(|&n| n > 0);
        let mut lengths = [state.len(), action.len(), next.len()].into_iter().chain(optional);
        require!(
            lengths.all(|length| length == lines)
                && signals.iter().all(|(_, payoffs)| payoffs.len() == lines),
            "the columns differ in length"
        );
        Ok(columns)
    }
}

fn check_numbers(columns: &Columns) -> Result<()> {
    (0..columns.weight.len()).try_for_each(|line| {
        let check = || {
            columns.check_weight(columns.weight[line])?;
            columns
                .signals
                .iter()
                .try_for_each(|(name, payoffs)| limits::check_payoff(name, payoffs[line]))?;
            let radius = columns.radius.get(line).filter(|radius| !radius.is_nan());
            radius.map_or(Ok(()), |&radius| limits::check_radius(radius))
        };
        check().map_err(|error| {
            let [state, next] =
                [&columns.state, &columns.next].map(|ids| columns.state_labels.label(ids[line]));
            let action = columns.action_labels.label(columns.action[line]);
            error.at(format_args!("state '{state}', action '{action}', next state '{next}'"))
        })
    })
}

fn options(terminal: Vec<String>, payoff: Vec<(String, String)>) -> Result<ModelOptions> {
    let options = terminal.into_iter().fold(ModelOptions::new(), ModelOptions::terminal);
    let stated =
        |options: ModelOptions, (name, kind): (String, String)| Ok(options.payoff(name, kind.parse()?));
    payoff.into_iter().try_fold(options, stated).map_err(|error: crate::Error| error.at("payoff"))
}

/// What two names share if they mean the same column.
#[pyfunction]
pub(super) fn column_key(name: &str) -> String {
    crate::model::column_key(name)
}

/// Which of these columns plays which part, by the rules for files, as JSON.
#[pyfunction]
pub(super) fn model_roles(names: Vec<String>) -> PyResult<String> {
    Ok(json!(Positions::find(&Header { names })?).to_string())
}

/// The same for a table of states or actions: where each `fixed` column is, or null, and then the `others`.
#[pyfunction]
pub(super) fn table_roles(names: Vec<String>, fixed: Vec<String>) -> PyResult<String> {
    let (header, mut known) = (Header { names }, vec![STATE, ACTION, STEP, PROBABILITY]);
    known.retain(|names| fixed.iter().any(|name| name == names[0]));
    let mut roles = json!({"others": header.others(&known)?});
    known.iter().for_each(|names| roles[names[0]] = json!(header.find(names)));
    Ok(roles.to_string())
}

#[pymethods]
impl NativeModel {
    #[new]
    fn new(
        py: Python<'_>,
        table: Table<'_>,
        terminal: Vec<String>,
        payoff: Vec<(String, String)>,
        notices: Vec<String>,
    ) -> PyResult<Self> {
        let (columns, options) = (table.columns()?, options(terminal, payoff)?);
        let mut model = detached(py, || check_numbers(&columns).and_then(|()| columns.build(&options)))?;
        model.notices.retain(|notice| !notices.contains(notice));
        model.notices.extend(notices);
        Ok(Self(model.into()))
    }

    #[staticmethod]
    fn read(
        py: Python<'_>,
        path: PathBuf,
        terminal: Vec<String>,
        payoff: Vec<(String, String)>,
    ) -> PyResult<Self> {
        let options = options(terminal, payoff)?;
        Ok(Self(detached(py, || io::read_model(path, &options))?.into()))
    }

    fn write(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, || io::write_model(path, &self.0))
    }

    fn states<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        listed(py, self.0.states())
    }

    fn actions<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        listed(py, self.0.actions())
    }

    /// Its sizes, signals and notices, as JSON.
    fn outline(&self) -> String {
        let model = &self.0;
        let signals = model.columns.iter().map(|own| (&own.name, own.kind.to_string(), own.ambiguous));
        let outline = json!({
            "steps": model.steps(), "transitions": model.transition_count(), "signals": Vec::from_iter(signals),
            "notices": model.notices(), "unusable": model.unusable_columns,
        });
        outline.to_string()
    }

    /// The columns of its file, with each label as its position.
    fn columns<'py>(&self, py: Python<'py>) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
        Columns::check_room(self.0.transition_count() as f64, self.0.columns.len())?;
        let lines = || model_columns::transitions(&self.0);
        let column = |(name, cells): (&str, Cells)| match cells {
            Cells::Labels(_, position) => (name.to_owned(), array(py, lines().map(|at| position(at) as i32))),
            Cells::Numbers(number) => (name.to_owned(), array(py, lines().map(number))),
        };
        Ok(model_columns::of(&self.0).into_iter().map(column).collect())
    }
}
