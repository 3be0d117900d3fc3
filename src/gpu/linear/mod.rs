//! Linear models in WGSL: the ridge regressions, and whole backward passes with one readback at the end.

mod fit;
mod sweep;
mod table;

pub(crate) use fit::fit;
pub(crate) use sweep::Linear;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::shader::{Program, Shader, params, wgsl};
use super::stream::{Dispatch, GROUP, Stream};
use super::{Buffer, Device};
use crate::Result;
use crate::model::linear::Sparse;

params! {
    /// Each launch fills in what its shader reads.
    Params {
        // Always 2, for `check_loops`.
        two: u32,
        items: u32,
        dimension: u32,
        // The regression.
        steps: u32,
        pivot: u32,
        ridge: f32,
        // A step of a pass.
        at: u32,
        signals: u32,
        nodes: u32,
        rows: u32,
        successors: u32,
        run: u32,
        centred: u32,
        discount: f32,
        decision: u32,
        chooser: u32,
        threshold: f32,
        penalty: f32,
    }
}

/// The values of [`Params::decision`].
const HELD: u32 = 0;
const BEST: u32 = 1;
const RECTIFIED: u32 = 2;

fn shader_of(entry: &str) -> Shader {
    let own = match entry {
        "sum_segments" | "sum_targets" | "eliminate" | "invert" | "solve" => vec![wgsl!("linear/fit.wgsl")],
        "evaluate_q" | "decide" => vec![wgsl!("linear/table.wgsl"), wgsl!("linear/decide.wgsl")],
        _ => vec![wgsl!("linear/table.wgsl"), wgsl!("linear/dual.wgsl")],
    };
    let parts = [Params::WGSL, wgsl!("linear/common.wgsl")].into_iter().chain(own);
    Shader::new(parts).constant("HELD", HELD).constant("BEST", BEST)
}

/// The length of the segments that `count` terms are cut into, so that no thread sums many more than their root.
fn segment_length(count: usize) -> usize {
    count.isqrt().max(128)
}

struct Launcher {
    stream: Stream,
    programs: FxHashMap<&'static str, Arc<Program>>,
}

impl Launcher {
    fn new(device: &Arc<Device>) -> Result<Self> {
        Ok(Self { stream: Stream::new(device)?, programs: FxHashMap::default() })
    }

    /// One thread for each of `items` on each of `layers`, doing about `work` simple operations in all.
    fn launch(
        &mut self,
        entry: &'static str,
        params: Params,
        buffers: &[(&str, &Buffer)],
        [items, layers, work]: [usize; 3],
    ) -> Result<()> {
        if !self.programs.contains_key(entry) {
            self.programs.insert(entry, self.stream.device.program(&shader_of(entry), entry)?);
        }
        let (program, params) = (&self.programs[entry], Params { two: 2, items: items as u32, ..params });
        let (groups, work) = (items.div_ceil(GROUP), 4.0 * work as f64);
        self.stream.dispatch(Dispatch { program, params, buffers, groups, layers, work })
    }
}

fn upload_indices(device: &Device, what: &str, indices: &[usize]) -> Result<Buffer> {
    device.upload(what, &indices.iter().map(|&index| index as u32).collect::<Vec<_>>())
}

fn upload_numbers(device: &Device, what: &str, numbers: &[f64]) -> Result<Buffer> {
    device.upload(what, &numbers.iter().map(|&number| number as f32).collect::<Vec<_>>())
}

/// The starts of the rows, and the entries.
fn upload_sparse(device: &Device, what: &str, matrix: &Sparse) -> Result<[Buffer; 2]> {
    let entries =
        matrix.columns.iter().zip(&matrix.values).map(|(&column, &value)| [column, (value as f32).to_bits()]);
    Ok([upload_indices(device, what, &matrix.starts)?, device.upload(what, &entries.collect::<Vec<_>>())?])
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_linear_shader_is_valid_without_a_gpu() {
        for entry in ["solve", "decide", "join_segments"] {
            let (module, _) = super::shader_of(entry).validate().unwrap_or_else(|error| panic!("{error}"));
            assert!(module.entry_points.iter().any(|point| point.name == entry));
        }
    }
}
