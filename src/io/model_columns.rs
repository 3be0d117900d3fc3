//! The columns of a model file, whichever format holds them.

use super::header::{
    ACTION, Header, NEXT_STATE, Names, PROBABILITY, REWARD, STATE, STEP, TERMINATED, VERSION,
};
use crate::Result;
use crate::error::require;
use crate::model::{Labels, Layer, Model, Signal, Weights};

const COUNT: Names = &["count"];
const RADIUS: Names = &["radius"];
const SAMPLE: Names = &["idoutcome"];
const KNOWN: [Names; 11] =
    [STATE, ACTION, NEXT_STATE, PROBABILITY, COUNT, REWARD, STEP, RADIUS, TERMINATED, SAMPLE, VERSION];

pub(super) const REQUIRED: [Names; 3] = [STATE, ACTION, NEXT_STATE];

/// Where a file keeps each column.
#[derive(serde::Serialize)]
pub(crate) struct Positions {
    pub state: usize,
    pub action: usize,
    pub next: usize,
    pub weights: Weights,
    pub weight: usize,
    /// The reward first.
    pub signals: Vec<usize>,
    pub step: Option<usize>,
    pub radius: Option<usize>,
    pub terminated: Option<usize>,
    pub sample: Option<usize>,
}

impl Positions {
    pub fn find(header: &Header) -> Result<Self> {
        let (state, action, next) = (header.need(STATE)?, header.need(ACTION)?, header.need(NEXT_STATE)?);
        let (weights, weight, spare) = match (header.find(PROBABILITY), header.find(COUNT)) {
            (None, Some(count)) => (Weights::Counts, count, None),
            (_, count) => (Weights::Probabilities, header.need(PROBABILITY)?, count),
        };
        Ok(Self {
            state,
            action,
            next,
            weights,
            weight,
            signals: [header.need(REWARD)?].into_iter().chain(header.others(&KNOWN)?).chain(spare).collect(),
            step: header.find(STEP),
            radius: header.find(RADIUS),
            terminated: header.find(TERMINATED),
            sample: header.find(SAMPLE),
        })
    }
}

/// One transition of a model that is being written.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    step: usize,
    layer: &'a Layer,
    node: usize,
    row: usize,
    entry: usize,
}

pub(crate) enum Cells<'a> {
    Labels(&'a Labels, Box<dyn Fn(Cursor) -> usize + 'a>),
    Numbers(Box<dyn Fn(Cursor) -> f64 + 'a>),
}

pub(crate) fn transitions(model: &Model) -> impl Iterator<Item = Cursor<'_>> {
    model.layers.iter().enumerate().flat_map(move |(step, layer)| {
        let rows = (0..model.node_count()).flat_map(move |node| layer.rows(node).map(move |row| (node, row)));
        rows.flat_map(move |(node, row)| {
            layer.entries(row).map(move |entry| Cursor { step, layer, node, row, entry })
        })
    })
}

/// Fails if a file could not tell a signal from one of the fixed columns.
pub(super) fn check_names(model: &Model) -> Result<()> {
    for (name, _) in model.signals().skip(1) {
        // Beside probabilities, counts are read as a signal.
        let is_fixed = |names: &&Names| **names != COUNT || model.layers[0].draws.is_some();
        let taken = KNOWN
            .iter()
            .filter(is_fixed)
            .any(|names| names.contains(&crate::model::column_key(name).as_str()));
        require!(!taken, "a signal called '{name}' would be read back as another column; rename it");
    }
    Ok(())
}

/// The columns that a model needs, with their names.
pub(crate) fn of(model: &Model) -> Vec<(&str, Cells<'_>)> {
    fn numbers<'a>(cell: impl Fn(Cursor) -> f64 + 'a) -> Cells<'a> {
        Cells::Numbers(Box::new(cell))
    }
    let next = |at: Cursor| at.layer.next[at.entry] as usize;
    let mut columns = vec![
        (STATE[0], Cells::Labels(&model.states, Box::new(|at| at.node))),
        (ACTION[0], Cells::Labels(&model.actions, Box::new(|at| at.layer.action[at.row] as usize))),
        (NEXT_STATE[0], Cells::Labels(&model.states, Box::new(move |at| model.state_of(next(at))))),
        (if model.layers[0].draws.is_some() { COUNT[0] } else { PROBABILITY[0] }, numbers(weight)),
    ];
    for (column, (name, _)) in model.signals().enumerate() {
        let paid = numbers(move |at| Signal { column, sign: 1.0 }.listed(at.layer, at.row, at.entry));
        columns.push((if column == 0 { REWARD[0] } else { name }, paid));
    }
    if !model.stationary {
        columns.insert(0, (STEP[0], numbers(|at| at.step as f64)));
    }
    if model.layers[0].radius.is_some() {
        columns.push((
            RADIUS[0],
            numbers(|at| at.layer.radius.as_ref().map_or(f64::NAN, |radii| radii[at.row])),
        ));
    }
    if !model.twin_of.is_empty() || model.ends_on_entry.contains(&true) {
        columns.push((TERMINATED[0], numbers(move |at| f64::from(model.terminates(next(at))))));
    }
    columns
}

fn weight(at: Cursor) -> f64 {
    let probability = at.layer.probability[at.entry];
    let Some(draws) = &at.layer.draws else { return probability };
    let count = probability * draws[at.row];
    if (count - count.round()).abs() <= 1e-14 * count { count.round() } else { count }
}
