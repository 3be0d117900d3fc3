//! The stages of `rcmdp devices --check`. Each needs only the device, so that it can run in a process of its own.

mod parity;
#[cfg(test)]
mod residency;
mod solves;
mod speed;

use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::engine::{Engine, Place, Settings};
use crate::error::invalid;
use crate::gpu::{Device, Traffic};
use crate::{BackendKind, Problem, Result, Solution, plan};

/// The stage without which no other can run.
pub(crate) const FIRST_STAGE: &str = "device";

/// One result of a stage.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub name: String,
    pub passed: bool,
    pub figures: Value,
}

/// Takes each finding as soon as it is known, since the next may never come.
struct Log<'a>(&'a mut dyn FnMut(Finding));

impl Log<'_> {
    fn add(&mut self, name: impl ToString, passed: bool, figures: Value) {
        self.0(Finding { name: name.to_string(), passed, figures });
    }
}

type Check = Box<dyn Fn(&Arc<Device>, &mut Log) -> Result<()>>;

/// What is right comes before what is fast.
fn stages() -> Vec<(String, Check)> {
    let named = |name: &str, check: fn(&Arc<Device>, &mut Log) -> Result<()>| -> (String, Check) {
        (name.to_owned(), Box::new(check))
    };
    let parity = parity::CASES.iter().map(|case| -> (String, Check) {
        (format!("parity-{}", case.name), Box::new(|device, log| case.check(device, log)))
    });
    let later = [
        named("constrained", solves::constrained),
        named("no-horizon", solves::endless),
        named("memory", solves::memory),
        named("offline", solves::offline),
        named("copy", speed::copy),
        named("sweeps", speed::sweeps),
        named("shapes", speed::shapes),
        named("crossover", speed::crossover),
        named("large-solve", speed::large_solve),
    ];
    parity.chain(later).collect()
}

pub(crate) fn stage_names() -> Vec<String> {
    [FIRST_STAGE.to_owned()].into_iter().chain(stages().into_iter().map(|(name, _)| name)).collect()
}

pub(crate) fn run_stage(name: &str, take: &mut dyn FnMut(Finding)) -> Result<()> {
    let started = Instant::now();
    let device = Device::any()?;
    let mut log = Log(take);
    if name == FIRST_STAGE {
        let mut figures = json!(device.adapter);
        figures["opening_seconds"] = json!(started.elapsed().as_secs_f64());
        log.add("adapter", true, figures);
        return Ok(());
    }
    let stage = stages().into_iter().find(|(own, _)| own == name);
    stage.ok_or_else(|| invalid!("there is no stage '{name}'"))?.1(&device, &mut log)
}

/// A solve on a device that does nothing else meanwhile, with what it asked of that and of the host.
struct Counted {
    solution: Solution,
    traffic: Traffic,
    /// In f64, each over all signals.
    host_passes: f64,
}

fn counted(device: &Arc<Device>, problem: &Problem, settings: Settings) -> Result<Counted> {
    let before = device.traffic();
    Settings { backend: BackendKind::Gpu, ..settings }.run_at(
        || Ok(Place::Gpu(device.clone())),
        |site| {
            let mut engine = Engine::new(problem, site);
            let solution = plan::solve(&mut engine, None)?.report(&engine);
            let host_passes = site.judge_passes(problem.signals().len());
            Ok(Counted { solution, traffic: device.traffic().since(before), host_passes })
        },
    )
}
