//! Whole small solves on the device, beside the CPU's.

use std::sync::Arc;

use serde_json::json;

use super::{Counted, Log, parity};
use crate::backend::{Ask, RowSolver, Sharing};
use crate::engine::Settings;
use crate::gpu::{Device, Gpu, Options};
use crate::offline::{Features, OfflineProblem};
use crate::problems::{AmericanPut, Garnet, RandomLinear, grid_world};
use crate::reference::ReferenceRows;
use crate::{BackendKind, Ball, Coupling, Problem, Reach, Result, Solution, Solver, Start, Status};

/// Two local searches may end this share of the reward apart.
const SEARCH_TOLERANCE: f64 = 3e-3;
const MOST_HOST_PASSES: f64 = 10.0;

/// The CPU's result, then the GPU's.
fn on_both<T>(solve: impl Fn(Solver) -> Result<T>) -> Result<[T; 2]> {
    Ok([solve(Solver::new().backend(BackendKind::Cpu))?, solve(Solver::new().backend(BackendKind::Gpu))?])
}

fn agree<P>(cpu: &Solution<P>, gpu: &Solution<P>) -> bool {
    gpu.status == Status::Solved && (gpu.reward - cpu.reward).abs() <= SEARCH_TOLERANCE * cpu.reward.abs()
}

pub(super) fn constrained(device: &Arc<Device>, log: &mut Log) -> Result<()> {
    let grid = Problem::builder(grid_world(5, 0)?, 10).start(Start::state(0)).ball(Ball::Tv(Reach::Listed));
    let garnet = Problem::builder(Garnet::new(30, 3, 4).build()?, 6);
    // A small linear problem would be finished on the host.
    let large = Problem::builder(Garnet::new(500, 4, 8).build()?, 8);
    for (name, problem) in [
        ("a grid under a cap", grid.radius(0.02).at_most("hazard", 0.5)),
        ("a Garnet under KL", garnet.clone().ball(Ball::Kl).radius(0.05).at_least("utility", 3.3)),
        ("a Garnet at radius 0", large.at_least("utility", 5.2)),
        ("a Garnet with no constraint", garnet.radius(0.1)),
    ] {
        let problem = problem.build()?;
        let cpu = Solver::new().backend(BackendKind::Cpu).solve(&problem)?;
        let Counted { solution, traffic, host_passes } =
            super::counted(device, &problem, Settings::default())?;
        let figures = json!({"reward": solution.reward, "cpu_reward": cpu.reward, "host_passes": host_passes, "traffic": traffic});
        let is_resident = traffic.dispatches > 0 && host_passes <= MOST_HOST_PASSES;
        log.add(name, agree(&cpu, &solution) && is_resident, figures);
    }
    Ok(())
}

/// The host proves each value and corrects the device's choices, so the device's Q values are also checked on their own.
pub(super) fn endless(device: &Arc<Device>, log: &mut Log) -> Result<()> {
    let garnet = Problem::without_horizon(Garnet::new(40, 3, 5).build()?).radius(0.05);
    let grid = Problem::without_horizon(grid_world(4, 0)?).start(Start::state(0)).ball(Ball::Kl).radius(0.01);
    for (name, problem) in [
        ("discounted", garnet.clone().discount(0.95)),
        (
            "with a shared radius",
            garnet.clone().discount(0.9).ball(Ball::ChiSquared).coupling(Coupling::State),
        ),
        ("on average", garnet.average(true)),
        ("the chance of reaching a state", grid.maximize("ever:15")),
    ] {
        let problem = problem.build()?;
        let [cpu, gpu] = on_both(|solver| solver.solve(&problem))?;
        let future: Vec<f64> = (0..problem.node_count()).map(|node| (node as f64).sin()).collect();
        let wanted = vec![true; problem.layer(0).row_count()];
        let ask = Ask {
            weights: &[1.0],
            future: &future,
            wanted: &wanted,
            sharing: Sharing::Against(gpu.policy.rule(0)),
        };
        let (mut found, mut expected) = (vec![0.0; wanted.len()], vec![0.0; wanted.len()]);
        Gpu::new(&problem, device, Options::default())?.values(ask, &mut found)?;
        ReferenceRows(problem.clone()).values(ask, &mut expected)?;
        let difference = parity::difference(&found, &expected);
        let figures = json!({"reward": gpu.reward, "cpu_reward": cpu.reward, "difference": difference});
        log.add(name, agree(&cpu, &gpu) && difference <= parity::TOLERANCE, figures);
    }
    Ok(())
}

/// The host proves both ends of a certificate, so a faulty device shows as a gap that does not close.
pub(super) fn memory(_: &Arc<Device>, log: &mut Log) -> Result<()> {
    const GAP: f64 = 3e-3;
    for (ball, radius) in [
        (Ball::default(), 0.1),
        (Ball::ChiSquared, 0.1),
        (Ball::Kl, 0.05),
        (Ball::Wasserstein(1.0), 0.2),
        (Ball::Linf, 0.05),
    ] {
        let problem = Problem::builder(Garnet::new(6, 2, 3).build()?, 4).start(Start::state(0));
        let problem = problem.ball(ball).radius(radius).at_least("utility", 1.7).build()?;
        let [cpu, gpu] = on_both(|solver| solver.gap(GAP).solve_with_memory(&problem))?;
        let gap = gpu.upper_bound.map(|bound| bound - gpu.reward);
        let passed = agree(&cpu, &gpu) && gap.is_some_and(|gap| gap <= 2.0 * GAP);
        log.add(ball, passed, json!({"reward": gpu.reward, "cpu_reward": cpu.reward, "gap": gap}));
    }
    Ok(())
}

pub(super) fn offline(_: &Arc<Device>, log: &mut Log) -> Result<()> {
    let truth = RandomLinear::new(12, 3, 4, 4).build()?;
    let inputs: [(_, _, Features); 2] = [
        ("a table", truth.log(500, 0)?, truth.features().clone().into()),
        ("a function", AmericanPut::new(0.5)?.log(150, 0)?, AmericanPut::anchors(4)?.into()),
    ];
    for (name, episodes, features) in inputs {
        let problem = OfflineProblem::builder(episodes, features).horizon(4).radius(0.05);
        let free = Solver::new()
            .backend(BackendKind::Cpu)
            .offline(&problem.clone().at_least("utility", -1e9).build()?)?;
        let free = &free.solution.constraints[0];
        let problem = problem.at_least("utility", (free.value + free.attainable) / 2.0).build()?;
        let [cpu, gpu] = on_both(|solver| Ok(solver.offline(&problem)?.solution))?;
        log.add(name, agree(&cpu, &gpu), json!({"reward": gpu.reward, "cpu_reward": cpu.reward}));
    }
    Ok(())
}
