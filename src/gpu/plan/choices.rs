//! The best action of each node at each step. Many steps share a page, so that a long pass takes few readbacks.

use rayon::prelude::*;

use crate::Result;
use crate::gpu::stream::Stream;
use crate::gpu::{Buffer, Device};
use crate::model::Rule;

/// Pages double in size between these, in words, unless one step alone needs more.
const FIRST_PAGE: usize = 1 << 14;
const LARGEST_PAGE: usize = 1 << 24;

pub(super) struct Choices {
    nodes: usize,
    pages: Vec<Page>,
}

struct Page {
    buffer: Buffer,
    /// In words.
    room: usize,
    used: usize,
}

impl Choices {
    pub fn new(nodes: usize) -> Self {
        Self { nodes, pages: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.pages.clear();
    }

    /// The buffer and the first word for one more step.
    pub fn next_place(&mut self, device: &Device) -> Result<(Buffer, usize)> {
        if self.pages.last().is_none_or(|page| page.used + self.nodes > page.room) {
            let room = self.pages.last().map_or(FIRST_PAGE, |page| 2 * page.room);
            let room =
                room.min(LARGEST_PAGE).min(device.adapter.max_binding_bytes as usize / 4).max(self.nodes);
            self.pages.push(Page { buffer: device.zeros("the policy", room)?, room, used: 0 });
        }
        let last = self.pages.len() - 1;
        let page = &mut self.pages[last];
        page.used += self.nodes;
        Ok((page.buffer.clone(), page.used - self.nodes))
    }

    pub fn take(&mut self, stream: &mut Stream) -> Result<Vec<Rule>> {
        let mut rules = Vec::new();
        for page in self.pages.drain(..) {
            stream.read_with(&page.buffer, 0..page.used, |choices: &[u32]| {
                rules.par_extend(choices.par_chunks(self.nodes).map(|own| Rule::Deterministic(own.to_vec())));
            })?;
        }
        Ok(rules)
    }
}
