//! The device's speed, at sizes that grow for as long as it keeps up. Every value is checked against the CPU's.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::{Counted, Log, counted};
use crate::backend::{Backend, Edit, Scope, Tilt};
use crate::cpu::Cpu;
use crate::engine::Settings;
use crate::gpu::{Device, Gpu, Options};
use crate::plan::{Horizon, Survey};
use crate::problems::Garnet;
use crate::progress::Monitor;
use crate::{Ball, Error, Problem, Result, Status};

const HORIZON: usize = 20;
const RADIUS: f64 = 0.1;
/// Relative, between two back ends in f32.
const TOLERANCE: f64 = 2e-5;
/// Roughly the sweeps of one signal in a large constrained solve.
const SOLVE_SWEEPS: f64 = 200.0;

/// The seconds that the largest size of a stage may be expected to take. Nobody waits for a software adapter's speed.
fn allowance(device: &Device) -> f64 {
    if device.adapter.software { 3.0 } else { 60.0 }
}

/// Measures at powers of ten, until the next would take too long or does not fit.
fn grow(
    device: &Device,
    log: &mut Log,
    powers: std::ops::RangeInclusive<u32>,
    measure: impl Fn(usize, &mut Log) -> Result<()>,
) -> Result<()> {
    for (index, size) in powers.map(|power| 10usize.pow(power)).enumerate() {
        let started = Instant::now();
        if !fits(measure(size, log), log)? {
            break;
        }
        // The first size also compiles the shaders.
        let growth = if index == 0 { 3.0 } else { 10.0 };
        if growth * started.elapsed().as_secs_f64() > allowance(device) {
            break;
        }
    }
    Ok(())
}

/// Running out of memory is no fault of the device.
fn fits(outcome: Result<()>, log: &mut Log) -> Result<bool> {
    match outcome {
        Err(Error::Limit(cause) | Error::Device(cause)) if cause.to_lowercase().contains("memory") => {
            log.add("stopped growing", true, json!({"cause": cause}));
            Ok(false)
        }
        other => other.map(|()| true),
    }
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let started = Instant::now();
    Ok((work()?, started.elapsed().as_secs_f64()))
}

/// The optimum and the seconds of a pass, after one that compiles shaders and sizes caches.
fn sweep(backend: &mut dyn Backend, problem: &Problem) -> Result<(f64, f64)> {
    let monitor = Monitor::default();
    let mut passes = Horizon::new(backend, problem, &monitor);
    passes.optimum(&[1.0])?;
    timed(|| passes.optimum(&[1.0]))
}

fn per_second(problem: &Problem, seconds: f64) -> f64 {
    (problem.model().transition_count() * problem.horizon()) as f64 / seconds
}

fn is_close(found: f64, expected: f64) -> bool {
    (found - expected).abs() <= TOLERANCE * expected.abs()
}

/// Times each of some workgroup sizes beside the CPU.
fn race(device: &Arc<Device>, name: &str, problem: &Problem, groups: &[usize], log: &mut Log) -> Result<()> {
    let (expected, cpu_seconds) = sweep(&mut Cpu::<f32>::new(problem)?, problem)?;
    for &group in groups {
        let (mut gpu, upload_seconds) =
            timed(|| Gpu::new(problem, device, Options { group, ..Options::default() }))?;
        let (found, seconds) = sweep(&mut gpu, problem)?;
        let figures = json!({
            "transitions": problem.model().transition_count(),
            "workgroup": group,
            "transitions_per_second": per_second(problem, seconds),
            "cpu_transitions_per_second": per_second(problem, cpu_seconds),
            "upload_seconds": upload_seconds,
            "difference": (found - expected).abs(),
        });
        log.add(name, is_close(found, expected), figures);
    }
    Ok(())
}

pub(super) fn copy(device: &Arc<Device>, log: &mut Log) -> Result<()> {
    let bandwidth = device.copy_bandwidth()?;
    log.add("read plus written", bandwidth.is_finite(), json!({"bytes_per_second": bandwidth}));
    Ok(())
}

