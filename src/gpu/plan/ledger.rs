//! What the values on the device leave out.
//!
//! Each step moves what its values share into an offset. The device needs that offset only roughly, and notes the
//! part that each step added, which the host adds up in f64.
//!
//! An entry has two numbers for each plane. The first entries hold the parts of the sum from the start. One for the
//! end of the episode follows, and then one for each step: its offset, and its part of that.

use super::parts;
use crate::Result;
use crate::gpu::stream::Stream;
use crate::gpu::{Buffer, Device};
use crate::layout::Blend;
use crate::model::Problem;

/// After this many steps the host takes over what is noted, and the ledger starts again.
const STEPS: usize = 4096;

pub(super) struct Ledger {
    pub buffer: Buffer,
    discount: f64,
    /// The entries before that for the end of the episode.
    sums: usize,
    steps: usize,
    blends: Vec<Blend>,
    /// For each plane, the offset before the steps that are noted.
    offsets: Vec<f64>,
}

impl Ledger {
    pub fn new(device: &Device, problem: &Problem) -> Result<Self> {
        let sums = parts(problem.node_count());
        let buffer =
            device.zeros("the offsets of the steps", 2 * problem.signals().len() * (sums + 1 + STEPS))?;
        Ok(Self {
            buffer,
            discount: problem.discount(),
            sums,
            steps: 0,
            blends: Vec::new(),
            offsets: Vec::new(),
        })
    }

    pub fn restart(&mut self, stream: &mut Stream, blends: Vec<Blend>) {
        stream.clear(&self.buffer);
        self.steps = 0;
        self.offsets = vec![0.0; blends.len()];
        self.blends = blends;
    }

    pub fn planes(&self) -> usize {
        self.blends.len()
    }

    /// The words that are in use.
    pub fn words(&self) -> usize {
        2 * self.planes() * (self.sums + 1 + self.steps)
    }

    /// The entry that one more step reads. It writes the next.
    pub fn next_entry(&mut self, stream: &mut Stream) -> Result<usize> {
        if self.steps == STEPS {
            let words = stream.read_report(&[(&self.buffer, self.words())])?;
            self.offsets = self.exact_offsets(&words);
            self.steps = 0;
            let entry_words = 2 * self.planes();
            stream.write(&self.buffer, self.sums * entry_words, &words[words.len() - entry_words..])?;
        }
        self.steps += 1;
        Ok(self.sums + self.steps - 1)
    }

    fn exact_offsets(&self, words: &[f32]) -> Vec<f64> {
        let steps = words.chunks(2 * self.planes()).skip(self.sums + 1);
        let offset = |(plane, blend): (usize, &Blend)| {
            let parts = steps.clone().map(|entry| f64::from(entry[2 * plane + 1]));
            parts.fold(self.offsets[plane], |later, part| self.discount * later + blend.centre + part)
        };
        self.blends.iter().enumerate().map(offset).collect()
    }

    /// `live_start` is the start's probability on nodes that have rows.
    pub fn start_values(&self, words: &[f32], live_start: f64) -> Vec<f64> {
        let sums = words.chunks(2 * self.planes()).take(self.sums);
        let value = |(plane, (blend, offset)): (usize, (&Blend, f64))| {
            let sum: f64 = sums.clone().map(|entry| f64::from(entry[2 * plane])).sum();
            blend.unit * (live_start * offset + sum)
        };
        self.blends.iter().zip(self.exact_offsets(words)).enumerate().map(value).collect()
    }
}
