//! Where episodes begin.

use super::rounding::{check_probability, checked_sum};
use super::{Label, Model};
use crate::Result;
use crate::error::require;

/// The distribution of the first state.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Start {
    /// Uniform over the states that are not terminal.
    #[default]
    Uniform,
    /// Always this state.
    State(Label),
    /// States with probabilities. Repeated states add up.
    Distribution(Vec<(Label, f64)>),
}

impl Start {
    /// Always the given state.
    pub fn state(state: impl Into<Label>) -> Self {
        Self::State(state.into())
    }

    /// A probability for each node.
    pub(crate) fn resolve(&self, model: &Model) -> Result<Vec<f64>> {
        let mut mass = vec![0.0; model.node_count()];
        match self {
            Self::Uniform => {
                for (node, mass) in mass.iter_mut().enumerate() {
                    *mass = f64::from(!model.layer(0).rows(node).is_empty() && !model.ends_on_entry[node]);
                }
                require!(mass.contains(&1.0), "every state is terminal; name the start state");
            }
            Self::State(label) => mass[model.find_state(label)?] = 1.0,
            Self::Distribution(states) => {
                for (label, probability) in states {
                    mass[model.find_state(label)?] += check_probability(*probability)
                        .map_err(|error| error.at(format_args!("state '{label}'")))?;
                }
                checked_sum(states.iter().map(|(_, probability)| *probability))?;
            }
        }
        let total: f64 = mass.iter().sum();
        mass.iter_mut().for_each(|mass| *mass /= total);
        Ok(mass)
    }
}

impl std::fmt::Display for Start {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Uniform => f.write_str("uniform over the non-terminal states"),
            Self::State(state) => write!(f, "state {state}"),
            Self::Distribution(states) => write!(f, "a distribution over {} states", states.len()),
        }
    }
}
