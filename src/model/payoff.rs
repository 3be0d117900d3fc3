//! Signals, and what each pays on moves that the model does not list.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::{Layer, Model};
use crate::error::invalid;
use crate::{Error, Result};

/// What a signal depends on. This decides what it pays on a move that only the adversary can make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PayoffKind {
    /// The state and the action alone.
    Row,
    /// The next state alone: it is paid on any move into that state.
    NextState,
    /// The whole transition. An unlisted move earns the row's worst listed payoff.
    Transition,
}

impl fmt::Display for PayoffKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Row => "row",
            Self::NextState => "next-state",
            Self::Transition => "transition",
        })
    }
}

impl FromStr for PayoffKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        [Self::Row, Self::NextState, Self::Transition]
            .into_iter()
            .find(|kind| super::column_key(&kind.to_string()) == super::column_key(text))
            .ok_or_else(|| invalid!("'{text}' is not a payoff kind; use row, next-state or transition"))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub name: String,
    pub kind: PayoffKind,
    /// It was taken as `row`, but `next-state` fits too and would give another answer.
    pub ambiguous: bool,
}

impl Column {
    pub fn new(name: &str, kind: PayoffKind) -> Self {
        Self { name: name.to_owned(), kind, ambiguous: false }
    }
}

/// One column's payoffs in one layer: a number for each row, node or entry.
#[derive(Clone, Debug)]
pub(crate) enum Payoffs {
    Row(Vec<f64>),
    /// The same in every layer.
    NextState(Arc<[f64]>),
    Transition(Vec<f64>),
}

impl Payoffs {
    pub fn kind(&self) -> PayoffKind {
        match self {
            Self::Row(_) => PayoffKind::Row,
            Self::NextState(_) => PayoffKind::NextState,
            Self::Transition(_) => PayoffKind::Transition,
        }
    }

    pub fn values(&self) -> &[f64] {
        match self {
            Self::Row(values) | Self::Transition(values) => values,
            Self::NextState(values) => values,
        }
    }
}

/// A column with the sign that makes more of it better: a cap on a cost is a floor on its negative.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Signal {
    pub column: usize,
    pub sign: f64,
}

impl Signal {
    /// What a listed entry of a row pays.
    #[inline]
    pub fn listed(self, layer: &Layer, row: usize, entry: usize) -> f64 {
        self.sign
            * match &layer.payoffs[self.column] {
                Payoffs::Row(values) => values[row],
                Payoffs::NextState(values) => values[layer.next[entry] as usize],
                Payoffs::Transition(values) => values[entry],
            }
    }

    /// The part of an unlisted move's payoff that belongs to the row. The rest is [`Self::on_arrival`].
    #[inline]
    pub fn unlisted(self, layer: &Layer, row: usize) -> f64 {
        match &layer.payoffs[self.column] {
            Payoffs::Row(values) => self.sign * values[row],
            Payoffs::NextState(_) => 0.0,
            Payoffs::Transition(values) => {
                values[layer.entries(row)].iter().map(|value| self.sign * value).fold(f64::INFINITY, f64::min)
            }
        }
    }

    /// What any move into a node pays.
    #[inline]
    pub fn on_arrival(self, layer: &Layer, node: usize) -> f64 {
        match &layer.payoffs[self.column] {
            Payoffs::NextState(values) => self.sign * values[node],
            _ => 0.0,
        }
    }
}

/// The point of a range that is closest to zero.
pub(crate) fn nearest_zero(low: f64, high: f64) -> f64 {
    low.max(0.0).min(high)
}

/// Payoffs that a script computed for each line can differ in their last digits.
fn same(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-13 * a.abs().max(b.abs())
}

/// Stores a column, which arrives with a payoff for each entry, as the wanted kind or else the first that fits.
pub(super) fn settle_kind(model: &mut Model, column: usize, wanted: Option<PayoffKind>) -> Result<()> {
    let misfit = |kind: PayoffKind, cause: String| {
        invalid!("column '{}' is not of the kind {kind}: {cause}", model.columns[column].name)
    };
    let (by_row, by_arrival) = (check_rows(model, column), arrival_payoffs(model, column));
    let kind = match (wanted, by_row, &by_arrival) {
        (Some(PayoffKind::Row), Err(cause), _) => return Err(misfit(PayoffKind::Row, cause)),
        (Some(PayoffKind::NextState), _, Err(cause)) => {
            return Err(misfit(PayoffKind::NextState, cause.clone()));
        }
        (Some(kind), ..) => kind,
        (None, Ok(()), _) => PayoffKind::Row,
        (None, _, Ok(_)) => PayoffKind::NextState,
        (None, ..) => PayoffKind::Transition,
    };
    let varies = by_arrival.as_ref().is_ok_and(|values| values.iter().any(|&value| !same(value, values[0])));
    model.columns[column].kind = kind;
    model.columns[column].ambiguous = wanted.is_none() && kind == PayoffKind::Row && varies;
    for layer in &mut model.layers {
        let listed = layer.payoffs[column].values();
        layer.payoffs[column] = match (kind, &by_arrival) {
            (PayoffKind::Row, _) => {
                Payoffs::Row((0..layer.row_count()).map(|row| listed[layer.first_entry[row]]).collect())
            }
            (PayoffKind::NextState, Ok(values)) => Payoffs::NextState(values.clone()),
            _ => continue,
        };
    }
    Ok(())
}

fn check_rows(model: &Model, column: usize) -> Result<(), String> {
    for (step, layer) in model.layers.iter().enumerate() {
        for row in 0..layer.row_count() {
            let listed = &layer.payoffs[column].values()[layer.entries(row)];
            if let Some(other) = listed.iter().find(|&&value| !same(value, listed[0])) {
                let place = model.describe_row(step, layer.node_of(row), layer.action[row] as usize);
                return Err(format!("{place} pays both {} and {other}", listed[0]));
            }
        }
    }
    Ok(())
}

fn arrival_payoffs(model: &Model, column: usize) -> Result<Arc<[f64]>, String> {
    let mut paid = vec![None; model.node_count()];
    let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
    for layer in &model.layers {
        for (&node, &value) in layer.next.iter().zip(layer.payoffs[column].values()) {
            let first = *paid[node as usize].get_or_insert(value);
            if !same(first, value) {
                let state = model.states.at(model.state_of(node as usize));
                return Err(format!("moves into state '{state}' pay both {first} and {value}"));
            }
            (low, high) = (low.min(value), high.max(value));
        }
    }
    // A state that nothing enters pays nothing, unless that would be outside the listed payoffs.
    Ok(paid.into_iter().map(|value| value.unwrap_or(nearest_zero(low, high))).collect())
}
