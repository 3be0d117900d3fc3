//! Checks each pass of the search against the reference.

use std::sync::Arc;

use serde_json::json;

use super::Log;
use crate::Result;
use crate::backend::{Backend, Edit, Scope, Tilt};
use crate::gpu::{Device, Gpu, Options};
use crate::model::{Ball, Coupling, Model, Payoffs, Problem, Reach};
use crate::plan::{Horizon, Survey};
use crate::problems::Garnet;
use crate::progress::Monitor;
use crate::reference::Reference;

/// For values near 1, after three iterations in f32.
pub(super) const TOLERANCE: f64 = 2e-4;

pub(super) struct Case {
    pub name: &'static str,
    ball: Ball,
    radius: f64,
    /// Whether the second signal pays for each transition, and not for entering a state.
    by_entry: bool,
    coupling: Coupling,
}

const fn case(name: &'static str, ball: Ball, radius: f64, by_entry: bool) -> Case {
    Case { name, ball, radius, by_entry, coupling: Coupling::Row }
}

const fn shared(name: &'static str, ball: Ball, radius: f64, by_entry: bool) -> Case {
    Case { coupling: Coupling::State, ..case(name, ball, radius, by_entry) }
}

pub(super) static CASES: [Case; 15] = [
    case("nominal", Ball::Tv(Reach::Anywhere), 0.0, true),
    case("tv", Ball::Tv(Reach::Anywhere), 0.1, false),
    case("tv-by-transition", Ball::Tv(Reach::Anywhere), 0.1, true),
    case("tv-listed", Ball::Tv(Reach::Listed), 0.1, true),
    case("chi2", Ball::ChiSquared, 0.5, true),
    case("kl", Ball::Kl, 0.1, false),
    case("wasserstein-1", Ball::Wasserstein(1.0), 3.0, false),
    case("wasserstein-2", Ball::Wasserstein(2.0), 3.0, false),
    case("interval", Ball::Interval, 0.3, false),
    case("linf", Ball::Linf, 0.01, true),
    case("cvar", Ball::Cvar, 0.2, false),
    case("contamination", Ball::Contamination(Reach::Anywhere), 0.1, true),
    shared("tv-shared", Ball::Tv(Reach::Anywhere), 0.3, true),
    shared("chi2-shared", Ball::ChiSquared, 0.5, false),
    shared("kl-shared", Ball::Kl, 0.3, true),
];

impl Case {
    fn problem(&self) -> Result<Problem> {
        // The reference is a hundred times as slow on a shared radius.
        let model = garnet(if self.coupling == Coupling::State { 16 } else { 150 }, self.by_entry)?;
        let problem = match self.ball {
            Ball::Interval => Problem::builder(model.with_relative_intervals(self.radius), 3),
            _ => Problem::builder(model, 3).radius(self.radius),
        };
        let problem = problem.ball(self.ball).coupling(self.coupling);
        problem.discount(0.9).at_most("utility", 0.0).build()
    }

    pub fn check(&self, device: &Arc<Device>, log: &mut Log) -> Result<()> {
        let problem = self.problem()?;
        let expected = trace(&problem, &mut Reference::new(&problem))?;
        let usual = Options::default();
        for (name, options) in [
            ("exact duals", usual),
            ("duals on a grid", Options { grid: true, ..usual }),
            ("small chunks", Options { chunk_bytes: Some(1 << 14), ..usual }),
        ] {
            let difference =
                difference(&trace(&problem, &mut Gpu::new(&problem, device, options)?)?, &expected);
            log.add(name, difference <= TOLERANCE, json!({"difference": difference}));
        }
        Ok(())
    }
}

/// The largest; NaN if any is.
pub(super) fn difference(found: &[f64], expected: &[f64]) -> f64 {
    let differences = found.iter().zip(expected).map(|(found, expected)| (found - expected).abs());
    differences.max_by(f64::total_cmp).unwrap_or(f64::NAN)
}

