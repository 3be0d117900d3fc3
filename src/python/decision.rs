//! From an answer to a decision: totals, the posterior, rules, comparisons and the report.

use std::path::PathBuf;

use pyo3::prelude::*;
use serde_json::{Value, json};

use super::bridge::{Run, detached};
use super::keywords::Keywords;
use super::labels::array;
use super::memory::EitherPolicy;
use super::policy::NativePolicy;
use super::problem::{NativeProblem, Solved, exactly, solved};
use crate::error::invalid;
use crate::model::limits;
use crate::{Briefing, Calibration, Draws, Posterior, Restriction, Spread, Total, io};

fn total(own: &Total) -> Value {
    let [nominal, lowest, highest] = [own.nominal, own.lowest, own.highest].map(exactly);
    let worst_case = own.worst_case.map(exactly);
    json!({"name": own.name, "nominal": nominal, "lowest": lowest, "highest": highest, "worst_case": worst_case})
}

/// Its fields and its text as JSON, and each signal's totals.
type Drawn<'py> = (String, Vec<Bound<'py, PyAny>>);

fn drawn<'py>(py: Python<'py>, found: &Posterior) -> Drawn<'py> {
    let mut fields = json!(found);
    fields["text"] = json!(found.to_string());
    (fields.to_string(), found.totals.iter().map(|own| array(py, own.iter().copied())).collect())
}

#[pyfunction]
pub(super) fn calibrate(
    py: Python<'_>,
    problem: &NativeProblem,
    probability: f64,
    seed: u64,
    run: Run<'_>,
) -> PyResult<Solved> {
    run.stoppable(py, |solver, _| Ok(solver.calibrate(&problem.0, probability, seed)?.solution)).map(solved)
}

#[pyfunction]
pub(super) fn totals(
    py: Python<'_>,
    problem: &NativeProblem,
    policy: EitherPolicy,
    run: Run<'_>,
) -> PyResult<String> {
    let found = run.whole(py, |solver, _| solver.totals(&problem.0, policy.get()))?;
    Ok(json!({"signals": Vec::from_iter(found.signals.iter().map(total)), "warnings": found.warnings})
        .to_string())
}

#[pyfunction]
pub(super) fn posterior<'py>(
    py: Python<'py>,
    problem: &NativeProblem,
    policy: EitherPolicy,
    draws: (usize, u64),
    run: Run<'_>,
) -> PyResult<Drawn<'py>> {
    let draws = Draws::new(draws.0).seed(draws.1);
    Ok(drawn(py, &run.whole(py, |solver, _| solver.posterior(&problem.0, policy.get(), draws))?))
}

/// The levels and the values of the quantiles that the command gives.
#[pyfunction]
pub(super) fn quantiles(totals: numpy::PyReadonlyArray1<'_, f64>) -> Vec<(f64, f64)> {
    let totals = super::labels::owned(&totals);
    let spread = (!totals.is_empty()).then(|| Spread::of("", &totals));
    spread.iter().flat_map(|own| &own.quantiles).map(|own| (own.level, own.value)).collect()
}

#[pyfunction]
pub(super) fn compare<'py>(
    py: Python<'py>,
    problem: &NativeProblem,
    policies: Vec<(String, EitherPolicy)>,
    draws: Option<(usize, u64)>,
    run: Run<'_>,
) -> PyResult<(String, Vec<Drawn<'py>>)> {
    let named: Vec<_> = policies.iter().map(|(name, policy)| (name.as_str(), policy.get())).collect();
    let draws = draws.map(|(count, seed)| Draws::new(count).seed(seed));
    let found = run.whole(py, |solver, _| solver.compare(&problem.0, &named, draws))?;
    let standings = found.policies.iter().map(|own| {
        let [totals, differences] =
            [&own.totals, &own.differences].map(|all| Vec::from_iter(all.iter().map(total)));
        let met = own.constraints.iter().all(|constraint| constraint.met);
        json!({"totals": totals, "differences": differences, "met": met, "beats_first": own.beats_first})
    });
    let fields =
        json!({"policies": Vec::from_iter(standings), "text": found.to_string(), "warnings": found.warnings});
    let posteriors = found.policies.iter().filter_map(|own| Some(drawn(py, own.posterior.as_ref()?)));
    Ok((fields.to_string(), posteriors.collect()))
}

