//! Holds the back ends to the reference on random problems, under every set and criterion.
//!
//! `RCMDP_STRESS=0..10000` picks the seeds, and `RCMDP_STRESS_ON=cpu` or `gpu` one back end in place of both.

mod case;
mod claims;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rayon::prelude::*;
use rcmdp::BackendKind;

use crate::support::{Setup, assert_close};
use case::Case;
use claims::{Outcome, check};

/// The reference is the judge of them all.
fn setups() -> Vec<Setup> {
    let tuned = [Setup::CPU_F64, Setup::CPU_F32, Setup::GPU, Setup::GPU_GRID];
    let on = |backend: BackendKind| tuned.into_iter().filter(|setup| setup.backend == backend).collect();
    match std::env::var("RCMDP_STRESS_ON").as_deref() {
        Ok("cpu") => on(BackendKind::Cpu),
        Ok("gpu") => on(BackendKind::Gpu),
        Ok(other) => panic!("RCMDP_STRESS_ON is '{other}', but must be cpu or gpu"),
        Err(_) => Setup::all().into_iter().filter(|setup| tuned.contains(setup)).collect(),
    }
}

#[test]
fn rare_kinds_of_problem() {
    // χ² at a radius of billions; a very long row in a step-dependent model; states that nearly coincide.
    [5571, 6573, 3884, 4261, 5216].into_iter().for_each(|seed| _ = check(Case::as_drawn(seed), &setups()));
    // A radius shared under χ² beside an outcome that is almost drained, and under KL beside a rare one.
    [114, 175, 5719, 3161, 4386].into_iter().for_each(|seed| _ = check(Case::new(seed), &setups()));
    // χ² at a radius of billions, with a rare outcome on each side of a likely one.
    check(Case::new(34067), &setups());
    // A shared KL radius whose last step is as long as f32 allows, at every step.
    check(Case::new(49357), &setups());
    // Every policy that meets the floors misses its label, and so has an infinite objective.
    check(Case::new(13624), &setups());
    // The bound meets the reward: of a policy that was simplified, and of one that is nearly 0 under a shared radius.
    [9365, 30253, 10200].into_iter().for_each(|seed| _ = check(Case::new(seed), &setups()));
    // A loop that loses while it misses its label; a total whose bound would overflow; a value shown as its floor.
    [97965, 90948, 85607].into_iter().for_each(|seed| _ = check(Case::new(seed), &setups()));
    // An infinite loss, for which a bound near 1e154 would pass its check.
    check(Case::new(38783), &[Setup::CPU_F64]);
    // Idling ties with the adversary's best law.
    assert_eq!(check(Case::new(69751), &[Setup::CPU_F64]), Outcome::Infeasible);
}

#[test]
fn a_mix_is_found_that_leads_out_of_a_loop_that_loses_for_ever() {
    let problem = Case::new(29809).settings.minimize("reward").build().unwrap();
    for setup in Setup::all() {
        assert_close(setup.solver().solve(&problem).unwrap().reward, -583_363.855, 1e-3, setup);
    }
}

#[test]
fn back_ends_agree_on_random_problems() {
    let wanted = std::env::var("RCMDP_STRESS").unwrap_or_else(|_| "0..120".to_owned());
    let (first, end) = wanted.split_once("..").expect("RCMDP_STRESS is a range such as 0..10000");
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let setups = setups();
    let attempt = |seed: u64| {
        let case = Case::new(seed);
        let (kinds, description) = (case.kinds.clone(), case.to_string());
        let outcome = catch_unwind(AssertUnwindSafe(|| check(case, &setups)));
        outcome.map(|outcome| (outcome, kinds)).map_err(|_| description)
    };
    let results: Vec<_> = seeds.into_par_iter().map(attempt).collect();
    let mut tally: BTreeMap<&str, BTreeMap<Outcome, usize>> = BTreeMap::new();
    for (outcome, kinds) in results.iter().flatten() {
        for kind in kinds.iter().map(String::as_str).chain(["all"]) {
            *tally.entry(kind).or_default().entry(*outcome).or_default() += 1;
        }
    }
    tally.iter().for_each(|(kind, outcomes)| println!("{kind}: {outcomes:?}"));
    let failed: Vec<&str> = results.iter().filter_map(|own| own.as_ref().err()).map(String::as_str).collect();
    assert!(failed.is_empty(), "these failed:\n{}", failed.join("\n"));
    // A refusal passes, so an engine that refused everything must be caught here.
    let refused = tally["all"].get(&Outcome::Refused).copied().unwrap_or(0);
    assert!(refused <= 2 + results.len() / 8, "{refused} of {} were refused", results.len());
}
