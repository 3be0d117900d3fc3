//! A model together with the question asked of it.

use std::sync::Arc;

use rayon::prelude::*;

use super::accounts::Account;
use super::posterior::DEFAULT_PRIOR;
use super::question::{Question, ever_label};
use super::{
    Annotations, Ball, Constraint, Coordinates, Coupling, Criterion, DEFAULT_TOLERANCE, Geometry, Label,
    Labels, Layer, Model, ProblemBuilder, Sense, Signal, Start, UncertaintySet, caveats,
};
use crate::Result;
use crate::error::invalid;

/// Maximise the worst-case reward, subject to worst-case constraints. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Problem {
    pub(super) settings: ProblemBuilder,
    /// What the planners work on: the model itself, unless labels have changed it.
    pub(super) table: Arc<Model>,
    /// The objective, then one for each constraint.
    pub(super) signals: Vec<Signal>,
    /// One for each column of the table.
    pub(super) accounts: Vec<Account>,
    /// The highest of the signals' discounts.
    pub(super) discount: f64,
    /// By node. The second leaves out the states where the question stops an episode.
    pub(super) whole_start: Arc<[f64]>,
    pub(super) start: Arc<[f64]>,
    pub(super) geometry: Option<Arc<Geometry>>,
    /// Under intervals, the most mass that is free in a row.
    pub(super) largest_radius: f64,
    /// Under intervals: where the bounds are, and the most by which one was widened to hold its probability.
    pub(super) interval_columns: Option<[usize; 2]>,
    pub(super) widening: f64,
}

impl Problem {
    /// Starts a problem over `horizon` steps, with no constraints. It has the model's own start and labels, and no
    /// adversary unless the model is from a model checker's file of intervals.
    pub fn builder(model: impl Into<Arc<Model>>, horizon: usize) -> ProblemBuilder {
        Self::over(model.into(), Some(horizon))
    }

    /// Starts a problem with no last step. Its totals are discounted if it is given a discount below 1, and otherwise
    /// run until the episode ends; or see [`ProblemBuilder::average`]. Its policies are the same at every step.
    ///
    /// ```
    /// use rcmdp::{Problem, Solver};
    ///
    /// let problem = Problem::without_horizon(rcmdp::problems::river_swim(5)?).discount(0.95).radius(0.05).build()?;
    /// let solution = Solver::new().solve(&problem)?;
    /// assert!(solution.error.unwrap() <= 1e-6 * solution.reward);
    /// # Ok::<(), rcmdp::Error>(())
    /// ```
    pub fn without_horizon(model: impl Into<Arc<Model>>) -> ProblemBuilder {
        Self::over(model.into(), None)
    }

    pub(crate) fn over(model: Arc<Model>, horizon: Option<usize>) -> ProblemBuilder {
        ProblemBuilder {
            horizon,
            start: Arc::new(model.start().cloned().unwrap_or_default()),
            discount: 1.0,
            question: Question { inherited: model.annotations.clone(), ..Question::default() },
            ball: if model.means_intervals() { Ball::Interval } else { Ball::default() },
            model,
            radius: 0.0,
            confidence: None,
            prior: DEFAULT_PRIOR,
            radius_scale: None,
            coupling: Coupling::default(),
            counted: None,
            is_spared: false,
            coordinates: None,
            constraints: Vec::new(),
        }
    }

    /// These settings again, to change some of them. The model is shared, not copied.
    pub fn to_builder(&self) -> ProblemBuilder {
        self.settings.clone()
    }

    /// The same question about another model, with no adversary.
    pub fn nominal_on(&self, mut model: Model) -> Result<Self> {
        model.layers.iter_mut().for_each(|layer| layer.radius = None);
        self.to_builder().on_chosen_model(model).build()
    }

    /// This problem with no adversary.
    pub(crate) fn nominal(&self) -> Result<Self> {
        match self.layer(0).radius {
            Some(_) => self.nominal_on(Model::clone(self.model())),
            None => self.to_builder().without_adversary().build(),
        }
    }

