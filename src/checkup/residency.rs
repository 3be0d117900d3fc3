//! A solve stays on the device: it makes few buffers, seldom waits, and leaves the host little to do.

use std::sync::Arc;

use super::{Counted, counted};
use crate::backend::{Edit, Scope, Tilt};
use crate::engine::Settings;
use crate::gpu::{Device, Gpu, Options, Traffic, test_device};
use crate::plan::{Horizon, Survey};
use crate::problems::{Garnet, grid_world, machine_replacement};
use crate::progress::Monitor;
use crate::{Ball, Problem, ProblemBuilder, Reach, Solution, Solver, Start, Status};

/// Also gives the device's traffic and the host's passes.
fn solve(device: &Arc<Device>, problem: &Problem, effort: usize) -> (Solution, Traffic, f64) {
    let Counted { solution, traffic, host_passes } =
        counted(device, problem, Settings { effort, ..Settings::default() }).unwrap();
    (solution, traffic, host_passes)
}

fn garnet() -> ProblemBuilder {
    Problem::builder(Garnet::new(30, 3, 4).build().unwrap(), 6).radius(0.1)
}

#[test]
fn an_iteration_makes_no_buffer_and_waits_once() {
    let Some(device) = test_device() else { return };
    for ball in [Ball::default(), Ball::Kl, Ball::Wasserstein(1.0)] {
        let problem = garnet().ball(ball).at_least("utility", 3.3).build().unwrap();
        let mut gpu = Gpu::new(&problem, &device, Options::default()).unwrap();
        let monitor = Monitor::default();
        let mut passes = Horizon::new(&mut gpu, &problem, &monitor);
        passes.hold_greedy(&[1.0, 1.0]).unwrap();
        let tilt = Tilt { floor: 0.1, ..Tilt::plain(vec![1.0, 1.0], vec![0.5, 0.5]) };
        let mut iterate = || {
            passes.survey(2, Survey::exact(Scope::AllRows), std::slice::from_ref(&tilt)).unwrap();
            passes.backend.edit(Edit::Keep).unwrap();
            passes.backend.edit(Edit::Tilt(&tilt)).unwrap();
            device.traffic()
        };
        let first = iterate();
        let Traffic { buffers, submissions, readbacks, .. } = iterate().since(first);
        assert_eq!((buffers, readbacks), (0, 1), "{ball}");
        assert!(submissions <= 3, "{ball}: {submissions}");
    }
}

#[test]
fn a_longer_search_makes_no_more_buffers_and_the_host_at_most_ten_passes() {
    let Some(device) = test_device() else { return };
    let grid = Problem::builder(grid_world(5, 0).unwrap(), 10).start(Start::state(0));
    let many_floors =
        (0..8).fold(garnet(), |problem, floor| problem.at_least("utility", 3.3 - 0.01 * f64::from(floor)));
    let listed = grid.ball(Ball::Tv(Reach::Listed)).radius(0.02).at_most("hazard", 0.5);
    for problem in [garnet().at_least("utility", 3.3), listed, many_floors] {
        let problem = problem.build().unwrap();
        let (solution, usual, passes) = solve(&device, &problem, 1);
        assert_eq!(solution.status, Status::Solved);
        assert!(usual.readbacks > 0 && passes <= 10.0, "{passes} passes, {usual:?}");
        if problem.constraints().len() == 1 {
            let (_, longer, _) = solve(&device, &problem, 2);
            // Each check of a policy by the host takes a buffer, and there are one to four.
            assert!(longer.buffers <= usual.buffers + 3, "{usual:?} {longer:?}");
        }
    }
}

#[test]
fn without_constraints_the_host_evaluates_once_and_the_bound_holds() {
    let Some(device) = test_device() else { return };
    let machine = || Problem::builder(machine_replacement(20).unwrap(), 30).radius(0.05);
    // The longest runs past the ledger's first page.
    let long = Problem::builder(Garnet::new(5, 2, 3).build().unwrap(), 4200).radius(0.1).discount(0.9995);
    for problem in [garnet(), garnet().ball(Ball::ChiSquared), machine().ball(Ball::Kl), machine(), long] {
        let problem = problem.build().unwrap();
        let optimum = Solver::new().solve(&problem).unwrap().reward;
        let (Solution { reward, upper_bound, .. }, _, passes) = solve(&device, &problem, 1);
        let bound = upper_bound.unwrap();
        assert_eq!(passes, 1.0);
        assert!(reward <= optimum + 1e-9 && optimum < bound, "{reward} {optimum} {bound}");
        assert!(bound - reward <= 2e-3 * optimum.abs() && optimum - reward <= 1e-5 * optimum.abs());
    }
}

#[test]
fn at_radius_0_a_large_mix_stays_on_the_device_and_is_near_the_exact_one() {
    let Some(device) = test_device() else { return };
    for seed in 0..4 {
        let model = Garnet::new(500, 4, 8).seed(seed).build().unwrap();
        let problem = Problem::builder(model, 8).at_least("utility", 5.2).build().unwrap();
        let exact = Solver::new().solve(&problem).unwrap();
        let (solution, _, passes) = solve(&device, &problem, 1);
        assert_eq!(solution.status, Status::Solved);
        assert!(passes <= 10.0, "seed {seed}: {passes} passes");
        assert!(solution.gap_share.unwrap() <= 1e-4 && solution.reward <= exact.reward + 1e-9, "seed {seed}");
    }
}
