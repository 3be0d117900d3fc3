//! What the values on the device leave out, and how far they can be wrong.
//!
//! Each step moves what its values share into an offset. The device needs that offset only roughly, and notes the
//! part that each step added, which the host adds up in f64.
//!
//! An entry has a [`Note`] for each plane. The first entries hold the parts of the sum from the start. One for the
//! end of the episode follows, and then one for each step.

use super::programs::Params;
use crate::Result;
use crate::gpu::stream::Stream;
use crate::gpu::{Buffer, Device};
use crate::layout::Blend;
use crate::model::Problem;

/// After this many steps the host takes over what is noted, and the ledger starts again.
const STEPS: usize = 4096;
const NOTE_WORDS: usize = size_of::<Note>() / 4;
/// The tolerance of one backup in f32, as shares of its values' range and of their largest magnitude.
const OF_RANGE: f64 = 2e-5;
const OF_MAGNITUDE: f64 = 1e-6;
const EPSILON: f64 = f32::EPSILON as f64;

#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct Note {
    /// A part of the sum from the start, or a step's offset.
    total: f32,
    /// What the step added to the offset.
    part: f32,
    /// Those of the step's arrival values.
    range: f32,
    magnitude: f32,
}

/// One plane after some steps, in units of its blend.
#[derive(Clone, Copy, Default)]
struct Balance {
    offset: f64,
    /// No value is further than this from what exact arithmetic would give.
    error: f64,
    /// No value, less the offset, is larger.
    magnitude: f64,
}

pub(super) struct Ledger {
    pub buffer: Buffer,
    discount: f64,
    /// The entries before that for the end of the episode.
    sums: usize,
    /// The terms that a thread adds one after another: in a row, and in the sum from the start.
    row_terms: f64,
    start_terms: f64,
    /// The most by which stored payoffs widen the range of one row's values.
    payoff_range: f64,
    steps: usize,
    blends: Vec<Blend>,
    /// For each plane, before the steps that are noted.
    balances: Vec<Balance>,
}

impl Ledger {
    pub fn new(device: &Device, problem: &Problem, params: Params, row_terms: usize) -> Result<Self> {
        let sums = params.parts as usize;
        let words = NOTE_WORDS * problem.signals().len() * (sums + 1 + STEPS);
        Ok(Self {
            buffer: device.zeros("the offsets of the steps", words)?,
            discount: problem.discount(),
            sums,
            row_terms: row_terms as f64,
            // A workgroup has at least 32 threads, and adds their sums in at most 7 levels.
            start_terms: (8 + problem.node_count().div_ceil(32 * sums)) as f64,
            payoff_range: if params.entry_signals == 0 { 0.0 } else { 2.0 },
            steps: 0,
            blends: Vec::new(),
            balances: Vec::new(),
        })
    }

    pub fn restart(&mut self, stream: &mut Stream, blends: Vec<Blend>) {
        stream.clear(&self.buffer);
        self.steps = 0;
        self.balances = vec![Balance::default(); blends.len()];
        self.blends = blends;
    }

    pub fn planes(&self) -> usize {
        self.blends.len()
    }

    /// The words that are in use.
    pub fn words(&self) -> usize {
        NOTE_WORDS * self.planes() * (self.sums + 1 + self.steps)
    }

    /// The entry that one more step reads. It writes the next.
    pub fn next_entry(&mut self, stream: &mut Stream) -> Result<usize> {
        if self.steps == STEPS {
            let words = stream.read_report(&[(&self.buffer, self.words())])?;
            self.balances = (0..self.planes()).map(|plane| self.balance(&words, plane)).collect();
            self.steps = 0;
            let entry_words = NOTE_WORDS * self.planes();
            stream.write(&self.buffer, self.sums * entry_words, &words[words.len() - entry_words..])?;
        }
        self.steps += 1;
        Ok(self.sums + self.steps - 1)
    }

    fn notes<'a>(&self, words: &'a [f32], plane: usize) -> impl Iterator<Item = &'a Note> {
        bytemuck::cast_slice(words)[plane..].iter().step_by(self.planes())
    }

    /// A backup moves no two sets of values further apart than the discount times their distance, so the errors of
    /// the steps add up, discounted.
    fn balance(&self, words: &[f32], plane: usize) -> Balance {
        self.notes(words, plane).skip(self.sums + 1).fold(self.balances[plane], |later, note| {
            // Stored payoffs are at most 1 in size.
            let magnitude = f64::from(note.magnitude) + 1.0;
            let of_backup = OF_RANGE * (f64::from(note.range) + self.payoff_range)
                + (OF_MAGNITUDE + self.row_terms * EPSILON) * magnitude;
            // The value of an episode's end comes from the device's own rough offset.
            let of_offset = 2.0 * EPSILON * (f64::from(note.total).abs() + magnitude);
            Balance {
                offset: self.discount * later.offset + self.blends[plane].centre + f64::from(note.part),
                error: self.discount * later.error + of_backup + of_offset,
                magnitude: 2.0 * magnitude,
            }
        })
    }

    /// `live_start` is the start's probability on nodes that have rows.
    pub fn start_values(&self, words: &[f32], live_start: f64) -> Vec<f64> {
        let value = |(plane, blend): (usize, &Blend)| {
            let sum: f64 = self.notes(words, plane).take(self.sums).map(|note| f64::from(note.total)).sum();
            blend.unit * (live_start * self.balance(words, plane).offset + sum)
        };
        self.blends.iter().enumerate().map(value).collect()
    }

    /// That of the first of [`Self::start_values`].
    pub fn error_bound(&self, words: &[f32]) -> f64 {
        let Balance { error, magnitude, .. } = self.balance(words, 0);
        self.blends[0].unit * (error + self.start_terms * EPSILON * magnitude)
    }
}