pub(super) fn sweeps(device: &Arc<Device>, log: &mut Log) -> Result<()> {
    grow(device, log, 2..=6, |states, log| {
        let problem = Problem::builder(Garnet::new(states, 8, 32).build()?, HORIZON).radius(RADIUS);
        for ball in [Ball::default(), Ball::ChiSquared, Ball::Kl, Ball::Wasserstein(1.0)] {
            let name = format!("{states} states, {ball}");
            race(device, &name, &problem.clone().ball(ball).build()?, &[Options::default().group], log)?;
        }
        Ok(())
    })
}

/// Rows that a thread holds, that it gathers again, and that take a workgroup.
pub(super) fn shapes(device: &Arc<Device>, log: &mut Log) -> Result<()> {
    grow(device, log, 4..=8, |transitions, log| {
        for branching in [4, 32, 64, 300] {
            let garnet = Garnet::new((transitions / 2 / branching).max(branching), 2, branching);
            let problem = Problem::builder(garnet.build()?, 4).radius(RADIUS).build()?;
            race(device, &format!("{branching} successors"), &problem, &[32, 64, 128], log)?;
        }
        Ok(())
    })
}

/// The reward after a few iterations of the search, and the seconds of the last.
fn iterate(backend: &mut dyn Backend, problem: &Problem) -> Result<(f64, f64)> {
    let monitor = Monitor::default();
    let mut passes = Horizon::new(backend, problem, &monitor);
    passes.hold_greedy(&[1.0, 0.0])?;
    let tilts = vec![Tilt { afresh: true, ..Tilt::plain(vec![3.0; 2], vec![0.5; 2]) }; 4];
    let mut once = || {
        let reading = passes.survey(2, Survey::exact(Scope::AllRows), &tilts)?;
        passes.backend.edit(Edit::Tilt(&tilts[0]))?;
        Ok(reading.values[0])
    };
    once()?;
    timed(once)
}

/// `auto` should pick the GPU from the step at which its iteration is the quicker.
pub(super) fn crossover(device: &Arc<Device>, log: &mut Log) -> Result<()> {
    grow(device, log, 2..=6, |size, log| {
        for states in [size / 3, size] {
            let problem = Problem::builder(Garnet::new(states, 4, 8).build()?, HORIZON).radius(RADIUS);
            let problem = problem.at_least("utility", 0.0).build()?;
            let (expected, cpu_seconds) = iterate(&mut Cpu::<f32>::new(&problem)?, &problem)?;
            let (mut gpu, upload_seconds) = timed(|| Gpu::new(&problem, device, Options::default()))?;
            let (found, seconds) = iterate(&mut gpu, &problem)?;
            let figures = json!({
                "step_transitions": 2 * problem.model().transition_count(),
                "iteration_seconds": seconds,
                "cpu_iteration_seconds": cpu_seconds,
                "upload_seconds": upload_seconds,
            });
            log.add(format!("{states} states"), is_close(found, expected), figures);
        }
        Ok(())
    })
}

/// A constrained solve with 8 actions and 32 successors, on as many states up to a million as there is time for.
pub(super) fn large_solve(device: &Arc<Device>, log: &mut Log) -> Result<()> {
    let problem =
        |states: usize| Ok(Problem::builder(Garnet::new(states, 8, 32).build()?, HORIZON).radius(RADIUS));
    let trial_states = if device.adapter.software { 100 } else { 30_000 };
    let trial = problem(trial_states).and_then(crate::ProblemBuilder::build)?;
    let (_, seconds) = sweep(&mut Gpu::new(&trial, device, Options::default())?, &trial)?;
    let affordable = trial_states as f64 * allowance(device) / (SOLVE_SWEEPS * seconds);
    let states = 10usize.pow(affordable.log10().clamp(2.0, 6.0) as u32);
    let settings =
        Settings { time_limit: Some(Duration::from_secs_f64(allowance(device))), ..Settings::default() };
    let mut solve = || {
        let problem = problem(states)?.at_least("utility", 0.65 * HORIZON as f64).build()?;
        let (Counted { solution, traffic, host_passes }, seconds) =
            timed(|| counted(device, &problem, settings.clone()))?;
        let figures = json!({
            "seconds": seconds,
            "parts": solution.seconds,
            "reward": solution.reward,
            "gap_share": solution.gap_share,
            "host_passes": host_passes,
            "traffic": traffic,
            "warnings": solution.warnings,
        });
        log.add(format!("{states} states"), solution.status == Status::Solved, figures);
        Ok(())
    };
    fits(solve(), log).map(drop)
}
