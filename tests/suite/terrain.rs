//! Wasserstein of order 1 on smooth values, where all ways down are nearly equally steep and planes prune the search.

use rcmdp::{Ball, Coordinates, ModelBuilder, Problem, Transition};

use crate::support::{Setup, assert_close};

/// A height for each point.
type Terrain = fn([f64; 3]) -> f64;

const TERRAINS: [(&str, Terrain); 7] = [
    ("a diagonal", |[x, y, z]| x + y + z),
    ("nearly along an axis", |[x, y, z]| x + 19.0 * y + 0.01 * z),
    ("no common measure", |[x, y, z]| 0.618 * x - 2f64.sqrt() * y + z),
    ("a funnel", |[x, y, z]| (x - 4.3).hypot(y - 5.0).hypot(z)),
    ("a dome", |[x, y, z]| -(x * x + 2.0 * y * y + z * z) / 20.0),
    ("ripples", |[x, y, z]| x + (y + z).sin() + 0.1 * (x * y).cos()),
    ("a slope with a spike", |[x, y, _]| if x == 3.0 && y == 0.0 { 1e3 } else { x - y }),
];

/// Each state stays or moves to the next, and is paid the height of where it lands.
fn problem(sides: &[usize], terrain: Terrain, radius: f64) -> (Problem, f64) {
    let states: usize = sides.iter().product();
    let point = |state: usize| {
        std::array::from_fn(|axis| {
            sides
                .get(axis)
                .map_or(0.0, |side| (state / sides[..axis].iter().product::<usize>() % side) as f64)
        })
    };
    let mut model = ModelBuilder::new(["reward"]);
    let mut coordinates = Coordinates::new();
    for state in 0..states {
        coordinates.add(state, &point(state)[..sides.len()]).unwrap();
        for (next, probability) in [(state, 0.75), ((state + 1) % states, 0.25)] {
            model.add(Transition::new(state, 0, next, probability), &[terrain(point(next))]).unwrap();
        }
    }
    let size = (0..states).map(|state| terrain(point(state)).abs()).fold(0.0, f64::max);
    let problem = Problem::builder(model.build().unwrap(), 2).ball(Ball::Wasserstein(1.0)).radius(radius);
    (problem.coordinates(coordinates).build().unwrap(), size)
}

#[test]
fn every_back_end_finds_the_steepest_way_down() {
    for sides in [&[150][..], &[19, 11], &[7, 6, 5]] {
        for ((name, terrain), radius) in TERRAINS.into_iter().zip([0.3, 2.5].into_iter().cycle()) {
            let (problem, size) = problem(sides, terrain, radius);
            let expected = Setup::REFERENCE.solver().solve(&problem).unwrap().reward;
            for setup in
                Setup::all().into_iter().filter(|setup| ![Setup::REFERENCE, Setup::GPU_GRID].contains(setup))
            {
                let found = setup.solver().solve(&problem).unwrap().reward;
                let tolerance = size * if setup.verify { 1e-12 } else { 2e-6 };
                assert_close(found, expected, tolerance, (sides, name, setup));
            }
        }
    }
}
