//! `rcmdp devices`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::common::Common;
use super::summary::Summary;
use super::{Outcome, device_check, output};
use crate::{Adapter, adapters, cpu};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Test the preferred GPU against the CPU, and measure its speed
    #[arg(long)]
    check: bool,
    /// Save the check's results as they come, in JSON
    #[arg(long, value_name = "FILE", requires = "check")]
    out: Option<PathBuf>,
    /// Stop a stage of the check as hung after this long
    #[arg(long, value_name = "SECONDS", requires = "check", default_value = "150", value_parser = seconds)]
    patience: Duration,
    /// How the check starts each of its stages
    #[arg(long, hide = true, conflicts_with = "check")]
    stage: Option<String>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    parsed.ok_or("it must be a number of seconds from 0 up")
}

/// `program` is the command that starts rcmdp.
pub(super) fn run(args: &Args, program: &[OsString], common: &Common) -> Outcome {
    if let Some(stage) = &args.stage {
        return device_check::run_stage(stage);
    }
    if args.check {
        output::warn(&common.unused());
        return device_check::run(program, args.out.as_deref(), args.patience, common);
    }
    let (adapters, threads, instructions) = (adapters(), rayon::current_num_threads(), cpu::instructions());
    let mut summary = Summary::default();
    summary.line("cpu", format_args!("{threads} threads, {instructions}"));
    for Adapter { name, api, driver, software, max_binding_bytes, .. } in &adapters {
        let kind = if *software { "software, so only --backend gpu uses it" } else { "hardware" };
        summary.line(
            "gpu",
            format_args!("{name}; {api}, {driver}; {} MiB a buffer; {kind}", max_binding_bytes >> 20),
        );
    }
    if adapters.is_empty() {
        summary.line("gpu", "none found; it needs a Vulkan driver, Metal, or DX12 with dxcompiler.dll");
    }
    summary
        .fields(json!({"cpu": {"threads": threads, "instructions": instructions}, "adapters": adapters}))
        .warn(&common.unused())
        .print(common)?;
    Ok(0)
}
