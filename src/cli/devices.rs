//! `rcmdp devices`.

use serde_json::json;

use super::Outcome;
use super::common::Common;
use super::summary::Summary;
use crate::{Adapter, adapters, cpu};

pub(super) fn run(common: &Common) -> Outcome {
    let (adapters, threads, instructions) = (adapters(), rayon::current_num_threads(), cpu::instructions());
    let mut summary = Summary::default();
    summary.line("cpu", format_args!("{threads} threads, {instructions}"));
    for Adapter { name, api, driver, software, max_binding_bytes } in &adapters {
        let kind = if *software { "software, so only --backend gpu uses it" } else { "hardware" };
        summary.line(
            "gpu",
            format_args!("{name}; {api}, {driver}; {} MiB a buffer; {kind}", max_binding_bytes >> 20),
        );
    }
    if adapters.is_empty() {
        summary.line("gpu", "none found; it needs a Vulkan, Metal or DX12 driver");
    }
    summary
        .fields(json!({"cpu": {"threads": threads, "instructions": instructions}, "adapters": adapters}))
        .warn(&common.unused())
        .print(common)?;
    Ok(0)
}
