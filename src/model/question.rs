//! What is counted, and for how long: the objective, labels, discounts and end values.

use std::fmt;
use std::sync::Arc;

use super::{Annotations, Label, Model, ProblemBuilder, Sense, column_key, limits};
use crate::Result;
use crate::brief::brief;
use crate::error::{invalid, require};

/// Before a label, this names the signal that is the chance of ever being in one of its states.
pub(crate) const EVER: &str = "ever:";
/// Of the labels, in a message.
const MOST_LISTED: usize = 30;
pub(crate) const DEFAULT_TOLERANCE: f64 = 1e-6;

/// How the payoffs of an episode add up to one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Criterion {
    /// The total over a fixed number of steps.
    Horizon,
    /// The discounted total, with no last step.
    Discounted,
    /// The total until the episode ends.
    UntilEnd,
    /// The long-run mean for each step.
    Average,
}

/// What signals pay once, in the state where an episode ends. A state that is left out pays 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EndValues {
    pub(crate) lines: Vec<(Label, String, f64)>,
}

impl EndValues {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets what one signal pays for ending in one state.
    pub fn add(&mut self, state: impl Into<Label>, signal: &str, value: f64) -> Result<&mut Self> {
        let state = state.into();
        limits::check_payoff(signal, value).map_err(|error| error.at(format_args!("state '{state}'")))?;
        self.lines.push((state, signal.to_owned(), value));
        Ok(self)
    }

    /// By column and then state; `None` for a column that has none.
    pub(super) fn resolve(&self, model: &Model) -> Result<Vec<Option<Vec<f64>>>> {
        let mut given: Vec<Vec<Option<f64>>> = vec![Vec::new(); model.columns.len()];
        for (state, signal, value) in &self.lines {
            let column = &mut given[model.find_column(signal)?];
            column.resize(model.states.len(), None);
            let first = *column[model.find_state(state)?].get_or_insert(*value);
            require!(first == *value, "state '{state}' is given both {first} and {value} for '{signal}'");
        }
        let filled = |column: Vec<Option<f64>>| {
            let values: Vec<f64> = column.into_iter().map(Option::unwrap_or_default).collect();
            values.iter().any(|&value| value != 0.0).then_some(values)
        };
        Ok(given.into_iter().map(filled).collect())
    }
}

/// The part of a problem's settings that says what is counted.
#[derive(Clone, Debug, Default)]
pub(super) struct Question {
    /// `AtLeast` maximises it.
    pub objective: Option<(String, Sense)>,
    pub labels: Vec<(String, Vec<Label>)>,
    /// Those of the model that the problem began with.
    pub inherited: Arc<Annotations>,
    pub until: Option<String>,
    pub discounts: Vec<(String, f64)>,
    pub end_values: Arc<EndValues>,
    pub average: bool,
    pub tolerance: Option<f64>,
    /// The labels that a given policy remembers, whatever is asked about them.
    pub remembered: Vec<String>,
    /// Whether episodes must run to their end even when nothing more is counted.
    pub is_played: bool,
}

impl Question {
    /// Its own, and the inherited ones that they do not replace. A name that is there twice has the states of both.
    pub fn all_labels(&self) -> impl Iterator<Item = &(String, Vec<Label>)> {
        let is_replaced = |name: &String| self.labels.iter().any(|(own, _)| own == name);
        self.labels.iter().chain(self.inherited.labels.iter().filter(move |(name, _)| !is_replaced(name)))
    }

    /// For each state, whether it has a label. A state's own name is a label too.
    pub fn states_with(&self, model: &Model, name: &str) -> Result<Vec<bool>> {
        let mut has_it = vec![false; model.states.len()];
        let definitions: Vec<_> = self.all_labels().filter(|(own, _)| own == name).collect();
        for state in definitions.iter().flat_map(|(_, states)| states) {
            has_it[model.find_state(state).map_err(|error| error.at(format_args!("label '{name}'")))?] = true;
        }
        if definitions.is_empty() {
            has_it[model.states.index_of(&name.into()).ok_or_else(|| self.unknown_label(name))?] = true;
        }
        Ok(has_it)
    }

    fn unknown_label(&self, name: &str) -> crate::Error {
        let known: Vec<&str> = self.all_labels().map(|(name, _)| name.as_str()).take(MOST_LISTED).collect();
        let advice = match known[..] {
            [] => "name a set of states with --label".to_owned(),
            _ => format!("the labels are: {}", known.join(", ")),
        };
        invalid!("'{name}' is neither a label nor a state of the model; {advice}")
    }

    /// The discount of each column of the model.
    pub fn discounts(&self, model: &Model, common: f64) -> Result<Vec<f64>> {
        let mut own = vec![None; model.columns.len()];
        for (signal, discount) in &self.discounts {
            require!(ever_label(model, signal).is_none(), "'{signal}' is a chance, and is never discounted");
            limits::check_discount(*discount).map_err(|error| error.at(format_args!("'{signal}'")))?;
            let first = *own[model.find_column(signal)?].get_or_insert(*discount);
            require!(first == *discount, "'{signal}' is given two discounts, {first} and {discount}");
        }
        Ok(own.into_iter().map(|own| own.unwrap_or(common)).collect())
    }

