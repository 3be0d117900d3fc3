//! A sweep's results as CSV, saved after each point and read again to resume.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::atomic::{check_writable, is_stream};
use super::fingerprint;
use super::header::Names;
use super::table::{Line, Table};
use super::text::{unguarded, write_sheet};
use crate::error::{invalid, require};
use crate::model::{Ball, Constraint, ball_from_name, ball_name, column_key};
use crate::{Baseline, ConstraintValue, Error, Point, Problem, Result, Solver, Sweep, SweepResult};

const PROBLEM: Names = &["problem"];
const FIRST: [&str; 7] =
    ["set", "radius", "status", "reward", "upper_bound", "non_robust_reward", "non_robust_met"];
const OF_CONSTRAINT: [&str; 5] = ["threshold", "value", "attainable", "met", "non_robust"];
const LAST: [&str; 3] = ["backend", "seconds", "warnings"];
const BETWEEN_WARNINGS: &str = " | ";
/// Past this many lines, a table is saved once for each so much work per line: a second at the most points.
const SHORT_TABLE: f64 = 100.0;
const SECONDS_PER_LINE: f64 = 1e-4;

/// The results of one sweep so far, kept in a file.
#[derive(Debug)]
pub struct SweepTable {
    path: PathBuf,
    problem: Problem,
    fingerprint: String,
    /// The columns that someone added to the file.
    added: Vec<String>,
    /// Each with its cells in the added columns.
    results: Vec<(SweepResult, Vec<String>)>,
    /// The work that the file lacks, if any.
    unsaved_seconds: Option<f64>,
}

impl SweepTable {
    /// Starts with no results. Whatever is at `path` is replaced when the first one is added.
    pub fn create(path: impl AsRef<Path>, sweep: &Sweep, solver: &Solver) -> Result<Self> {
        check_writable(path.as_ref())?;
        Ok(Self {
            path: path.as_ref().to_owned(),
            problem: sweep.problem().clone(),
            fingerprint: fingerprint::of(sweep, solver),
            added: Vec::new(),
            results: Vec::new(),
            unsaved_seconds: None,
        })
    }

    /// Starts with the results in the file, if there is one. Fails if they belong to another problem.
    pub fn resume(path: impl AsRef<Path>, sweep: &Sweep, solver: &Solver) -> Result<Self> {
        let mut table = Self::create(path, sweep, solver)?;
        if !is_stream(&table.path) && table.path.metadata().is_ok_and(|found| found.len() > 0) {
            table.read().map_err(|error| match error {
                Error::Input(cause) => {
                    invalid!("{cause}; name another file, or replace this one with --restart")
                }
                other => other,
            })?;
        }
        Ok(table)
    }

    /// Where a front end keeps results: in the file that was named for them, or else beside the report.
    pub(crate) fn path_for(named: Option<&Path>, report: Option<&Path>) -> Option<PathBuf> {
        named.map(Path::to_owned).or_else(|| Some(report?.with_extension("sweep.csv")))
    }

    /// Opens [`Self::path_for`]'s file. Nobody asked to keep one that was not named, so it may start afresh.
    pub(crate) fn open(
        path: &Path,
        is_named: bool,
        restart: bool,
        sweep: &Sweep,
        solver: &Solver,
    ) -> Result<Self> {
        match (!restart).then(|| Self::resume(path, sweep, solver)) {
            Some(resumed) if is_named || resumed.is_ok() => resumed,
            _ => Self::create(path, sweep, solver),
        }
    }

    /// The result at a point, if it is there.
    pub fn find(&self, point: &Point) -> Option<&SweepResult> {
        self.results.iter().map(|(result, _)| result).find(|result| result.point == *point)
    }

    /// Adds a result, and saves the file.
    pub fn add(&mut self, result: SweepResult) -> Result<()> {
        self.add_in_batches(result)?;
        self.save()
    }

