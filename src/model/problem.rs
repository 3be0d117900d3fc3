//! A model together with the question asked of it.

use std::sync::Arc;

use rayon::prelude::*;

use super::limits::{self, MAX_CONSTRAINTS, MAX_HORIZON};
use super::{
    Ball, Constraint, Coordinates, Geometry, Label, Labels, Layer, Model, PayoffKind, Signal, Start,
    UncertaintySet, caveats, confidence,
};
use crate::Result;
use crate::error::{invalid, require};

/// Maximise the worst-case reward over a horizon, subject to worst-case constraints. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Problem {
    settings: ProblemBuilder,
    /// The reward, then one for each constraint.
    signals: Vec<Signal>,
    start: Arc<[f64]>,
    geometry: Option<Arc<Geometry>>,
    largest_radius: f64,
}

/// The settings of a [`Problem`], not yet checked.
#[derive(Clone, Debug)]
#[must_use]
pub struct ProblemBuilder {
    pub(crate) model: Arc<Model>,
    horizon: usize,
    start: Arc<Start>,
    discount: f64,
    ball: Ball,
    radius: f64,
    confidence: Option<f64>,
    /// Whether the radii in `model` came from an earlier confidence, and so may be replaced.
    radii_are_derived: bool,
    coordinates: Option<Arc<Coordinates>>,
    pub(crate) constraints: Vec<Constraint>,
}

impl ProblemBuilder {
    /// The first state. The default is uniform over the states that are not terminal.
    pub fn start(self, start: Start) -> Self {
        Self { start: Arc::new(start), ..self }
    }

    /// The discount on every signal, from 0 to 1. The default is 1.
    pub fn discount(self, discount: f64) -> Self {
        Self { discount, ..self }
    }

    /// The shape of the adversary's set. The default is TV with reach anywhere.
    pub fn ball(self, ball: Ball) -> Self {
        Self { ball, ..self }
    }

    /// The radius of every row that has none of its own. The default is 0.
    pub fn radius(self, radius: f64) -> Self {
        Self { radius, ..self }
    }

    /// Sets each row's TV radius from its counts, so that all true rows are covered with this probability.
    pub fn confidence(self, confidence: f64) -> Self {
        Self { confidence: Some(confidence), ..self }
    }

    /// The positions of states for the Wasserstein ball. The default puts each at its id on a line.
    pub fn coordinates(self, coordinates: Coordinates) -> Self {
        Self { coordinates: Some(Arc::new(coordinates)), ..self }
    }

    /// Adds a constraint.
    pub fn constraint(mut self, constraint: Constraint) -> Self {
        self.constraints.push(constraint);
        self
    }

    /// Adds a floor under a signal's worst-case total.
    pub fn at_least(self, signal: impl Into<String>, threshold: f64) -> Self {
        self.constraint(Constraint::at_least(signal, threshold))
    }

    /// Adds a cap on a signal's worst-case total.
    pub fn at_most(self, signal: impl Into<String>, threshold: f64) -> Self {
        self.constraint(Constraint::at_most(signal, threshold))
    }

    /// Checks the settings against the model.
    pub fn build(mut self) -> Result<Problem> {
        self.check_numbers()?;
        if let Some(confidence) = self.confidence {
            let has_own = !self.radii_are_derived && self.model.layers[0].radius.is_some();
            require!(
                self.radius == 0.0 && !has_own,
                "a confidence sets the radii, so give no radius beside it"
            );
            self.model = confidence::with_radii(&self.model, self.horizon, self.ball, confidence)?.into();
            self.radii_are_derived = true;
        }
        let mut signals = vec![Signal { column: 0, sign: 1.0 }];
        for Constraint { signal, sense, threshold } in &self.constraints {
            require!(threshold.is_finite(), "the threshold on '{signal}' is {threshold}, but must be finite");
            signals.push(Signal { column: self.model.find_column(signal)?, sign: sense.sign() });
        }
        let start = self.start.resolve(&self.model).map_err(|error| error.at("start"))?.into();
        let mut problem = Problem { settings: self, signals, start, geometry: None, largest_radius: 0.0 };
        problem.largest_radius = problem.row_radii().pop().unwrap_or(0.0);
        if let Some(order) = problem.set().distance_order() {
            problem.geometry = Some(Arc::new(problem.place_states(order)?));
        }
        Ok(problem)
    }

    fn check_numbers(&self) -> Result<()> {
        let Self { horizon, discount, .. } = *self;
        require!(horizon > 0, "the horizon must be at least 1");
        limits::at_most("the horizon", horizon, MAX_HORIZON)?;
        limits::at_most("the number of constraints", self.constraints.len(), MAX_CONSTRAINTS)?;
        let steps = self.model.steps().unwrap_or(horizon);
        require!(
            horizon <= steps,
            "the horizon is {horizon}, but the model has only steps 0 to {}",
            steps - 1
        );
        limits::check_discount(discount)?;
        limits::check_ball(self.ball)?;
        limits::check_radius(self.radius)
    }
}

impl Problem {
    /// Starts a problem over `horizon` steps, with no adversary and no constraints.
    pub fn builder(model: impl Into<Arc<Model>>, horizon: usize) -> ProblemBuilder {
        ProblemBuilder {
            model: model.into(),
            horizon,
            start: Arc::default(),
            discount: 1.0,
            ball: Ball::default(),
            radius: 0.0,
            confidence: None,
            radii_are_derived: false,
            coordinates: None,
            constraints: Vec::new(),
        }
    }

