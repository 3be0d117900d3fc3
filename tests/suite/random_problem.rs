//! Small problems that are awkward on purpose, one for each seed.

use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, index};
use rand::{RngExt, SeedableRng};
use rcmdp::{Ball, Coordinates, ModelBuilder, Policy, PolicyBuilder, Problem, Start, Transition};

use crate::support::BALLS;

pub const SIGNALS: [&str; 3] = ["reward", "first", "second"];

pub struct Drawn {
    /// It has no constraints yet.
    pub problem: Problem,
    /// For each signal, the lowest and highest payoff, counting the 0 after an end.
    pub ranges: [(f64, f64); 3],
    pub random: ChaCha8Rng,
}

fn power_of_ten(random: &mut ChaCha8Rng, powers: std::ops::Range<f64>) -> f64 {
    10f64.powf(random.random_range(powers))
}

fn radius(random: &mut ChaCha8Rng) -> f64 {
    match random.random_range(0..10) {
        0 => 0.0,
        1 | 2 => power_of_ten(random, -9.0..-3.0),
        3 => power_of_ten(random, 0.0..12.0),
        _ => power_of_ten(random, -3.0..0.3),
    }
}

/// One signal's law: what it depends on, its size, and whether it is full of ties.
struct Payoffs {
    kind: usize,
    scale: f64,
    offset: f64,
    coarse: bool,
    on_arrival: Vec<f64>,
}

impl Payoffs {
    fn new(random: &mut ChaCha8Rng, states: usize, kinds: usize) -> Self {
        let scale = if random.random_bool(0.5) { 1.0 } else { power_of_ten(random, -6.0..9.0) };
        let offset = scale * [0.0, 0.0, 0.0, -1.0, 1e3, -1e6].choose(random).unwrap();
        let (kind, coarse) = (random.random_range(0..kinds), random.random_bool(0.3));
        let mut payoffs = Self { kind, scale, offset, coarse, on_arrival: Vec::new() };
        payoffs.on_arrival = (0..states).map(|_| payoffs.draw(random)).collect();
        payoffs
    }

    fn draw(&self, random: &mut ChaCha8Rng) -> f64 {
        let unit: f64 = random.random_range(-1.0..1.0);
        self.offset + self.scale * if self.coarse { unit.round() } else { unit }
    }
}

pub fn draw(seed: u64) -> Drawn {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let ball = match *BALLS.choose(&mut random).unwrap() {
        Ball::Wasserstein(2.0) if random.random_bool(0.5) => Ball::Wasserstein(random.random_range(1.0..4.0)),
        ball => ball,
    };
    let spatial = matches!(ball, Ball::Wasserstein(_));
    let (states, horizon) = match random.random_range(0..40) {
        0 => (random.random_range(130..260), 2),
        1..4 => (random.random_range(10..50), random.random_range(1..4)),
        4 => (random.random_range(2..5), random.random_range(50..300)),
        _ => (random.random_range(1..10), random.random_range(1..8)),
    };
    let [stepped, own_radii, ends, rare, some_terminal] =
        [0.15, 0.2, 0.15, 0.3, 0.3].map(|p| random.random_bool(p));
    let payoffs = [(); 3].map(|()| Payoffs::new(&mut random, states, if spatial { 2 } else { 3 }));
    let mut ranges = [(0.0f64, 0.0f64); 3];
    let mut model = ModelBuilder::new(SIGNALS);
    for (step, state) in (0..if stepped { horizon } else { 1 }).flat_map(|h| (0..states).map(move |s| (h, s)))
    {
        model.add_state(state);
        let terminal = state > 0 && some_terminal && random.random_bool(0.25);
        for action in 0..if terminal { 0 } else { random.random_range(1..if states > 50 { 3 } else { 5 }) } {
            let length = (states as f64 + 1.0).powf(random.random::<f64>().sqrt()) as usize;
            let successors = index::sample(&mut random, states, length.clamp(1, states));
            let mut weight = |place: usize| match random.random_range(0..5) {
                0 if rare && place > 0 => 0.0,
                1 | 2 if rare => power_of_ten(&mut random, -12.0..0.0),
                _ if payoffs[0].coarse => 1.0,
                _ => random.random_range(0.01..1.0),
            };
            let weights: Vec<f64> = (0..successors.len()).map(&mut weight).collect();
            let of_row = [0, 1, 2].map(|signal| payoffs[signal].draw(&mut random));
            let own_radius = (own_radii && random.random_bool(0.7)).then(|| radius(&mut random));
            for (next, weight) in successors.iter().zip(&weights) {
                let paid = [0, 1, 2].map(|signal| {
                    let own = &payoffs[signal];
                    let paid = [of_row[signal], own.on_arrival[next], own.draw(&mut random)][own.kind];
                    ranges[signal] = (ranges[signal].0.min(paid), ranges[signal].1.max(paid));
                    paid
                });
                let line = Transition::new(state, action, next, weight / weights.iter().sum::<f64>())
                    .terminated(ends && !spatial && next > 0 && random.random_bool(0.2));
                let line = if stepped { line.step(step) } else { line };
                model.add(own_radius.map_or(line.clone(), |radius| line.radius(radius)), &paid).unwrap();
            }
        }
    }
    let mut problem = Problem::builder(model.build().unwrap(), horizon)
        .ball(ball)
        .radius(radius(&mut random))
        .discount(*[1.0, 1.0, 1.0, 0.95, 0.5, 0.0].choose(&mut random).unwrap())
        .start(if random.random_bool(0.5) { Start::state(0) } else { Start::Uniform });
    if spatial && random.random_bool(0.6) {
        let (mut points, dimensions) = (Coordinates::new(), random.random_range(1..4));
        for state in 0..states {
            let point: Vec<f64> = (0..dimensions).map(|_| random.random_range(-3.0..3.0)).collect();
            points.add(state, &point).unwrap();
        }
        problem = problem.coordinates(points);
    }
    Drawn { problem: problem.build().unwrap(), ranges, random }
}

/// A policy that leans hard on some actions.
pub fn policy(problem: &Problem, random: &mut ChaCha8Rng) -> Policy {
    let (uniform, mut builder) = (Policy::uniform(problem), PolicyBuilder::new(problem));
    for (step, state) in
        (0..problem.horizon()).flat_map(|h| problem.model().states().iter().map(move |s| (h, s)))
    {
        let actions = uniform.distribution(step, &state).unwrap();
        let weights: Vec<f64> = actions.iter().map(|_| power_of_ten(random, -3.0..0.0)).collect();
        for ((action, _), weight) in actions.iter().zip(&weights) {
            builder.add(Some(step), &state, action, weight / weights.iter().sum::<f64>()).unwrap();
        }
    }
    builder.build().unwrap()
}