    /// This problem, on a table that carries the bits of these labels. Each comes with its states, for use if the
    /// problem has no label of that name.
    pub(crate) fn remembering(
        &self,
        labels: impl IntoIterator<Item = (String, Option<Vec<Label>>)>,
    ) -> Result<Self> {
        let mut labels = labels.into_iter().peekable();
        if labels.peek().is_none() {
            return Ok(self.clone());
        }
        let mut builder = self.to_builder();
        let question = &mut builder.question;
        for (name, states) in labels {
            let is_known = question.all_labels().any(|(own, _)| *own == name);
            question.labels.extend(states.filter(|_| !is_known).map(|states| (name.clone(), states)));
            if !question.remembered.contains(&name) {
                question.remembered.push(name);
            }
        }
        builder.build()
    }

    /// This problem, with episodes that run to their end even where nothing more is counted.
    pub(crate) fn played(&self) -> Result<Self> {
        if self.signals.iter().any(|&signal| !self.account(signal).is_chance) {
            return Ok(self.clone());
        }
        let mut builder = self.to_builder();
        builder.question.is_played = true;
        builder.build()
    }

    /// The same question with no adversary, about a model that has several states for each of this one's.
    pub(crate) fn nominal_on_unfolded(
        &self,
        model: Model,
        forms: impl Fn(&Label) -> Vec<Label>,
    ) -> Result<Self> {
        let mut builder = self.to_builder();
        let question = &mut builder.question;
        question.labels = self.annotations().labels;
        question.inherited = Arc::default();
        question.labels.iter_mut().for_each(|(_, states)| *states = states.iter().flat_map(&forms).collect());
        question.remembered.clear();
        let lines = &mut Arc::make_mut(&mut question.end_values).lines;
        let unfold = |(state, signal, value): (Label, String, f64)| {
            forms(&state).into_iter().map(move |form| (form, signal.clone(), value))
        };
        *lines = std::mem::take(lines).into_iter().flat_map(unfold).collect();
        builder.on_chosen_model(model).build()
    }

    /// Its start and every label that it knows, among them each state whose name it uses as one.
    pub(crate) fn annotations(&self) -> Annotations {
        let mut own = self.settings.annotations();
        let chances = self.table.signals().skip(self.model().columns.len());
        for name in chances.filter_map(|(name, _)| ever_label(self.model(), name)).chain(self.until()) {
            if own.label(name).is_none() {
                own.labels.push((name.to_owned(), vec![name.into()]));
            }
        }
        own
    }

    /// This problem on some of its nodes, numbered in this order, with their layers. The start lies within them, and
    /// the adversary stays there. It is for passes alone: its labels mean nothing.
    pub(crate) fn on_nodes(&self, nodes: &[usize], layers: Vec<Layer>) -> Self {
        self.on_nodes_from(nodes, layers, nodes.iter().map(|&node| self.start[node]).collect())
    }

    /// The same from another start, which has a mass for each of those nodes.
    pub(crate) fn on_nodes_from(&self, nodes: &[usize], layers: Vec<Layer>, start: Arc<[f64]>) -> Self {
        let whole = self.table();
        let model = Model {
            states: Labels::numbered(nodes.len()),
            actions: whole.actions.clone(),
            twin_of: Vec::new(),
            ends_on_entry: nodes.iter().map(|&node| whole.ends_on_entry[node]).collect(),
            layers,
            stationary: whole.stationary,
            columns: whole.columns.clone(),
            has_reward: whole.has_reward,
            watched: whole.watched.clone(),
            unusable_columns: Vec::new(),
            notices: Vec::new(),
            annotations: Arc::default(),
        };
        Self { table: model.into(), whole_start: start.clone(), start, ..self.clone() }
    }

    /// The model.
    pub fn model(&self) -> &Arc<Model> {
        &self.settings.model
    }

    /// Without what a confidence or a radius scale makes of its counts.
    pub(crate) fn given_model(&self) -> &Model {
        self.settings.counted.as_ref().unwrap_or(self.model())
    }

