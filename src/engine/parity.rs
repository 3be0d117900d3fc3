//! Checks each pass of the search against the reference, on every instruction set and on the GPU.

use std::sync::Arc;

use pulp::Arch;

use crate::backend::{Backend, Edit, Scope, Tilt};
use crate::cpu::Cpu;
use crate::gpu::{Gpu, Options, test_device};
use crate::model::{Ball, Model, Payoffs, Problem, Reach};
use crate::plan::{Horizon, Survey};
use crate::problems::Garnet;
use crate::progress::Monitor;
use crate::reference::Reference;

fn instruction_sets() -> Vec<Arch> {
    #[cfg(target_arch = "x86_64")]
    let older = pulp::x86::V3::try_new().map(Arch::V3);
    #[cfg(not(target_arch = "x86_64"))]
    let older = None;
    [Arch::Scalar, Arch::new()].into_iter().chain(older).collect()
}

fn tuned_back_ends(problem: &Problem) -> Vec<(String, Box<dyn Backend>, f64)> {
    let mut all = Vec::<(String, Box<dyn Backend>, f64)>::new();
    for arch in instruction_sets() {
        all.push((
            format!("{arch:?} f32"),
            Box::new(Cpu::<f32>::with_instructions(problem, arch).unwrap()),
            2e-4,
        ));
        all.push((
            format!("{arch:?} f64"),
            Box::new(Cpu::<f64>::with_instructions(problem, arch).unwrap()),
            1e-7,
        ));
    }
    if let Some(device) = test_device() {
        for (grid, chunk_bytes) in [(false, None), (true, None), (false, Some(1 << 14))] {
            let gpu = Gpu::new(problem, &device, Options { grid, chunk_bytes }).unwrap();
            all.push((format!("gpu, grid {grid}, chunks {chunk_bytes:?}"), Box::new(gpu), 2e-4));
        }
    }
    all
}

/// Everything that a mix and three iterations let an algorithm see.
fn trace(problem: &Problem, backend: &mut dyn Backend) -> crate::Result<Vec<f64>> {
    let monitor = Monitor::default();
    let mut passes = Horizon::new(backend, problem, &monitor);
    let mut seen = vec![passes.optimum(&[1.0, 0.7])?];
    for (index, (share, weights)) in [(0.3, [1.0, 0.0]), (0.7, [0.2, 1.0])].into_iter().enumerate() {
        seen.push(passes.hold_greedy(&weights)?);
        seen.extend(passes.evaluate_held()?);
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

fn garnet(by_entry: bool) -> Arc<Model> {
    let mut model = Garnet::new(260, 3, 260).mixed_lengths(true).seed(3).build().unwrap();
    let uneven = |count: usize| (0..count).map(|index| (index as f64).sin());
    let layer = &mut model.layers[0];
    layer.payoffs[1] = if by_entry {
        Payoffs::Transition(uneven(layer.entry_count()).collect())
    } else {
        Payoffs::NextState(uneven(260).collect())
    };
    model.columns[1].kind = layer.payoffs[1].kind();
    model.into()
}

#[test]
fn every_pass_matches_the_reference() {
    for (ball, radius, by_entry) in [
        (Ball::default(), 0.0, true),
        (Ball::default(), 0.1, false),
        (Ball::default(), 0.1, true),
        (Ball::Tv(Reach::Listed), 0.1, true),
        (Ball::ChiSquared, 0.5, true),
        (Ball::Kl, 0.1, false),
        (Ball::Wasserstein(1.0), 3.0, false),
        (Ball::Wasserstein(2.0), 3.0, false),
    ] {
        let problem = Problem::builder(garnet(by_entry), 3).ball(ball).radius(radius).discount(0.9);
        let problem = problem.at_most("utility", 0.0).build().unwrap();
        let expected = trace(&problem, &mut Reference::new(&problem)).unwrap();
        for (name, mut backend, tolerance) in tuned_back_ends(&problem) {
            let found = trace(&problem, backend.as_mut()).unwrap();
            let close =
                found.iter().zip(&expected).all(|(found, expected)| (found - expected).abs() <= tolerance);
            assert!(close, "{ball} on {name}:\n{found:?}\n{expected:?}");
        }
    }
}