    /// Saving a long table after every quick point would outlast the points. End with [`Self::save`].
    pub(crate) fn add_in_batches(&mut self, result: SweepResult) -> Result<()> {
        let count = self.results.len() as f64;
        *self.unsaved_seconds.get_or_insert(0.0) += result.seconds;
        self.results.push((result, vec![String::new(); self.added.len()]));
        // A stream cannot be written over, so it gets the table once, at the end.
        let is_due = count < SHORT_TABLE || self.unsaved_seconds >= Some(count * SECONDS_PER_LINE);
        if is_due && !is_stream(&self.path) { self.save() } else { Ok(()) }
    }

    /// Writes the file, if it lacks any result.
    pub(crate) fn save(&mut self) -> Result<()> {
        if self.unsaved_seconds.is_some() {
            self.write()?;
            self.unsaved_seconds = None;
        }
        Ok(())
    }

    fn write(&self) -> Result<()> {
        let names = sweep_columns(&self.problem);
        let header: Vec<&str> = names
            .iter()
            .map(String::as_str)
            .chain([PROBLEM[0]])
            .chain(self.added.iter().map(String::as_str))
            .collect();
        write_sheet(&self.path, &header, |sheet| {
            self.results.iter().try_for_each(|(result, notes)| {
                sweep_cells(&self.problem, result).into_iter().try_for_each(|cell| match cell {
                    Value::String(text) => sheet.text(text),
                    Value::Bool(flag) => sheet.text(flag),
                    number => sheet.number(number.as_f64().unwrap_or(f64::NAN)),
                })?;
                sheet.text(&self.fingerprint)?;
                notes.iter().try_for_each(|note| sheet.text(note))?;
                sheet.end_line()
            })
        })
    }

    fn read(&mut self) -> Result<()> {
        let table = Table::open(&self.path, &[PROBLEM])?;
        let (problem, columns) = table.columns(|header| {
            let find = |wanted: &String| {
                let found = header.names.iter().position(|name| column_key(name) == column_key(wanted));
                found.ok_or_else(|| invalid!("there is no column '{wanted}', so it is not from this sweep"))
            };
            let columns = sweep_columns(&self.problem).iter().map(find).collect::<Result<Vec<_>>>()?;
            Ok((header.need(PROBLEM)?, columns))
        })?;
        let is_added = |column: &usize| {
            *column != problem && !columns.contains(column) && !table.header.names[*column].is_empty()
        };
        let added: Vec<usize> = (0..table.header.names.len()).filter(is_added).collect();
        self.added = added.iter().map(|&column| unguarded(&table.header.names[column]).to_owned()).collect();
        table.for_each_line(|line| {
            let found = line.note(problem);
            require!(
                found.len() >= self.fingerprint.len(),
                "this line is cut short or is no result, and deleting it keeps the others"
            );
            require!(
                found.eq_ignore_ascii_case(&self.fingerprint),
                "this result is for another model, or other settings"
            );
            let notes = added.iter().map(|&column| line.note(column)).collect();
            self.results.push((read_result(line, &columns, &self.problem)?, notes));
            Ok(())
        })
    }
}

/// A sweep that ends in an error still keeps its last batch.
impl Drop for SweepTable {
    fn drop(&mut self) {
        _ = self.save();
    }
}

/// The names of a result's cells.
pub(crate) fn sweep_columns(problem: &Problem) -> Vec<String> {
    let constraints = problem.constraints();
    let prefixes = constraints.iter().enumerate().map(|(index, Constraint { signal, .. })| {
        let earlier =
            constraints[..index].iter().filter(|other| column_key(&other.signal) == column_key(signal));
        let number = Some(earlier.count()).filter(|&count| count > 0).map(|count| format!("_{}", count + 1));
        format!("{signal}{}_", number.as_deref().unwrap_or_default())
    });
    let own = prefixes.clone().flat_map(|prefix| OF_CONSTRAINT.map(|part| format!("{prefix}{part}")));
    let errors = [String::new()].into_iter().chain(prefixes).filter(|_| problem.is_endless());
    let first =
        FIRST.map(|name| if name == "upper_bound" && problem.minimizes() { "lower_bound" } else { name });
    let names =
        first.map(String::from).into_iter().chain(own).chain(errors.map(|prefix| format!("{prefix}error")));
    names.chain(LAST.map(String::from)).collect()
}

