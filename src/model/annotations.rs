//! What a model knows beside its transitions: where it starts, and the names of sets of its states.

use std::sync::Arc;

use super::{Label, Model, Start};
use crate::Result;

/// What a model's columns `lower` and `upper` are to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Intervals {
    /// Bounds for a problem that asks for them.
    #[default]
    Offered,
    /// The model's own meaning, and so the default set of its problems.
    Meant,
    /// An adversary has chosen within them, and the probabilities are its choice.
    Spent,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Annotations {
    pub start: Option<Start>,
    /// No name is there twice.
    pub labels: Vec<(String, Vec<Label>)>,
    pub intervals: Intervals,
    /// The column that gave the step, such as `age`, with its value at step 0.
    pub clock: Option<(String, u32)>,
}

impl Annotations {
    pub fn label(&self, name: &str) -> Option<&[Label]> {
        self.labels.iter().find(|(own, _)| own == name).map(|(_, states)| &states[..])
    }
}

impl Model {
    /// Where its problems start unless they say otherwise. A model checker's file gives it.
    pub fn start(&self) -> Option<&Start> {
        self.annotations.start.as_ref()
    }

    /// Its named sets of states, which every problem on it can use.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = (&str, &[Label])> {
        self.annotations.labels.iter().map(|(name, states)| (name.as_str(), &states[..]))
    }

    /// This model with a start of its own.
    pub fn with_start(mut self, start: Start) -> Result<Self> {
        start.resolve(&self).map_err(|error| error.at("start"))?;
        Arc::make_mut(&mut self.annotations).start = Some(start);
        Ok(self)
    }

    /// This model with a named set of states, in place of any of that name.
    pub fn with_label(
        mut self,
        name: impl Into<String>,
        states: impl IntoIterator<Item = impl Into<Label>>,
    ) -> Result<Self> {
        let name = name.into();
        let own = |state: Label| Ok(self.states.at(self.find_state(&state)?));
        let states: Result<Vec<Label>> = states.into_iter().map(Into::into).map(own).collect();
        let states = states.map_err(|error| error.at(format_args!("label '{name}'")))?;
        let labels = &mut Arc::make_mut(&mut self.annotations).labels;
        labels.retain(|(own, _)| *own != name);
        labels.push((name, states));
        Ok(self)
    }

    /// What its steps are called, and the number of the first.
    pub(crate) fn clock(&self) -> (&str, usize) {
        self.annotations.clock.as_ref().map_or(("step", 0), |(name, first)| (name, *first as usize))
    }

    pub(crate) fn means_intervals(&self) -> bool {
        self.annotations.intervals == Intervals::Meant
    }
}
