//! Counts what a simulator returned, and turns the counts into a model.

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Draw, Query, SignalSpec, Simulator};
use crate::Result;
use crate::error::{invalid, require};
use crate::model::{Interner, Labels, Model, ModelBuilder, ModelOptions, PayoffKind, Transition, limits};
use crate::progress::Monitor;

/// A row may have this many more outcomes than there are states, told apart by their payoffs.
const MAX_EXTRA_OUTCOMES: usize = 1 << 16;

/// What a simulator says of itself, checked.
pub(super) struct Domain {
    pub states: Labels,
    pub signals: Vec<SignalSpec>,
}

/// A mean that stays exact while every number is the same.
#[derive(Clone, Copy, Default)]
struct Mean {
    value: f64,
    weight: f64,
}

impl Mean {
    fn add(&mut self, value: f64, weight: f64) {
        let share = if self.weight == 0.0 { 1.0 } else { weight / (self.weight + weight) };
        self.value = if share == 1.0 { value } else { self.value + share * (value - self.value) };
        self.weight += weight;
    }

    fn merge(&mut self, other: Self) {
        self.add(other.value, other.weight);
    }
}

/// Where a draw led: a state, and whether the episode ended.
type Arrival = (usize, bool);

/// One row's outcomes.
pub(super) struct Tally {
    pub query: Query,
    /// Whether the simulator listed what is possible.
    pub is_complete: bool,
    radius: Option<f64>,
    /// By arrival and the bits of the payoffs of the kind transition.
    places: FxHashMap<(Arrival, Vec<u64>), usize>,
    /// By outcome.
    arrivals: Vec<Arrival>,
    /// By outcome and signal. The weight of each is the outcome's count.
    means: Vec<Mean>,
}

impl Tally {
    pub fn new(simulator: &dyn Simulator, domain: &Domain, query: Query) -> Result<Self> {
        let (known, radius) = (simulator.outcomes(&query), simulator.radius(&query));
        let listed = known.as_ref().map_or(0, Vec::len);
        let mut tally = Self {
            query,
            is_complete: known.is_some(),
            radius,
            places: FxHashMap::with_capacity_and_hasher(listed, FxBuildHasher),
            arrivals: Vec::with_capacity(listed),
            means: Vec::with_capacity(listed * domain.signals.len()),
        };
        known.into_iter().flatten().try_for_each(|draw| tally.add(domain, &draw, 0))?;
        Ok(tally)
    }

    pub fn add(&mut self, domain: &Domain, draw: &Draw, count: u64) -> Result<()> {
        let arrival = domain.check(draw).map_err(|error| self.blame(error))?;
        let paid = domain.signals.iter().zip(&draw.payoffs);
        let own = paid.filter(|(signal, _)| signal.kind == PayoffKind::Transition);
        let key = (arrival, own.map(|(_, payoff)| (payoff + 0.0).to_bits()).collect());
        let place = *self.places.entry(key).or_insert(self.arrivals.len());
        if place == self.arrivals.len() {
            let limit = 2 * domain.states.len() + MAX_EXTRA_OUTCOMES;
            let what = "with payoffs of the kind transition kept apart, the number of distinct outcomes";
            limits::at_most(what, place + 1, limit).map_err(|error| self.blame(error))?;
            self.arrivals.push(arrival);
            self.means.extend(draw.payoffs.iter().map(|_| Mean::default()));
        }
        let means = self.means[place * draw.payoffs.len()..].iter_mut();
        means.zip(&draw.payoffs).for_each(|(mean, &payoff)| mean.add(payoff, count as f64));
        Ok(())
    }

    fn outcomes(&self, domain: &Domain) -> impl Iterator<Item = (&Arrival, &[Mean])> {
        self.arrivals.iter().zip(self.means.chunks(domain.signals.len()))
    }

    pub fn blame(&self, error: crate::Error) -> crate::Error {
        error.at(format_args!("the simulator, at {}", self.query))
    }
}

impl Domain {
    pub fn of(simulator: &dyn Simulator) -> Result<Self> {
        let (mut states, signals) = (Interner::default(), simulator.signals());
        simulator.states().into_iter().for_each(|state| _ = states.id(state));
        require!(!signals.is_empty(), "the simulator names no signal; the first is its reward");
        for SignalSpec { name, range, .. } in &signals {
            let (low, high) = range.unwrap_or_default();
            [low, high].into_iter().try_for_each(|end| limits::check_payoff(name, end))?;
            require!(low <= high, "the range of '{name}' runs from {low} down to {high}");
        }
        Ok(Self { states: states.finish().0, signals })
    }