/// Everything that a mix and three iterations let an algorithm see.
fn trace(problem: &Problem, backend: &mut dyn Backend) -> Result<Vec<f64>> {
    let monitor = Monitor::default();
    let mut passes = Horizon::new(backend, problem, &monitor);
    let mut seen = vec![passes.optimum(&[1.0, 0.7])?];
    for (index, (share, weights)) in [(0.3, [1.0, 0.0]), (0.7, [0.2, 1.0])].into_iter().enumerate() {
        seen.push(passes.hold_greedy(&weights)?);
        seen.extend(passes.evaluate_held()?);
        if problem.set().is_shared {
            // A best mix may leave its adversary a choice of laws, so go on from a policy that has no such ties.
            for pull in [0.0, 1.0 + share] {
                passes.survey(2, Survey::exact(Scope::AllRows), &[])?;
                passes.backend.edit(Edit::Tilt(&Tilt {
                    afresh: true,
                    ..Tilt::plain(vec![0.0, pull], vec![0.0, 1.0])
                }))?;
            }
        }
        seen.extend(passes.survey(1, Survey::exact(Scope::TakenRows), &[])?.values);
        if index == 0 {
            passes.backend.edit(Edit::ClearMix)?;
        }
        passes.backend.edit(Edit::AddToMix(share))?;
    }
    passes.backend.edit(Edit::HoldMix)?;
    let plain = Tilt::plain(vec![3.0, 2.0], vec![0.4, 0.6]);
    let tilts =
        [Tilt { afresh: true, ..plain.clone() }, Tilt { floor: 0.1, boost: 4.0, ..plain.clone() }, plain];
    for (tilt, inertia) in tilts.iter().zip([0.0, 0.7, 0.7]) {
        let reading = passes.survey(2, Survey { scope: Scope::AllRows, inertia, faint: 0.0 }, &tilts)?;
        seen.extend(reading.values.iter().chain(reading.changes.iter().flatten()));
        passes.backend.edit(Edit::Tilt(tilt))?;
    }
    passes.backend.edit(Edit::Keep)?;
    passes.backend.edit(Edit::Prune(1.0))?;
    passes.backend.edit(Edit::Restore)?;
    let policy = passes.held_policy()?;
    seen.extend(passes.evaluate(&policy)?);
    Ok(seen)
}

/// Its rows have every shape that a kernel serves. Few need a workgroup each, since a software adapter is slow on those.
fn garnet(states: usize, by_entry: bool) -> Result<Arc<Model>> {
    let mut model = Garnet::new(states, 3, states).mixed_lengths(true).seed(3).build()?;
    let uneven = |count: usize| (0..count).map(|index| (index as f64).sin());
    let layer = &mut model.layers[0];
    layer.payoffs[1] = if by_entry {
        Payoffs::Transition(uneven(layer.entry_count()).collect())
    } else {
        Payoffs::NextState(uneven(states).collect())
    };
    model.columns[1].kind = layer.payoffs[1].kind();
    Ok(model.into())
}

#[cfg(test)]
mod tests {
    use pulp::Arch;

    use super::*;
    use crate::cpu::Cpu;

    fn instruction_sets() -> Vec<Arch> {
        #[cfg(target_arch = "x86_64")]
        let older = pulp::x86::V3::try_new().map(Arch::V3);
        #[cfg(not(target_arch = "x86_64"))]
        let older = None;
        [Arch::Scalar, Arch::new()].into_iter().chain(older).collect()
    }

    /// The test of `devices --check` does the same for the GPU.
    #[test]
    fn every_pass_matches_the_reference_on_every_instruction_set() -> Result<()> {
        for case in &CASES {
            let problem = case.problem()?;
            let expected = trace(&problem, &mut Reference::new(&problem))?;
            for arch in instruction_sets() {
                let single = trace(&problem, &mut Cpu::<f32>::with_instructions(&problem, arch)?)?;
                let double = trace(&problem, &mut Cpu::<f64>::with_instructions(&problem, arch)?)?;
                let [single, double] = [single, double].map(|found| difference(&found, &expected));
                assert!(
                    single <= TOLERANCE && double <= 1e-7,
                    "{} on {arch:?}: {single}, {double}",
                    case.name
                );
            }
        }
        Ok(())
    }
}
