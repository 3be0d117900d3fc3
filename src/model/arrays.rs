//! Models from dense arrays.

use ndarray::{ArrayView, ArrayViewD, Axis, Dimension};

use super::{Model, ModelBuilder, ModelOptions, PayoffKind, Transition};
use crate::Result;
use crate::error::require;

/// Builds a [`Model`] from `P[s, a, t]`, or from `P[h, s, a, t]` when it depends on the step.
///
/// States and actions are numbered from 0. Zero entries are not listed, so a row of zeros is an action that is
/// not available, and a state with only such rows is terminal.
///
/// ```
/// use ndarray::array;
///
/// let transitions = array![[[0.9, 0.1], [0.0, 1.0]], [[1.0, 0.0], [0.0, 0.0]]];
/// let reward = array![[0.0, 1.0], [2.0, 0.0]];
/// let model = rcmdp::ArrayModel::new(transitions.view()).signal("reward", reward.view()).build()?;
/// assert_eq!(model.transition_count(), 4);
/// # Ok::<(), rcmdp::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ArrayModel<'a> {
    transitions: ArrayViewD<'a, f64>,
    signals: Vec<(String, ArrayViewD<'a, f64>)>,
    radius: Option<ArrayViewD<'a, f64>>,
    intervals: Option<[ArrayViewD<'a, f64>; 2]>,
    options: ModelOptions,
}

impl<'a> ArrayModel<'a> {
    /// Starts from the transition probabilities.
    pub fn new(transitions: ArrayView<'a, f64, impl Dimension>) -> Self {
        Self {
            transitions: transitions.into_dyn(),
            signals: Vec::new(),
            radius: None,
            intervals: None,
            options: ModelOptions::new(),
        }
    }

    /// Adds a signal; the first is the reward. Its shape is that of the transitions, or that less the last axis
    /// for a payoff of the state and action.
    #[must_use]
    pub fn signal(mut self, name: impl Into<String>, payoffs: ArrayView<'a, f64, impl Dimension>) -> Self {
        self.signals.push((name.into(), payoffs.into_dyn()));
        self
    }

    /// Gives each row its own radius. The shape is that of the transitions less the last axis.
    #[must_use]
    pub fn radius(self, radius: ArrayView<'a, f64, impl Dimension>) -> Self {
        Self { radius: Some(radius.into_dyn()), ..self }
    }

    /// Bounds each transition, for [`Ball::Interval`](super::Ball::Interval). Both have the shape of the transitions,
    /// and an entry is also listed where its upper bound is above 0.
    #[must_use]
    pub fn intervals<D: Dimension>(self, lower: ArrayView<'a, f64, D>, upper: ArrayView<'a, f64, D>) -> Self {
        Self { intervals: Some([lower.into_dyn(), upper.into_dyn()]), ..self }
    }

    /// Sets the terminal states and the kinds of signals.
    #[must_use]
    pub fn options(self, options: ModelOptions) -> Self {
        Self { options, ..self }
    }

    /// Checks the arrays and returns the model.
    pub fn build(self) -> Result<Model> {
        let shape = self.transitions.shape();
        let (stepped, states) = match *shape {
            [states, _, next] if states == next => (false, states),
            [_, states, _, next] if states == next => (true, states),
            _ => {
                return Err(crate::error::invalid!(
                    "the transitions have shape {shape:?}, not [S, A, S] or [H, S, A, S]"
                ));
            }
        };
        let row_shape = &shape[..shape.len() - 1];
        let mut options = self.options.clone();
        for (name, payoffs) in &self.signals {
            let given = payoffs.shape();
            require!(
                given == shape || given == row_shape,
                "'{name}' has shape {given:?}, not {row_shape:?} or {shape:?}"
            );
            if given == row_shape && options.kinds.iter().all(|(stated, _)| stated != name) {
                options = options.payoff(name, PayoffKind::Row);
            }
        }
        if let Some(given) = self.radius.as_ref().map(|radius| radius.shape()) {
            require!(given == row_shape, "the radius has shape {given:?}, not {row_shape:?}");
        }
        for given in self.intervals.iter().flatten().map(|side| side.shape()) {
            require!(given == shape, "a bound of the intervals has shape {given:?}, not {shape:?}");
        }

        let mut builder = ModelBuilder::new(self.signals.iter().map(|(name, _)| name)).options(options);
        (0..states).for_each(|state| _ = builder.add_state(state));
        let rows = self.transitions.lanes(Axis(row_shape.len()));
        for (index, row) in ndarray::indices(row_shape).into_iter().zip(rows) {
            let mut index = [index.slice(), &[0]].concat();
            for (next, &probability) in row.iter().enumerate() {
                index[row_shape.len()] = next;
                let at = |array: &ArrayViewD<f64>| array[&index[..array.ndim()]];
                let bounds = self.intervals.as_ref().map(|sides| sides.each_ref().map(at));
                if probability == 0.0 && bounds.is_none_or(|bounds| bounds == [0.0; 2]) {
                    continue;
                }
                let first = usize::from(stepped);
                let mut transition = Transition::new(index[first], index[first + 1], next, probability);
                if stepped {
                    transition = transition.step(index[0]);
                }
                if let Some([lower, upper]) = bounds {
                    transition = transition.interval(lower, upper);
                }
                if let Some(radius) = &self.radius {
                    transition = transition.radius(at(radius));
                }
                builder.add(
                    transition,
                    &self.signals.iter().map(|(_, payoffs)| at(payoffs)).collect::<Vec<_>>(),
                )?;
            }
        }
        builder.build()
    }
}