    fn check(&self, Draw { next_state, payoffs, terminated }: &Draw) -> Result<Arrival> {
        let signals = self.signals.len();
        require!(payoffs.len() == signals, "it gave {} payoffs for {signals} signals", payoffs.len());
        for (SignalSpec { name, range, .. }, &payoff) in self.signals.iter().zip(payoffs) {
            limits::check_payoff(name, payoff)?;
            let (low, high) = range.unwrap_or((payoff, payoff));
            require!(
                (low..=high).contains(&payoff),
                "{name} is {payoff}, outside its range of {low} to {high}"
            );
        }
        let next = self.states.index_of(next_state);
        Ok((
            next.ok_or_else(|| invalid!("it went to '{next_state}', which is not one of its states"))?,
            *terminated,
        ))
    }

    /// A draw that fits any row, to stand in before there are real ones.
    pub fn stand_in(&self, query: &Query) -> Draw {
        let lowest = |signal: &SignalSpec| signal.range.unwrap_or_default().0;
        Draw::new(&query.state, self.signals.iter().map(lowest).collect::<Vec<_>>())
    }

    /// The empirical model, whose signals have the kinds that were stated.
    pub fn model(&self, tallies: &[Tally], stationary: bool, monitor: &Monitor) -> Result<Model> {
        let blank = vec![Mean::default(); self.signals.len()];
        let merge =
            |into: &mut [Mean], means: &[Mean]| into.iter_mut().zip(means).for_each(|(a, b)| a.merge(*b));
        let mut on_arrival = FxHashMap::<Arrival, Vec<Mean>>::default();
        for (arrival, means) in tallies.iter().flat_map(|tally| tally.outcomes(self)) {
            merge(on_arrival.entry(*arrival).or_insert_with(|| blank.clone()), means);
        }
        // A model tells the two ways into a state apart only where the state has rows.
        let mut has_rows = vec![false; self.states.len()];
        let asked = tallies.iter().filter_map(|tally| self.states.index_of(&tally.query.state));
        asked.for_each(|state| has_rows[state] = true);
        for state in (0..has_rows.len()).filter(|&state| !has_rows[state]) {
            if let [Some(plain), Some(ended)] = on_arrival.get_disjoint_mut([&(state, false), &(state, true)])
            {
                merge(plain, ended);
                ended.clone_from(plain);
            }
        }

        let stated = |options: ModelOptions, signal: &SignalSpec| options.payoff(&signal.name, signal.kind);
        let mut builder = ModelBuilder::counts(self.signals.iter().map(|signal| &signal.name))
            .options(self.signals.iter().fold(ModelOptions::new(), stated));
        self.states.iter().for_each(|state| _ = builder.add_state(state));
        let mut payoffs = Vec::new();
        for tally @ Tally { query, radius, .. } in tallies {
            monitor.check()?;
            let mut of_row = blank.clone();
            tally.outcomes(self).for_each(|(_, means)| merge(&mut of_row, means));
            for (arrival, means) in tally.outcomes(self) {
                let paid = |(index, signal): (usize, &SignalSpec)| match signal.kind {
                    PayoffKind::Row => of_row[index].value,
                    PayoffKind::NextState => on_arrival[arrival][index].value,
                    PayoffKind::Transition => means[index].value,
                };
                let line =
                    Transition::new(&query.state, &query.action, self.states.at(arrival.0), means[0].weight)
                        .terminated(arrival.1);
                let line = if stationary { line } else { line.step(query.step) };
                let line = if let Some(radius) = radius { line.radius(*radius) } else { line };
                payoffs.clear();
                payoffs.extend(self.signals.iter().enumerate().map(paid));
                builder.add(line, &payoffs)?;
            }
        }
        builder.build()
    }

    /// The states that no row is known to enter.
    pub fn never_entered(&self, tallies: &[Tally]) -> Vec<usize> {
        let mut entered = vec![false; self.states.len()];
        tallies.iter().flat_map(|tally| &tally.arrivals).for_each(|(state, _)| entered[*state] = true);
        (0..entered.len()).filter(|&state| !entered[state]).collect()
    }
}