    pub(crate) fn table(&self) -> &Arc<Model> {
        &self.table
    }

    /// The number of steps; `usize::MAX` if there is no last one.
    pub fn horizon(&self) -> usize {
        self.settings.horizon.unwrap_or(usize::MAX)
    }

    /// The steps that a policy may tell apart: one, if there is no last.
    pub(crate) fn distinct_steps(&self) -> usize {
        self.settings.horizon.unwrap_or(1)
    }

    pub(crate) fn is_endless(&self) -> bool {
        self.settings.horizon.is_none()
    }

    /// How payoffs add up. With no horizon it is `Discounted` if any signal is.
    pub fn criterion(&self) -> Criterion {
        match self.settings.horizon {
            Some(_) => Criterion::Horizon,
            None if self.settings.question.average => Criterion::Average,
            None if self.signals.iter().any(|&signal| self.account(signal).discount < 1.0) => {
                Criterion::Discounted
            }
            None => Criterion::UntilEnd,
        }
    }

    /// The name of the signal that is optimised.
    pub fn objective(&self) -> &str {
        &self.table.columns[self.signals[0].column].name
    }

    /// Whether less of the objective is better.
    pub fn minimizes(&self) -> bool {
        self.signals[0].sign == Sense::AtMost.sign()
    }

    /// The label at which totals stop.
    pub fn until(&self) -> Option<&str> {
        self.settings.question.until.as_deref()
    }

    /// For each state, whether it has that label.
    pub(crate) fn targets(&self) -> Option<Vec<bool>> {
        self.settings.question.states_with(self.model(), self.until()?).ok()
    }

    /// The relative error to which values are proved when there is no horizon.
    pub fn tolerance(&self) -> f64 {
        self.settings.question.tolerance.unwrap_or(DEFAULT_TOLERANCE)
    }

    /// The column of the table that a signal's name means.
    pub(crate) fn find_column(&self, name: &str) -> Result<usize> {
        let Some(label) = ever_label(self.model(), name) else { return self.model().find_column(name) };
        let found = self.table.signals().position(|(own, _)| ever_label(self.model(), own) == Some(label));
        found.ok_or_else(|| invalid!("'{name}' is neither the objective nor under a constraint"))
    }

    /// The first state.
    pub fn start(&self) -> &Start {
        &self.settings.start
    }

    /// The discount on the objective and the constraints; the highest, where they differ.
    pub fn discount(&self) -> f64 {
        self.discount
    }

    /// The shape of the adversary's set.
    pub fn ball(&self) -> Ball {
        self.settings.ball
    }

    /// Whether each row has the whole radius, or the rows of a state share it.
    pub fn coupling(&self) -> Coupling {
        self.settings.coupling
    }

    /// The radius of rows that have none of their own.
    pub fn radius(&self) -> f64 {
        self.settings.radius
    }

    /// The confidence that set the radii, if one did.
    pub fn confidence(&self) -> Option<f64> {
        self.settings.confidence
    }

    /// The radius of one row; `None` if there is no such row.
    pub fn radius_of(&self, step: usize, state: impl Into<Label>, action: impl Into<Label>) -> Option<f64> {
        let (model, layer) = (self.model(), (step < self.horizon()).then(|| self.layer(step))?);
        let row =
            layer.row_of(model.states.index_of(&state.into())?, model.actions.index_of(&action.into())?)?;
        Some(self.row_radius(layer, row))
    }

    /// The constraints, in the order that they were given.
    pub fn constraints(&self) -> &[Constraint] {
        &self.settings.constraints
    }

    /// The model's notices, and the ways in which these settings may not mean what was intended.
    pub fn warnings(&self) -> Vec<String> {
        caveats::find(self)
    }

    pub(crate) fn coordinates(&self) -> Option<&Coordinates> {
        self.settings.coordinates.as_deref()
    }

