//! Logs as CSV.

use std::path::Path;

use ndarray::Array2;

use super::header::{ACTION, Header, NEXT_STATE, Names, REWARD, STATE, STEP};
use super::signals::SignalColumns;
use super::table::{Line, Table};
use super::text::write_sheet;
use crate::Result;
use crate::error::{invalid, require};
use crate::model::linear::{Labelled, Log, LogBuilder, Points, States};
use crate::model::{column_key, limits};

const EPISODE: Names = &["episode"];
const TERMINATED: Names = &["terminated", "terminal", "terminals"];
const TIMED_OUT: Names = &["truncated", "timeout", "timeouts"];
const KNOWN: [Names; 8] = [EPISODE, STEP, STATE, ACTION, REWARD, NEXT_STATE, TERMINATED, TIMED_OUT];

/// Where a file keeps each column.
#[derive(serde::Serialize)]
pub(crate) struct Positions {
    /// The state and the next state, or each coordinate of both.
    states: Vec<[usize; 2]>,
    action: usize,
    /// The reward first.
    signals: Vec<usize>,
    episode: Option<usize>,
    step: Option<usize>,
    terminated: Option<usize>,
    timed_out: Option<usize>,
    notices: Vec<String>,
}

impl Positions {
    pub fn find(header: &Header, continuous: bool) -> Result<Self> {
        let (mut others, key) = (header.others(&KNOWN)?, |column: usize| column_key(&header.names[column]));
        let with_next = |&column: &usize| {
            let wanted = format!("next_{}", key(column));
            Some([column, others.iter().copied().find(|&other| key(other) == wanted)?])
        };
        let mut states: Vec<[usize; 2]> = others.iter().filter_map(with_next).collect();
        if states.is_empty() || header.find(STATE).is_some() {
            states = vec![[header.need(STATE)?, header.need(NEXT_STATE)?]];
        } else {
            require!(continuous, "its states are coordinates, which need anchors, bins or a feature map");
            // The order of a file's columns must not change what a coordinate means.
            states.sort_by_cached_key(|[column, _]| {
                let (key, digits) = (key(*column), |letter: char| letter.is_ascii_digit());
                (key.trim_end_matches(digits).to_owned(), key.len(), key)
            });
            others.retain(|column| !states.as_flattened().contains(column));
        }
        let reordered = (!states.is_sorted()).then(|| {
            let names: Vec<&str> = states.iter().map(|&[column, _]| header.names[column].as_str()).collect();
            format!(
                "the coordinates are taken in the order of their names ({}), so give anchors, bins and \
                 states in that order",
                names.join(", ")
            )
        });
        let (episode, step) = (header.find(EPISODE), header.find(STEP));
        require!(
            episode.or(step).is_some(),
            "there is no column 'episode' or 'step', so the episodes cannot be told apart"
        );
        let (action, signals) =
            (header.need(ACTION)?, [header.need(REWARD)?].into_iter().chain(others).collect());
        Ok(Self {
            states,
            action,
            signals,
            episode,
            step,
            terminated: header.find(TERMINATED),
            timed_out: header.find(TIMED_OUT),
            notices: Vec::from_iter(reordered),
        })
    }
}

pub(super) fn read(path: &Path, continuous: bool) -> Result<LogBuilder> {
    let table = Table::open(path, &[ACTION, REWARD])?;
    let at = table.columns(|header| Positions::find(header, continuous))?;
    let bytes = table.estimated_lines * (48 + 16 * (at.signals.len() + at.states.len())) as f64;
    limits::fits_in_memory("the log", bytes).map_err(|error| error.at(path.display()))?;
    let (mut log, mut signals) = (LogBuilder::new(), SignalColumns::new(&table.header, &at.signals));
    let mut coordinates = [Vec::new(), Vec::new()];
    table.for_each_line(|line| {
        for (side, &column) in at.states.iter().flat_map(|pair| pair.iter().enumerate()) {
            match continuous {
                true => coordinates[side].push(line.number(column)?),
                false => log.state_ids[side].push(log.state_labels.id(line.label(column)?)),
            }
        }
        signals.read(line);
        read_marks(line, &at, &mut log)
    })?;
    (log.signals, log.unusable) = signals.finish();
    log.notices = at.notices;
    if continuous {
        let shape = (log.action.len(), at.states.len());
        log.points = Some(
            coordinates.map(|numbers| Array2::from_shape_vec(shape, numbers).expect("the rows are whole")),
        );
    }
    Ok(log)
}

fn read_marks(line: &mut Line, at: &Positions, log: &mut LogBuilder) -> Result<()> {
    log.origin.lines.push(line.number);
    log.action.push(log.action_labels.id(line.label(at.action)?));
    if let Some(column) = at.episode {
        log.marks.episode.push(log.marks.labels.id(line.label(column)?));
    }
    if let Some(column) = at.step {
        log.marks.step.push(limits::check_step(line.whole_number(column)?)?);
    }
    log.marks.terminated.extend(at.terminated.map(|column| line.flag(column)).transpose()?);
    log.marks.timed_out.extend(at.timed_out.map(|column| line.flag(column)).transpose()?);
    Ok(())
}

pub(super) fn write(path: &Path, log: &Log) -> Result<()> {
    let is_taken = |name: &&str| KNOWN.iter().any(|names| names.contains(&column_key(name).as_str()));
    if let Some(name) = log.signals().skip(1).find(is_taken) {
        return Err(invalid!("a signal called '{name}' would be read back as another column; rename it"));
    }
    let states = |name: &str| match &log.states {
        States::Points(points) if points.now.ncols() > 1 => {
            (0..points.now.ncols()).map(|axis| format!("{name}_{axis}")).collect()
        }
        _ => vec![name.to_owned()],
    };
    let (now, next, terminates) = (states(STATE[0]), states(NEXT_STATE[0]), log.terminated.contains(&true));
    let mut header = vec![EPISODE[0], STEP[0]];
    header.extend(now.iter().map(String::as_str).chain([ACTION[0], REWARD[0]]).chain(log.signals().skip(1)));
    header.extend(next.iter().map(String::as_str).chain(terminates.then_some(TERMINATED[0])));
    write_sheet(path, &header, |sheet| {
        for at in 0..log.transition_count() {
            let state = |sheet: &mut super::text::Sheet, side: usize| match &log.states {
                States::Labelled(Labelled { labels, now, next }) => {
                    sheet.text(labels.at([now, next][side][at] as usize))
                }
                States::Points(Points { now, next }) => {
                    [now, next][side].row(at).iter().try_for_each(|&x| sheet.number(x))
                }
            };
            sheet.text(log.episode[at])?;
            sheet.text(log.step[at])?;
            state(sheet, 0)?;
            sheet.text(log.actions.at(log.action[at] as usize))?;
            log.signals.iter().try_for_each(|(_, payoffs)| sheet.number(payoffs[at]))?;
            state(sheet, 1)?;
            terminates.then(|| sheet.text(u8::from(log.terminated[at]))).transpose()?;
            sheet.end_line()?;
        }
        Ok(())
    })
}
