//! Logs as NumPy archives, in the layout of D4RL and DSRL.

use std::path::Path;

use ndarray::Array2;

use super::header::{Names, VERSION};
use super::npz::{Archive, write_archive};
use crate::error::{invalid, require};
use crate::model::linear::{Log, LogBuilder, States};
use crate::model::{Label, column_key, limits};
use crate::{Error, Result};

const OBSERVATIONS: [Names; 2] = [&["observations"], &["next_observations"]];
const ACTIONS: Names = &["actions"];
const REWARDS: Names = &["rewards"];
const TERMINALS: Names = &["terminals", "terminations"];
const TIMEOUTS: Names = &["timeouts", "truncations"];
const KNOWN: [Names; 7] = [OBSERVATIONS[0], OBSERVATIONS[1], ACTIONS, REWARDS, TERMINALS, TIMEOUTS, VERSION];

/// Fractions with more values than this are taken for a continuous action, and fewer for levels such as doses.
const MOST_LEVELS: u32 = 32;

pub(super) fn read(path: &Path, continuous: bool) -> Result<LogBuilder> {
    read_arrays(&mut Archive::open(path)?, continuous).map_err(|error| error.at(path.display()))
}

fn read_arrays(archive: &mut Archive, continuous: bool) -> Result<LogBuilder> {
    archive.check_version()?;
    let others = archive.header.others(&KNOWN)?;
    let sides = [archive.header.need(OBSERVATIONS[0])?, archive.header.need(OBSERVATIONS[1])?];
    let (actions, rewards) = (archive.header.need(ACTIONS)?, archive.header.need(REWARDS)?);
    let count = archive.shape(rewards)?.iter().product::<usize>();
    limits::fits_in_memory("the log", count as f64 * (48 + 8 * others.len()) as f64)?;
    archive.check_column(rewards, count)?;

    let mut log = LogBuilder::new();
    let discrete = "actions must be discrete: one whole number or name for each transition";
    archive.check_column(actions, count).map_err(|error| invalid!("{error}; {discrete}"))?;
    let mut fraction = None;
    log.action = archive.labels(actions, |action: Label| {
        if fraction.is_none() && action.as_integer().is_none() && action.to_string().parse::<f64>().is_ok() {
            fraction = Some(action.clone());
        }
        log.action_labels.id(action)
    })?;
    if let Some(action) = fraction.filter(|_| log.action.contains(&MOST_LEVELS)) {
        return Err(invalid!("array 'actions' holds {action} and many other fractions, but {discrete}"));
    }

    if continuous {
        log.points = Some([read_points(archive, sides[0], count)?, read_points(archive, sides[1], count)?]);
    } else {
        for (ids, array) in log.state_ids.iter_mut().zip(sides) {
            let fix = "states with several coordinates need anchors, bins or a feature map";
            archive.check_column(array, count).map_err(|error| invalid!("{error}; {fix}"))?;
            *ids = archive.labels(array, |state| log.state_labels.id(state))?;
        }
    }
    for (flags, names) in [(&mut log.marks.terminated, TERMINALS), (&mut log.marks.timed_out, TIMEOUTS)] {
        if let Some(array) = archive.header.find(names) {
            archive.check_column(array, count)?;
            *flags = archive.flags(array)?;
        }
    }
    log.signals.push(("reward".to_owned(), archive.numbers(rewards, Ok)?));
    for array in others {
        let name = archive.header.names[array].clone();
        let checked = |payoff: f64| limits::check_payoff(&name, payoff).map(|()| payoff);
        match archive.check_column(array, count).and_then(|()| archive.numbers(array, checked)) {
            Ok(payoffs) => log.signals.push((name, payoffs)),
            Err(Error::Input(cause)) => log.unusable.push((name, cause)),
            Err(error) => return Err(error),
        }
    }
    Ok(log)
}

/// Each observation is flattened into one row.
fn read_points(archive: &mut Archive, array: usize, count: usize) -> Result<Array2<f64>> {
    let (shape, name) = (archive.shape(array)?, archive.header.names[array].clone());
    require!(
        shape.first() == Some(&count),
        "array '{name}': its shape is {shape:?}, but there are {count} rewards"
    );
    let points = Array2::from_shape_vec((count, shape[1..].iter().product()), archive.numbers(array, Ok)?);
    points.map_err(|cause| invalid!("array '{name}': {cause}"))
}

pub(super) fn write(path: &Path, log: &Log) -> Result<()> {
    let is_taken = |name: &&str| KNOWN.iter().any(|names| names.contains(&column_key(name).as_str()));
    if let Some(name) = log.signals().skip(1).find(is_taken) {
        return Err(invalid!("a signal called '{name}' would be read back as another array; rename it"));
    }
    // The layout has no episode numbers, so each episode must lie in one piece.
    let count = log.transition_count();
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by_key(|&at| (log.episode[at], log.step[at]));
    let ordered = || order.iter().copied();
    let is_last = (1..=count).map(|after| order.get(after).is_none_or(|&at| log.step[at] == 0));
    write_archive(path, |archive| {
        archive.version()?;
        for (side, names) in OBSERVATIONS.into_iter().enumerate() {
            match &log.states {
                States::Labelled(states) => {
                    let ids = [&states.now, &states.next][side];
                    archive.labels(names[0], &states.labels, count, ordered().map(|at| ids[at] as usize))?;
                }
                States::Points(points) => {
                    let points = [&points.now, &points.next][side];
                    archive.numbers(
                        names[0],
                        points.shape(),
                        ordered().flat_map(|at| points.row(at)).copied(),
                    )?;
                }
            }
        }
        archive.labels(ACTIONS[0], &log.actions, count, ordered().map(|at| log.action[at] as usize))?;
        for (name, (_, payoffs)) in [REWARDS[0]].into_iter().chain(log.signals().skip(1)).zip(&log.signals) {
            archive.numbers(name, &[count], ordered().map(|at| payoffs[at]))?;
        }
        archive.flags(TERMINALS[0], count, ordered().map(|at| log.terminated[at]))?;
        archive.flags(
            TIMEOUTS[0],
            count,
            ordered().zip(is_last).map(|(at, is_last)| is_last && !log.terminated[at]),
        )
    })
}