    pub fn check(&self, model: &Model, horizon: Option<usize>, discount: f64) -> Result<()> {
        self.labels.iter().try_for_each(|(name, _)| self.states_with(model, name).map(drop))?;
        if let Some(label) = &self.until {
            self.states_with(model, label).map_err(|error| error.at("the label to run until"))?;
        }
        if let Some(tolerance) = self.tolerance {
            require!(
                horizon.is_none(),
                "a tolerance is for a problem with no horizon; with one, values are exact"
            );
            require!(
                tolerance > 0.0 && tolerance < 1.0,
                "the tolerance is {tolerance}, but must be above 0 and below 1, such as 1e-6"
            );
        }
        let beside_average = [
            ("a horizon", horizon.is_some()),
            ("a discount", discount < 1.0 || self.discounts.iter().any(|(_, own)| *own < 1.0)),
            ("a label to stop at", self.until.is_some()),
            ("end values", !self.end_values.lines.is_empty()),
        ];
        for (what, is_given) in beside_average {
            require!(!(self.average && is_given), "a long-run average does not go with {what}");
        }
        Ok(())
    }
}

/// The label in a signal's name of the form `ever:LABEL`, unless the model has a column of that very name.
pub(super) fn ever_label<'a>(model: &Model, signal: &'a str) -> Option<&'a str> {
    let (prefix, label) = signal.trim().split_at_checked(EVER.len())?;
    let is_column = model.signals().any(|(name, _)| column_key(name) == column_key(signal));
    (prefix.eq_ignore_ascii_case(EVER) && !is_column).then_some(label.trim())
}

impl ProblemBuilder {
    /// Makes a signal the objective, in place of the reward. It may be `ever:LABEL`.
    pub fn maximize(mut self, signal: impl Into<String>) -> Self {
        self.question.objective = Some((signal.into(), Sense::AtLeast));
        self
    }

    /// Makes the objective the lowest worst-case total of a signal. It may be `ever:LABEL`.
    pub fn minimize(mut self, signal: impl Into<String>) -> Self {
        self.question.objective = Some((signal.into(), Sense::AtMost));
        self
    }

    /// Names a set of states, for [`Self::until`] and for the signal `ever:NAME`, which is the chance of ever being
    /// in one of them. A state's own name is a label already.
    pub fn label(
        mut self,
        name: impl Into<String>,
        states: impl IntoIterator<Item = impl Into<Label>>,
    ) -> Self {
        self.question.labels.push((name.into(), states.into_iter().map(Into::into).collect()));
        self
    }

    /// Stops every total on first entry into a state with this label. With neither a horizon nor a discount, a run
    /// that never enters one has an infinite total.
    pub fn until(mut self, label: impl Into<String>) -> Self {
        self.question.until = Some(label.into());
        self
    }

    /// One signal's own discount, in place of [`Self::discount`].
    pub fn discount_of(mut self, signal: impl Into<String>, discount: f64) -> Self {
        self.question.discounts.push((signal.into(), discount));
        self
    }

    /// What is paid where an episode ends, by termination or at the horizon. It is discounted as one more step.
    pub fn end_values(mut self, end_values: EndValues) -> Self {
        self.question.end_values = Arc::new(end_values);
        self
    }

    /// With no horizon: whether each signal's value is its long-run mean for each step, in place of its total.
    pub fn average(mut self, average: bool) -> Self {
        self.question.average = average;
        self
    }

    /// With no horizon: the relative error to which each value is proved. The default is 1e-6.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.question.tolerance = Some(tolerance);
        self
    }
}

/// How long an episode lasts and how it is counted, in words.
pub(crate) struct Timing<'a>(pub &'a super::Problem);

impl fmt::Display for Timing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let problem = self.0;
        let Question { until, discounts, .. } = &problem.settings.question;
        match problem.criterion() {
            Criterion::Horizon => write!(f, "{} steps", problem.horizon())?,
            Criterion::Average => f.write_str("the long-run mean for each step")?,
            Criterion::UntilEnd if until.is_none() => f.write_str("no horizon, until the episode ends")?,
            Criterion::Discounted | Criterion::UntilEnd => f.write_str("no horizon")?,
        }
        until.iter().try_for_each(|label| write!(f, ", until {label}"))?;
        if problem.settings.discount < 1.0 {
            write!(f, ", discount {}", brief(problem.settings.discount))?;
        }
        discounts
            .iter()
            .try_for_each(|(signal, discount)| write!(f, ", discount {} on {signal}", brief(*discount)))
    }
}

#[cfg(all(feature = "python", not(test)))]
impl super::Problem {
    /// Its labels, and the lines of its end values.
    pub(crate) fn about_states(&self) -> impl serde::Serialize {
        let Question { labels, end_values, .. } = &self.settings.question;
        let labels: Vec<(_, Vec<_>)> = labels
            .iter()
            .map(|(name, states)| (name.clone(), states.iter().map(Label::to_string).collect()))
            .collect();
        let lines =
            end_values.lines.iter().map(|(state, signal, value)| (state.to_string(), signal.clone(), *value));
        (labels, lines.collect::<Vec<_>>())
    }
}
