//! Reads a model's transitions from any source of columns.

use super::{COUNT, KNOWN, RADIUS, SAMPLE, wide};
use crate::Result;
use crate::error::{invalid, require};
use crate::io::header::{ACTION, Header, NEXT_STATE, PROBABILITY, REWARD, STATE, STEP, TERMINATED};
use crate::io::source::{Intake, Rule, Source, Vocabulary};
use crate::model::{Columns, Faults, Weights, find_bounds};

/// Where a source keeps each column.
#[derive(Default)]
pub(crate) struct Positions {
    pub state: usize,
    pub action: usize,
    pub weights: Weights,
    /// Those of the next state and of the weight; `None` if there is a column for each next state.
    pub moves: Option<[usize; 2]>,
    /// The reward first, if there is one.
    pub signals: Vec<usize>,
    pub has_reward: bool,
    /// Whether a signal is only a column that nothing else claimed.
    pub may_hold_notes: bool,
    pub step: Option<usize>,
    pub radius: Option<usize>,
    pub terminated: Option<usize>,
    pub sample: Option<usize>,
}

impl Positions {
    fn find(header: &Header, step_column: Option<&str>) -> Result<Self> {
        let header = &with_aliases(header);
        let named =
            step_column.map(|name| header.need_named(name).map_err(|error| error.at("the step column")));
        let step = named.transpose()?.or(header.find(STEP));
        require!(
            header.find(STEP).is_none_or(|own| Some(own) == step),
            "there is a column 'step' already, so no other can be the step"
        );
        let others = header.others(&KNOWN)?;
        let is_spare = |column: usize| others.contains(&column) || Some(column) == header.find(STEP);
        require!(
            step.is_none_or(is_spare),
            "column '{}' cannot be the step",
            step_column.unwrap_or_default()
        );
        let others = others.into_iter().filter(|&column| Some(column) != step);
        let bounds = find_bounds(header.names.iter().map(String::as_str));
        let (weights, weight, spare) = match (header.find(PROBABILITY), header.find(COUNT), bounds) {
            (None, Some(count), _) => (Weights::Counts, Some(count), None),
            (None, None, Some([lower, _])) => (Weights::Intervals, Some(lower), None),
            (probability, count, _) => (Weights::Probabilities, probability, count),
        };
        let moves = match (header.find(NEXT_STATE), weight) {
            (None, None) => None,
            _ => Some([header.need(NEXT_STATE)?, weight.ok_or_else(|| header.lacks(PROBABILITY[0]))?]),
        };
        Ok(Self {
            state: header.need(STATE)?,
            action: header.need(ACTION)?,
            weights,
            moves,
            signals: header.find(REWARD).into_iter().chain(others).chain(spare).collect(),
            has_reward: header.find(REWARD).is_some(),
            may_hold_notes: true,
            step,
            radius: header.find(RADIUS),
            terminated: header.find(TERMINATED),
            sample: header.find(SAMPLE),
        })
    }
}

/// A wide table may have a state called `target` or `p`, so those are next states and weights only together.
fn with_aliases(header: &Header) -> Header {
    let header = header.clone().adopting(&[STATE, ACTION, REWARD]);
    let has_weights =
        header.find(COUNT).is_some() || find_bounds(header.names.iter().map(String::as_str)).is_some();
    let long = header.clone().adopting(if has_weights { &[NEXT_STATE] } else { &[NEXT_STATE, PROBABILITY] });
    if long.find(NEXT_STATE).is_some() && (has_weights || long.find(PROBABILITY).is_some()) {
        long
    } else {
        header
    }
}

/// Finds the columns by their names.
pub(crate) fn read(
    source: &mut dyn Source,
    step_column: Option<&str>,
    faults: &mut Faults,
) -> Result<Columns> {
    let at = Positions::find(source.header(), step_column).map_err(|error| error.at(source.name()))?;
    read_at(source, &at, faults)
}

pub(crate) fn read_at(source: &mut dyn Source, at: &Positions, faults: &mut Faults) -> Result<Columns> {
    let name = source.name();
    Columns::check_room(source.estimated_lines(at.state)?, at.signals.len())
        .map_err(|error| error.at(&name))?;
    let (header, mut intake) = (source.header(), Intake::default());
    let mut need = |column: usize, rule: Rule| intake.need(header, column, rule);
    let state = need(at.state, Rule::Label(Vocabulary::States));
    let action = need(at.action, Rule::Label(Vocabulary::Actions));
    let step = at.step.map(|column| need(column, Rule::Step));
    let moves = at.moves.map(|[next, weight]| {
        [need(next, Rule::Label(Vocabulary::States)), need(weight, Rule::Weight(at.weights))]
    });
    let radius = at.radius.map(|column| need(column, Rule::Radius));
    let terminated = at.terminated.map(|column| need(column, Rule::Flag));
    let sample = at.sample.map(|column| need(column, Rule::Whole));
    let signal = |(index, &column): (usize, &usize)| match () {
        _ if index == 0 && at.has_reward || !at.may_hold_notes => {
            intake.need(header, column, Rule::PayoffOrBan)
        }
        _ if moves.is_none() => intake.try_for(header, column, Rule::PayoffOrBlank),
        _ => intake.try_for(header, column, Rule::PayoffOrBan),
    };
    let signals: Vec<usize> = at.signals.iter().enumerate().map(signal).collect();
    let lacks_next = invalid!(
        "{}; a column for each next state must be named as that state is",
        header.lacks(NEXT_STATE[0])
    );

    intake.read(source, faults)?;
    intake.check_lengths(state).map_err(|error| error.at(&name))?;
    let (signals, unusable) = intake.signals(&signals);
    let columns = Columns {
        state_labels: intake.take_labels(Vocabulary::States),
        action_labels: intake.take_labels(Vocabulary::Actions),
        state: intake.ids(state),
        action: intake.ids(action),
        next: moves.map(|[next, _]| intake.ids(next)).unwrap_or_default(),
        weights: at.weights,
        weight: intake.numbers(moves.map(|[_, weight]| weight)),
        signals,
        lacks_reward: !at.has_reward,
        may_hold_notes: at.may_hold_notes,
        step: intake.wholes(step),
        radius: intake.numbers(radius),
        terminated: intake.flags(terminated),
        sample: intake.wholes(sample),
        line: intake.lines,
        unusable,
        notices: Vec::new(),
    };
    if moves.is_some() {
        Ok(columns)
    } else {
        wide::lengthened(columns, lacks_next).map_err(|error| error.at(name))
    }
}