    /// These settings again, to change some of them. The model is shared, not copied.
    pub fn to_builder(&self) -> ProblemBuilder {
        self.settings.clone()
    }

    /// The same horizon, start, discount and constraints on another model, with no adversary.
    pub fn nominal_on(&self, mut model: Model) -> Result<Self> {
        model.layers.iter_mut().for_each(|layer| layer.radius = None);
        ProblemBuilder { model: model.into(), radius: 0.0, confidence: None, ..self.to_builder() }.build()
    }

    /// This problem with no adversary.
    pub(crate) fn nominal(&self) -> Result<Self> {
        match self.layer(0).radius {
            Some(_) => self.nominal_on(Model::clone(self.model())),
            None => self.to_builder().radius(0.0).build(),
        }
    }

    /// This problem on some of its nodes, numbered in this order, with their layers. The start lies within them, and
    /// the adversary stays there. It is for passes alone: its labels mean nothing.
    pub(crate) fn on_nodes(&self, nodes: &[usize], layers: Vec<Layer>) -> Self {
        let whole = self.model();
        let model = Model {
            states: Labels::numbered(nodes.len()),
            twin_of: Vec::new(),
            ends_on_entry: nodes.iter().map(|&node| whole.ends_on_entry[node]).collect(),
            ..whole.with_layers(layers)
        };
        Self {
            settings: ProblemBuilder { model: model.into(), ..self.to_builder() },
            start: nodes.iter().map(|&node| self.start[node]).collect(),
            ..self.clone()
        }
    }

    /// The model.
    pub fn model(&self) -> &Arc<Model> {
        &self.settings.model
    }

    /// The number of steps.
    pub fn horizon(&self) -> usize {
        self.settings.horizon
    }

    /// The first state.
    pub fn start(&self) -> &Start {
        &self.settings.start
    }

    /// The discount on every signal.
    pub fn discount(&self) -> f64 {
        self.settings.discount
    }

    /// The shape of the adversary's set.
    pub fn ball(&self) -> Ball {
        self.settings.ball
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
        self.model().notices().iter().cloned().chain(caveats::find(self)).collect()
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
    pub(crate) fn start_mass(&self) -> &[f64] {
        &self.start
    }

    /// The layers that the horizon covers: one, if the model is stationary.
    pub(crate) fn layers(&self) -> &[Layer] {
        &self.model().layers[..=self.model().layer_index(self.horizon() - 1)]
    }

    pub(crate) fn layer(&self, step: usize) -> &Layer {
        self.model().layer(step)
    }

    /// The sum of a size over all steps, as a float because it may be huge.
    pub(crate) fn over_steps(&self, size: impl Fn(&Layer) -> usize) -> f64 {
        let repeats = self.horizon() / self.layers().len();
        self.layers().iter().map(|layer| size(layer) as f64).sum::<f64>() * repeats as f64
    }

    #[inline]
    pub(crate) fn row_radius(&self, layer: &Layer, row: usize) -> f64 {
        layer
            .radius
            .as_ref()
            .map(|radii| radii[row])
            .filter(|radius| !radius.is_nan())
            .unwrap_or(self.radius())
    }

    /// The radius of every row, sorted, or the one radius that they share.
    pub(crate) fn row_radii(&self) -> Vec<f64> {
        if self.layer(0).radius.is_none() {
            return vec![self.radius()];
        }
        let of_layer =
            |layer: &Layer| (0..layer.row_count()).map(|row| self.row_radius(layer, row)).collect::<Vec<_>>();
        let mut radii: Vec<f64> = self.layers().iter().flat_map(of_layer).collect();
        radii.par_sort_unstable_by(f64::total_cmp);
        radii
    }

    pub(crate) fn largest_radius(&self) -> f64 {
        self.largest_radius
    }

    /// The adversary's set, which is nominal if every radius is 0.
    pub(crate) fn set(&self) -> UncertaintySet {
        UncertaintySet::at_radius(self.ball(), self.largest_radius)
    }

    /// The set of one row, which is nominal if its own radius is 0.
    pub(crate) fn row_set(&self, layer: &Layer, row: usize) -> UncertaintySet {
        UncertaintySet::at_radius(self.ball(), self.row_radius(layer, row))
    }

    /// Whether the adversary has any room at all.
    pub(crate) fn is_robust(&self) -> bool {
        self.set().has_room()
    }

    /// Whether the episode goes on after a move into `node` at `step`.
    #[inline]
    pub(crate) fn continues(&self, step: usize, node: usize) -> bool {
        step + 1 < self.horizon()
            && !self.model().ends_on_entry[node]
            && !self.layer(step + 1).rows(node).is_empty()
    }

    /// Present when the set moves mass by distance.
    pub(crate) fn geometry(&self) -> Option<&Geometry> {
        self.geometry.as_deref()
    }

    fn place_states(&self, order: f64) -> Result<Geometry> {
        let mut columns = self.signals.iter().map(|signal| &self.model().columns[signal.column]);
        if let Some(column) = columns.find(|column| column.kind == PayoffKind::Transition) {
            return Err(invalid!(
                "column '{}' depends on the whole transition, which the Wasserstein ball does not support; make \
                 it depend on the state and action or on the next state, or use another ball",
                column.name
            ));
        }
        let geometry = Geometry::new(self.model(), self.coordinates(), order)?;
        geometry.check_scale(self.largest_radius).map(|()| geometry)
    }
}