/// The rules and their text as JSON, and the policy that follows them.
#[pyfunction]
pub(super) fn explain(
    py: Python<'_>,
    problem: &NativeProblem,
    policy: EitherPolicy,
    wording: (Keywords<'_>, usize),
    run: Run<'_>,
) -> PyResult<(String, NativePolicy)> {
    let (nouns, top) = (wording.0.decision()?.nouns, wording.1);
    run.without_back_end(py, |solver| {
        let found = solver.explain(&problem.0, policy.get(), &nouns)?;
        let fields = json!({"rules": found.rules, "text": found.most_used(top).join("\n")});
        Ok((fields.to_string(), NativePolicy(found.policy()?)))
    })
}

#[pyfunction]
pub(super) fn why(
    py: Python<'_>,
    problem: &NativeProblem,
    policy: EitherPolicy,
    place: (String, Option<usize>, Vec<String>),
    run: Run<'_>,
) -> PyResult<String> {
    let (state, step, seen) = place;
    let seen: Vec<&str> = seen.iter().map(String::as_str).collect();
    let found = run.whole(py, |solver, _| solver.why(&problem.0, policy.get(), state, step, &seen))?;
    let actions = found.actions.iter().map(|own| {
        let totals: Vec<Value> = own.totals.iter().copied().map(exactly).collect();
        json!([problem.0.model().actions().index_of(&own.action), own.probability, totals])
    });
    Ok(json!({"signals": found.signals, "actions": Vec::from_iter(actions), "text": found.to_string()})
        .to_string())
}

/// The signal, the labels that have a bit, and by step, copy and state: the values, then by action too the Q values and
/// the occupancy.
#[pyfunction]
pub(super) fn tables<'py>(
    py: Python<'py>,
    problem: &NativeProblem,
    policy: EitherPolicy,
    signal: &str,
    run: Run<'_>,
) -> PyResult<(String, Vec<String>, [Bound<'py, PyAny>; 3])> {
    let found = run.whole(py, |solver, _| solver.tables(&problem.0, policy.get(), signal))?;
    let table = found.problem.table();
    let (states, actions) = (table.states.len(), table.actions.len());
    let nodes = || (0..table.node_count()).filter(|node| node % table.copy_size() < states);
    let places = || (0..found.q.len()).flat_map(|step| nodes().map(move |node| (step, node)));
    limits::fits_in_memory("the tables", 16.0 * places().count() as f64 * actions as f64)?;
    let rows = || {
        let of_place = |(step, node)| {
            (0..actions).map(move |action| (step, node, table.layer(step).row_of(node, action)))
        };
        places().flat_map(of_place)
    };
    let occupancy = |(step, node, row): (usize, usize, Option<usize>)| {
        let share = row.map_or(0.0, |row| found.policy.rule(step).probability(table.layer(step), node, row));
        if share > 0.0 { share * found.visits[step][node] } else { 0.0 }
    };
    let arrays = [
        array(py, places().map(|(step, node)| found.value_at(step, node).unwrap_or(f64::NAN))),
        array(py, rows().map(|(step, _, row)| row.map_or(f64::NAN, |row| found.q[step][row]))),
        array(py, rows().map(occupancy)),
    ];
    Ok((found.signal().to_owned(), found.policy.remembered().map(String::from).collect(), arrays))
}

/// `rcmdp._report.Page`.
#[derive(FromPyObject)]
pub(super) struct Page<'py> {
    file: PathBuf,
    title: String,
    /// The values of the result, as JSON.
    verdict: String,
    baseline: Option<EitherPolicy>,
    keywords: Keywords<'py>,
}

fn parsed<T: serde::de::DeserializeOwned>(text: &str) -> crate::Result<T> {
    serde_json::from_str(text).map_err(|cause| invalid!("these are not the values of a result: {cause}"))
}

#[pyfunction]
pub(super) fn write_dossier(
    py: Python<'_>,
    problem: &NativeProblem,
    policy: EitherPolicy,
    page: Page<'_>,
    run: Run<'_>,
) -> PyResult<()> {
    let (options, verdict, file) = (page.keywords.decision()?, parsed(&page.verdict)?, page.file);
    let briefing = Briefing::new(page.title).nouns(options.nouns).seed(options.seed.unwrap_or(0));
    let briefing = page.baseline.iter().fold(briefing, |own, baseline| own.baseline(baseline.get()));
    let dossier =
        run.whole(py, |solver, _| solver.dossier_of(&problem.0, policy.get(), verdict, &briefing))?;
    detached(py, || io::write_dossier(file, &dossier))
}

/// From the JSON of any restriction and any calibration, the lines that describe them.
#[pyfunction]
pub(super) fn describe_extras(extras: &str) -> PyResult<Vec<(&'static str, String)>> {
    let (restriction, calibration): (Option<Restriction>, Option<Calibration>) = parsed(extras)?;
    let restricted = restriction.map(|own| ("Restricted", own.to_string()));
    Ok(restricted.into_iter().chain(calibration.iter().flat_map(Calibration::lines)).collect())
}