    pub(crate) fn signals(&self) -> &[Signal] {
        &self.signals
    }

    /// The weights on the signals that pick out one of them.
    pub(crate) fn weights_of(&self, signal: usize) -> Vec<f64> {
        (0..self.signals.len()).map(|other| f64::from(other == signal)).collect()
    }

    pub(crate) fn node_count(&self) -> usize {
        self.start.len()
    }

    /// The probability of starting in each node.
    pub(crate) fn whole_start(&self) -> &[f64] {
        &self.whole_start
    }

    /// The same, with 0 where the question stops an episode at once. Passes begin from this.
    pub(crate) fn start_mass(&self) -> &[f64] {
        &self.start
    }

    /// The layers that the horizon covers: one, if the model is stationary.
    pub(crate) fn layers(&self) -> &[Layer] {
        &self.table.layers[..=self.table.layer_index(self.horizon() - 1)]
    }

    pub(crate) fn layer(&self, step: usize) -> &Layer {
        self.table.layer(step)
    }

    /// The sum of a size over all steps, as a float because it may be huge. With no horizon, that of one step.
    pub(crate) fn over_steps(&self, size: impl Fn(&Layer) -> usize) -> f64 {
        let repeats = self.settings.horizon.unwrap_or(1) / self.layers().len();
        self.layers().iter().map(|layer| size(layer) as f64).sum::<f64>() * repeats as f64
    }

    #[inline]
    pub(crate) fn row_radius(&self, layer: &Layer, row: usize) -> f64 {
        if self.ball() == Ball::Interval {
            return self.largest_radius;
        }
        layer
            .radius
            .as_ref()
            .map(|radii| radii[row])
            .filter(|radius| !radius.is_nan())
            .unwrap_or(self.radius())
    }

    /// The radius of every row, sorted, or the one radius that they share. Under intervals, the mass that is free.
    pub(crate) fn row_radii(&self) -> Vec<f64> {
        if self.layer(0).radius.is_none() && self.interval_columns.is_none() {
            return vec![self.radius()];
        }
        let of_row = |layer: &Layer, row: usize| match self.interval_columns {
            Some(_) => self.row_bounds(layer, row).free_mass(),
            None => self.row_radius(layer, row),
        };
        let of_layer =
            |layer: &Layer| (0..layer.row_count()).map(|row| of_row(layer, row)).collect::<Vec<_>>();
        let mut radii: Vec<f64> = self.layers().iter().flat_map(of_layer).collect();
        radii.par_sort_unstable_by(f64::total_cmp);
        radii
    }

    pub(crate) fn largest_radius(&self) -> f64 {
        self.largest_radius
    }

    /// The adversary's set, which is nominal if every radius is 0.
    pub(crate) fn set(&self) -> UncertaintySet {
        UncertaintySet::at_radius(self.ball(), self.coupling(), self.largest_radius)
    }

    /// The set of one row, which is nominal if its own radius is 0.
    #[inline]
    pub(crate) fn row_set(&self, layer: &Layer, row: usize) -> UncertaintySet {
        UncertaintySet::at_radius(self.ball(), self.coupling(), self.row_radius(layer, row))
    }

    /// Whether a column of the model is a bound of its intervals, and so no signal.
    pub(crate) fn is_bound(&self, column: usize) -> bool {
        self.ball() == Ball::Interval
            && self.model().interval_columns().is_some_and(|own| own.contains(&column))
    }

    /// Whether the adversary has any room at all.
    pub(crate) fn is_robust(&self) -> bool {
        self.set().has_room()
    }

    /// Whether the episode goes on after a move into `node` at `step`.
    #[inline]
    pub(crate) fn continues(&self, step: usize, node: usize) -> bool {
        step + 1 < self.horizon()
            && !self.table.ends_on_entry[node]
            && !self.layer(step + 1).rows(node).is_empty()
    }

    /// Present when the set moves mass by distance.
    pub(crate) fn geometry(&self) -> Option<&Geometry> {
        self.geometry.as_deref()
    }
}