pub(crate) fn sweep_cells(problem: &Problem, result: &SweepResult) -> Vec<Value> {
    let SweepResult { point, status, reward, upper_bound, non_robust, backend, seconds, .. } = result;
    let mut cells = vec![json!(ball_name(point.ball)), json!(point.radius), json!(status), json!(reward)];
    cells.extend([
        json!(upper_bound.or(result.lower_bound)),
        json!(non_robust.reward),
        json!(non_robust.met),
    ]);
    for (own, baseline) in result.constraints.iter().zip(&non_robust.values) {
        cells.extend([
            json!(own.threshold),
            json!(own.value),
            json!(own.attainable),
            json!(own.met),
            json!(baseline),
        ]);
    }
    let errors = [result.error].into_iter().chain(result.constraints.iter().map(|own| own.error));
    cells.extend(errors.filter(|_| problem.is_endless()).map(|error| json!(error)));
    let warnings = result.warnings.join(BETWEEN_WARNINGS).replace(['\n', '\r'], " ");
    cells.extend([json!(backend), json!(seconds), json!(warnings)]);
    cells
}

/// `columns` are in the order of [`sweep_columns`].
fn read_result(line: &mut Line, columns: &[usize], problem: &Problem) -> Result<SweepResult> {
    let (first, rest) = columns.split_at(FIRST.len());
    let (own, last) = rest.split_at(rest.len() - LAST.len());
    let (own, errors) = own.split_at(OF_CONSTRAINT.len() * problem.constraints().len());
    let optional =
        |line: &mut Line, column: usize| (!line.is_blank(column)).then(|| finite(line, column)).transpose();
    let errors: Vec<Option<f64>> =
        errors.iter().map(|&column| optional(line, column)).collect::<Result<_>>()?;
    let error = |signal: usize| errors.get(signal).copied().flatten();
    // Only with no horizon can a value be infinite, which is saved as a blank.
    let value = |line: &mut Line, column: usize| {
        if problem.is_endless() && line.is_blank(column) { Ok(f64::NAN) } else { finite(line, column) }
    };
    let bound = optional(line, first[4])?;
    let (mut constraints, mut values) = (Vec::new(), Vec::new());
    for (at, Constraint { signal, sense, .. }) in own.chunks(OF_CONSTRAINT.len()).zip(problem.constraints()) {
        constraints.push(ConstraintValue {
            name: signal.clone(),
            sense: *sense,
            threshold: finite(line, at[0])?,
            value: value(line, at[1])?,
            error: error(values.len() + 1),
            attainable: value(line, at[2])?,
            met: line.flag(at[3])?,
        });
        values.push(value(line, at[4])?);
    }
    let warnings =
        (!line.is_blank(last[2])).then(|| line.label(last[2])).transpose()?.map(|all| all.to_string());
    Ok(SweepResult {
        point: Point {
            ball: ball_from_name(&line.label(first[0])?.to_string(), Ball::default())?,
            radius: finite(line, first[1])?,
            thresholds: constraints.iter().map(|constraint| constraint.threshold).collect(),
        },
        status: word(line, first[2])?,
        reward: value(line, first[3])?,
        error: error(0),
        upper_bound: bound.filter(|_| !problem.minimizes()),
        lower_bound: bound.filter(|_| problem.minimizes()),
        constraints,
        non_robust: Baseline { reward: value(line, first[5])?, values, met: line.flag(first[6])? },
        backend: word(line, last[0])?,
        seconds: finite(line, last[1])?,
        warnings: warnings.iter().flat_map(|all| all.split(BETWEEN_WARNINGS)).map(String::from).collect(),
    })
}

fn finite(line: &mut Line, column: usize) -> Result<f64> {
    let number = line.number(column)?;
    require!(number.is_finite(), "{number} is not a result");
    Ok(number)
}

fn word<T: DeserializeOwned>(line: &Line, column: usize) -> Result<T> {
    let word = line.label(column)?.to_string().to_lowercase();
    serde_json::from_value(word.into()).map_err(|cause| invalid!("{cause}"))
}
