//! Evaluates a policy on many drawn models at once, in f32. The host draws them.

use std::sync::Arc;

use super::shader::{Program, Shader, params, wgsl};
use super::stream::{Dispatch, GROUP, Stream};
use super::{Buffer, Device};
use crate::Result;
use crate::backend::{Walk, Walker};

const MOST_LANES: usize = 128;
/// The words that one batch of models should keep to, on the host and on the device.
const BATCH_WORDS: usize = 1 << 23;

params! {
    /// From `next` on, each is where a part of a buffer begins.
    Params {
        two: u32,
        items: u32,
        lanes: u32,
        nodes: u32,
        rows: u32,
        is_last_step: u32,
        next: u32,
        discounts: u32,
        end_values: u32,
        first_take: u32,
        takes: u32,
        payoffs: u32,
    }
}

pub(super) fn shader() -> Shader {
    Shader::new("back_up_draws", [Params::WGSL, wgsl!("draws.wgsl")]).called(wgsl!("by_item.wgsl"))
}

pub(crate) struct GpuWalker<'a> {
    walk: &'a Walk,
    stream: Stream,
    program: Arc<Program>,
    /// For each of the walk's takes.
    params: Vec<Params>,
    shared: Buffer,
    drawn: Buffer,
    values: [Buffer; 2],
}

impl<'a> GpuWalker<'a> {
    pub fn new(walk: &'a Walk, device: &Arc<Device>) -> Result<Self> {
        let (nodes, signals) = (walk.start.len(), walk.discounts.len());
        let drawn_words = walk.next.len() + signals * walk.row_count();
        let lanes = (BATCH_WORDS / drawn_words.max(signals * nodes)).clamp(1, MOST_LANES);
        let mut words = walk.first_entry.clone();
        let mut append = |part: &mut dyn Iterator<Item = u32>| {
            let first = words.len() as u32;
            words.extend(part);
            first
        };
        let bits = |number: &f64| (*number as f32).to_bits();
        let common = Params {
            two: 2,
            items: (nodes * lanes) as u32,
            lanes: lanes as u32,
            nodes: nodes as u32,
            rows: walk.row_count() as u32,
            next: append(&mut walk.next.iter().copied()),
            discounts: append(&mut walk.discounts.iter().map(bits)),
            end_values: append(&mut walk.end_values.iter().flatten().map(bits)),
            payoffs: (walk.next.len() * lanes) as u32,
            ..Params::default()
        };
        let params = walk.takes.iter().map(|own| Params {
            first_take: append(&mut own.first.iter().copied()),
            takes: append(&mut own.all.iter().flat_map(|take| [take.row, bits(&take.share)])),
            ..common
        });
        let values = || device.zeros("the values of drawn models", signals * nodes * lanes);
        Ok(Self {
            params: params.collect(),
            shared: device.upload("a policy's rows", &words)?,
            drawn: device.zeros("drawn models", drawn_words * lanes)?,
            values: [values()?, values()?],
            program: device.program(&shader())?,
            stream: Stream::new(device)?,
            walk,
        })
    }
}

impl Walker for GpuWalker<'_> {
    fn lanes(&self) -> usize {
        self.params[0].lanes as usize
    }

    fn totals(&mut self, laws: &[f64], payoffs: &[f64]) -> Result<Vec<f64>> {
        let (walk, lanes, items) = (self.walk, self.lanes(), self.params[0].items as usize);
        let signals = walk.discounts.len();
        let drawn: Vec<f32> = laws.iter().chain(payoffs).map(|&number| number as f32).collect();
        self.stream.write(&self.drawn, 0, &drawn)?;
        for step in (0..walk.horizon).rev() {
            let [later, values] = &self.values;
            self.stream.dispatch(Dispatch {
                program: &self.program,
                params: Params {
                    is_last_step: (step + 1 == walk.horizon).into(),
                    ..self.params[walk.takes_index(step)]
                },
                buffers: &[
                    ("walk", &self.shared),
                    ("drawn", &self.drawn),
                    ("later", later),
                    ("values", values),
                ],
                groups: items.div_ceil(GROUP),
                layers: signals,
                work: (signals * laws.len()) as f64,
            })?;
            self.values.swap(0, 1);
        }
        self.stream.read_with(&self.values[0], 0..signals * items, |values: &[f32]| {
            let total = |at: usize| {
                let own = values[at / lanes * items + at % lanes..].iter().step_by(lanes);
                walk.start.iter().zip(own).map(|(mass, &value)| mass * f64::from(value)).sum()
            };
            (0..signals * lanes).map(total).collect()
        })
    }
}
